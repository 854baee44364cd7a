// A launch is any work on a chunk but a plain reduction. Its pointers are into the memory of the
// device that runs it, aligned and in this machine's byte order. Its plan has fewer than 2^31
// elements, whose indices differ by less than 2^31, and may have none, or axes of extent 1.
//
// Clients can rewrite shared bytes at any time, and saved words may be anything. Neither may move
// a read or a write out of bounds.
#pragma once

#include "kernels/ops/quantile.h"
#include "kernels/ops/reduction.h"
#include "kernels/plan/plan.h"

enum launch_kind {
    // A reduction with a mask, a second input or both. Operations of two inputs go this way even
    // over no elements. Reads plan, input, mask, other, reduction and target.
    LAUNCH_REDUCE,
    // Adds elements to the table in `words`. An output's row, and its cursors, are at its place as
    // the plan numbers it. Reads plan, input, mask, binning, and for a later digit cursors.
    LAUNCH_COUNT,
    // Moves each output's cursors on by the digit that was counted, and after the last one stores
    // the quantiles. Rows and cursors are in the order of the plan's own kept axes, and results
    // where its steps say. The table stays as it is. Reads plan, binning, words and quantiles; and
    // cursors, which may be NULL if the digit is both the first and the last. Sets `changed` if a
    // cursor's elements are not as many as the pass before found.
    LAUNCH_RANK,
    // The quantiles of whole slices of at most select_max_length. Reads plan, input, mask and
    // quantiles.
    LAUNCH_SELECT,
    // Merges `count` outputs' states from `saved` into `words`, adding `index_shift` to their
    // indices. Reads reduction, and the plan's dtype alone.
    LAUNCH_MERGE,
    LAUNCH_ADD,   // adds `count` counters from `saved` to `words`
    LAUNCH_CLEAR, // zeroes `count` words
};

struct launch {
    enum launch_kind kind;
    const struct plan *plan;
    const void *input;
    const void *mask;  // a byte for each element, which is taken unless that is 0; or NULL
    const void *other; // or NULL
    enum dtype other_dtype;

    const struct reduction *reduction;
    const struct target *target;

    const struct binning *binning;
    const struct quantiles *quantiles;
    struct cursor *cursors; // two for each quantile, for each output
    int64_t *words;
    uint32_t *changed; // the device supplies it, and fails the step if it is set

    const int64_t *saved;
    int64_t count;
    int64_t index_shift;
};
