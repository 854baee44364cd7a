// Room for one block of a call's operands, from its decoding until its request has ended. With two,
// the daemon works on one block while the next is decoded.
#pragma once

#include "client/common/file.h"
#include "client/jobs/lazy/blocks.h"

enum {
    SLOTS = 2
};

// Memory that this process fills and the engine reads. All zeros is empty.
struct room {
    axf_tensor *tensor;
    struct buffer *mapping;  // for this process: the tensor's own buffer, unless that is a file
    struct input_file *file; // or NULL
};

// All zeros is empty.
struct slot {
    struct room rooms[ROLE_COUNT];
    unsigned char *flags;           // scratch, a byte for each element
    axf_tensor tensors[ROLE_COUNT]; // the block's, with no buffer for one that is absent
    int64_t origin[AXF_MAX_RANK];
    axf_request *request;
    axf_result *result;
};

struct filling {
    struct lazy_call call;
    const struct inputs *inputs;
    struct blocks blocks;
    bool in_process;   // the engine is, so it reads any memory
    bool pairs_differ; // where only one of two inputs is missing, they are compared all the same
};

// Gives the slot the present block of each operand. Its mask leaves out what is missing too.
bool slot_fill(struct slot *slot, struct filling *filling);
// NULL if it is absent.
static inline axf_tensor *slot_operand(struct slot *slot, enum role role)
{
    return slot->tensors[role].buffer ? &slot->tensors[role] : NULL;
}
// Waits for its request, if it has one.
bool slot_await(struct slot *slot);
void slot_release(struct slot *slot);
