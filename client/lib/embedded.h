// The engine, as the library calls it for the process's own memory. client/embedded has the code.
// Calls that return NULL or false leave the cause in the client's error.
#pragma once

#include "client/lib/feed.h"

// Reductions of many whole tensors, for which the host waits only once.
struct foreach;

enum holding {
    HOLDING_FAILED,
    HOLDING_DECLINED,
    HOLDING_DONE
};

struct embedded_engine {
    // Into the result's tensors, whose device it sets. `device` is as the caller named it.
    bool (*reduce)(axf_result *result, const struct spec *spec, const struct inputs *inputs,
                   const char *device);
    // They have one dtype and shape.
    bool (*copy)(const axf_tensor *to, const axf_tensor *from);
    // Writable memory on the GPU and the stream of `place`. It is not cleared.
    struct buffer *(*allocate)(axf_client *client, const struct own_gpu *place, int64_t bytes);

    // On the GPU of `beside`, or for NULL on the CPU.
    struct buffer *(*state_open)(axf_client *client, const struct spec *spec,
                                 const struct buffer *beside);
    bool (*state_add)(const struct feed *feed, const struct inputs *inputs);
    bool (*state_finish)(axf_result *result, struct buffer *state);
    // These move a run of a part's words, from `first` on.
    bool (*state_save)(const axf_tensor *words, struct buffer *state, int part, int64_t first);
    bool (*state_merge)(struct buffer *state, int part, int64_t first, const axf_tensor *words,
                        int64_t index_shift);

    // For up to `capacity` tensors. Of the options it reads no axes, device or tensor.
    struct foreach *(*foreach_begin)(axf_client *client, const axf_op *ops, size_t op_count,
                                     const axf_reduce_options *options, size_t capacity);
    // `other` has the input's shape, or is NULL. The memory must stay as it is until the wait.
    bool (*foreach_add)(struct foreach *foreach, const axf_tensor *input, const axf_tensor *other);
    // In its place for a sound view of a GPU's memory, which is held back to be launched with
    // others.
    enum holding (*foreach_hold)(struct foreach *foreach, const struct own_gpu *memory,
                                 const axf_view *view);
    // Sends off what has been held back, for a caller that has work to do before it waits.
    bool (*foreach_launch)(struct foreach *foreach);
    bool (*foreach_wait)(struct foreach *foreach);
    // It lasts until the next call. Of an empty tensor, the extremes are unspecified.
    const axf_result *(*foreach_result)(struct foreach *foreach, size_t index);
    void (*foreach_end)(struct foreach *foreach); // takes NULL

    int (*threads_get)(void);
    void (*threads_set)(int count);
};

// NULL in libaxfold.
extern const struct embedded_engine *const embedded;

// Whether the name, which may be NULL, leaves host memory to the CPU.
bool device_is_host(const char *name);
// Fails if a name, which may be NULL, rules out this process's GPU of that number.
bool device_check_own(const char *name, int ordinal, struct error *error);
