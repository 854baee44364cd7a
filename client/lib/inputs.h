// The tensors that one reduction or batch reads: the input, and perhaps other operands.
// Functions that return false leave the cause in the client's error.
#pragma once

#include "client/lib/pieces.h"
#include "client/lib/result.h"

struct inputs {
    axf_client *client;
    bool weighted;
    axf_tensor *given[ROLE_COUNT]; // the caller's, or NULL
    // Broadcast to the input's shape, and perhaps moved to where the daemon reads them. Each holds
    // a reference. While the input's extent is unknown, the others' first extent is 1 if they
    // repeat along that axis, and otherwise their own.
    axf_tensor tensors[ROLE_COUNT];
};

// The first input that is present, from this number on, or ROLE_COUNT.
static inline enum role inputs_find(const struct inputs *inputs, unsigned from)
{
    while (from < ROLE_COUNT && !inputs->tensors[from].buffer)
        from++;
    return (enum role)from;
}

#define FOR_EACH(i, inputs) \
    for (enum role i = inputs_find(inputs, 0); (i) < ROLE_COUNT; (i) = inputs_find(inputs, (i) + 1))

// Checks the tensors against each other and the operations. Even if it fails, `inputs` is to be
// cleared. `axes` are those of the input that are reduced.
bool inputs_init(struct inputs *inputs, const struct spec *spec, uint32_t axes,
                 axf_tensor *const given[ROLE_COUNT]);
void inputs_clear(struct inputs *inputs);

static inline const axf_view *inputs_view(const struct inputs *inputs)
{
    return &inputs->tensors[ROLE_INPUT].view;
}

// The bytes that an input spans; of an unknown extent, those between its rows.
int64_t inputs_span(const struct inputs *inputs, enum role which);
// Reads all that the inputs need of one's stream, and sets any extent that was unknown.
bool inputs_take_stream(struct inputs *inputs, enum role which);
// Refuses an input for having another number of rows than the main one.
bool inputs_fail_rows(const struct inputs *inputs, enum role which, const char *comparison);

// Room for the inputs in a message.
struct sources {
    Axfold__Tensor *pointers[ROLE_COUNT]; // NULL for one that is absent
    Axfold__Tensor items[ROLE_COUNT];
};

// Stages the inputs but for `room` bytes of them. They must outlast the message. The completion
// borrows their buffers.
bool inputs_encode(struct sources *sources, struct completion *completion, struct inputs *inputs,
                   int64_t room);
