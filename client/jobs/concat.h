// Reduces tensors, or saved states, as one tensor: joined along axis 0 or, where all axes are
// reduced, as one run of elements. They come one at a time, and memory does not grow with their
// number. After any failure the only call left is concat_close.
#pragma once

#include "client/common/file.h"
#include "client/jobs/range.h"

enum concat_way {
    CONCAT_STATE, // axis 0 is reduced: all goes into one running state
    CONCAT_ROWS,  // axis 0 is kept: each tensor is reduced by itself, and its results are spooled
    CONCAT_PARTS, // the same for a state, whose size is known only at the end: states are spooled
    CONCAT_COPY,  // no state will do, so the elements are spooled, to be reduced as one file
    CONCAT_RANGE  // nothing is reduced: a first pass finds the histogram's range
};

// Set the fields up to `way`, and leave the rest zero.
struct concat {
    axf_client *client;
    // Its other operands are broadcast to the joined tensor. concat_merge sets it from the first
    // state.
    struct reduce_args *args;
    bool saving;    // a state is wanted, and not only results
    bool alone;     // there will be just one tensor, or state
    bool stacked;   // each has been given a first axis of 1, and all must have one shape
    bool in_memory; // all the tensors are, so none of their elements is to reach a disk
    // Floats of other dtypes are widened to this one, which concat_widen_for finds; or 0.
    axf_dtype floats;
    // CONCAT_COPY and CONCAT_RANGE are followed; otherwise the first tensor decides.
    enum concat_way way;

    size_t count;
    axf_view whole; // the joined tensor's dtype and shape so far
    bool ragged;    // the shapes differ, so `whole` has one axis
    unsigned kept;  // a bit for each axis that the results have
    // A name for each index of the last axis, from the first table that has them; or NULL.
    char **labels;
    struct range range;
    axf_state *state; // if `saving`, it has all the tensors once the concat is settled
    size_t culprit;   // after concat_settle has failed: the part that did not fit, or else `count`

    // Private.
    bool begun, merging;
    bool flat; // any shapes join, and a state has one axis
    axf_result *result;
    axf_tensor *validity, *given_mask; // of a copy that has missing values, and what that replaces
    char device[DEVICE_NAME_BYTES];    // of the last rows
    struct input_file *files;
    struct input_file *spools[SPEC_MAX_OPS]; // one for each result, or else just one
};

// Lets floats of this dtype join those of the others that it is told of, before the first tensor.
void concat_widen_for(struct concat *concat, axf_dtype dtype);
// Checks that a tensor joins those before it, and settles `way`. Its first extent may be unknown.
// `labels` is NULL, or a table's names along the view's last axis.
bool concat_admit(struct concat *concat, const axf_view *view, const char *const *labels,
                  struct failure *failure);
// Whether a tensor of this dtype may be a stream, and of an unknown extent.
bool concat_takes_stream(const struct concat *concat, axf_dtype dtype);
// Takes the tensor that was admitted last.
bool concat_add(struct concat *concat, axf_tensor *tensor, struct failure *failure);

// In place of those: takes a saved state. The options' device is kept, and so are its ddof,
// unless that is NaN, and its AXF_REDUCE_KEEPDIMS.
bool concat_merge(struct concat *concat, const void *data, size_t size, struct failure *failure);

// Comes after the last tensor or state, and before any of the rest.
bool concat_settle(struct concat *concat, struct failure *failure);
// The outcome lasts until the concat is closed. Not for CONCAT_COPY or CONCAT_RANGE.
bool concat_finish(struct outcome *outcome, struct concat *concat, struct failure *failure);
// For CONCAT_COPY: the joined tensor, which can now be reduced with the arguments' mask.
bool concat_attach(axf_tensor **tensor, struct concat *concat, struct failure *failure);

void concat_close(struct concat *concat);
