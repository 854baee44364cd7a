// What a reduction and a running state share: their arguments, and their results. Functions that
// return false leave the cause in the client's error.
#pragma once

#include "client/lib/request.h"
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
    uint32_t mask;  // of the axes that are reduced
    uint64_t flags; // AXF_REDUCE_*
    double ddof;
    // These are 0 unless an operation uses them.
    int64_t bin_count;
    double range_low;
    double range_high;
    double atol;
    double rtol;
};

// A message's question, and room for its operations.
struct operations {
    Axfold__Question question;
    Axfold__Operation *pointers[PACKET_MAX_OPERATIONS];
    Axfold__Operation items[PACKET_MAX_OPERATIONS];
    Axfold__Tensor destinations[PACKET_MAX_OPERATIONS];
};

// It reads neither the device nor any tensor.
bool reduction_read(struct reduction *reduction, axf_client *client, const axf_view *whole,
                    const axf_op *ops, size_t op_count, const axf_reduce_options *options);
// The parameter of the operation's first use, or NULL if it has none.
const double *reduction_find(const struct reduction *reduction, axf_op op);
// The extent of axis 0 or, if that is unknown, the largest that a tensor could have.
int64_t reduction_most_rows(const struct reduction *reduction);
bool outputs_check(const struct reduction *reduction, axf_tensor *const *outputs,
                   bool result_wanted);

// Without destinations. It points into `reduction`, and to `device`, which may be NULL.
void operations_encode(struct operations *operations, const struct reduction *reduction,
                       const char *device);

// Makes room for the results, adds their destinations to the operations, to which `message` points,
// and submits it, with what `completion` holds. `result` may be NULL. An extent may be unknown only
// if its axis is reduced.
bool result_submit(axf_result **result, const struct reduction *reduction,
                   axf_tensor *const *outputs, Axfold__Request *message,
                   struct operations *operations, struct completion completion,
                   axf_request **request);
