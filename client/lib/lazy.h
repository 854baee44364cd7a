// A buffer whose elements are made on demand, such as those of a file's compressed chunks. Only the
// command and Python make one (client/jobs/lazy), and it brings the code that takes its calls.
#pragma once

#include "client/lib/feed.h"

// They come within a call that has been checked, and may make calls of their own. They leave a
// failure in the client's error.
struct lazy_calls {
    bool (*reduce)(axf_result **result, const struct spec *spec, struct inputs *inputs,
                   const axf_op *ops, const axf_reduce_options *options);
    bool (*state_add)(axf_state *state, const struct feed *feed, struct inputs *inputs);
    bool (*copy)(const axf_tensor *to, const axf_tensor *from);
};

// NULL for any other kind of tensor, or for none. The buffer's storage begins with the pointer.
static inline const struct lazy_calls *lazy_calls_of(const axf_tensor *tensor)
{
    return tensor && tensor->buffer && tensor->buffer->kind == BUFFER_LAZY
               ? *(const struct lazy_calls *const *)tensor->buffer->storage
               : NULL;
}

static inline const struct lazy_calls *lazy_calls_among(const struct inputs *inputs)
{
    FOR_EACH (i, inputs)
        if (lazy_calls_of(&inputs->tensors[i]))
            return lazy_calls_of(&inputs->tensors[i]);
    return NULL;
}
