// What a reduction and a running state share: their arguments, and their results. Functions that
// return false leave the cause in the client's error.
#pragma once

#include "client/lib/tensor.h"
#include "proto/op.h"

// A call's arguments, checked. It points to nothing of the caller's.
struct reduction {
    axf_client *client;
    struct view whole; // its dtype and shape; the first extent may be unknown
    size_t op_count;
    axf_op ops[PACKET_MAX_OPERATIONS];
    double parameters[PACKET_MAX_OPERATIONS];
    bool axes_given;
    size_t axis_count;
    int64_t axes[AXF_MAX_RANK];
    uint32_t mask; // of the axes that are reduced
    bool keepdims;
    double ddof;
    Axfold__NanPolicy nan_policy;
};

// A message's question, and room for its operations.
struct operations {
    Axfold__Question question;
    Axfold__Operation *pointers[PACKET_MAX_OPERATIONS];
    Axfold__Operation items[PACKET_MAX_OPERATIONS];
    Axfold__Tensor destinations[PACKET_MAX_OPERATIONS];
};

// It reads neither the device nor the outputs.
bool reduction_read(struct reduction *reduction, axf_client *client, const axf_view *whole,
                    const axf_op *ops, size_t op_count, const axf_reduce_options *options);
bool outputs_check(const struct reduction *reduction, axf_tensor *const *outputs,
                   bool result_wanted);

// Without destinations. It points into `reduction`, and to `device`, which may be NULL.
void operations_encode(struct operations *operations, const struct reduction *reduction,
                       const char *device);

// Makes room for the results, adds their destinations to the operations, to which `message` points,
// and submits it. `result` may be NULL. An extent may be unknown only if its axis is reduced.
bool result_submit(axf_result **result, const struct reduction *reduction,
                   axf_tensor *const *outputs, Axfold__Request *message,
                   struct operations *operations, struct buffer *staged_input,
                   axf_request **request);
