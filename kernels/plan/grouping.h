// A reduction by label sorts a chunk's elements by group, and then reduces each group's run like
// any other tensor. A grouping lays that sort out.
//
// The kept axes along which the labels do not vary are shared: one sort serves all their outputs.
// The other axes make up the positions, which are sorted by key. A position's key is its label,
// plus the number of groups times the number of its output among the positions' kept axes.
//
// Where a position is a wide row of the input, the sort can list the rows instead of copying them.
#pragma once

#include "kernels/plan/plan.h"

enum {
    COUNTERS_ALIGNMENT = 16 // in counters, so that no two tasks share a cache line
};

// The sorted copy of an operand.
struct sorted_operand {
    int size;              // of an element; 0 if there is no such operand
    int64_t offset;        // in the scratch memory
    int64_t stride;        // from one position to the next
    int64_t shared_stride; // from one shared output to the next; 0 if it is the same for all
    // If not 0, the strides are imagined: the scratch memory has the address of each such row.
    int64_t row_bytes;
};

struct grouping {
    int64_t group_count;
    // In the order of their indices, if there are any, so that each run is in that order too.
    struct plan positions;
    struct plan shared;
    int64_t position_count;
    int64_t shared_count;
    int64_t key_count;   // the elements that are left out take one more key, which is this number
    bool shared_nearest; // the chunk's nearest axis is shared
    bool indexed;

    // The scratch memory of a sort that copies the elements holds these.
    int64_t keys_offset;     // an i32 for each position
    int64_t starts_offset;   // a u32 for each key and one more: where its run begins
    int64_t counters_offset; // rows of a u32 for each key, for the tasks that sort
    int64_t counter_pitch;
    int64_t counter_rows;
    int64_t indices_offset; // an i64 for each sorted position; -1 if the plan has no indices
    struct sorted_operand operands[ELEMENT_ROLES];
    int64_t bytes;
};

// The chunk has elements. This leaves the scratch memory alone, and the kept axes in their order.
void grouping_divide(struct grouping *grouping, const struct plan *chunk, int64_t group_count);
// The same with the scratch memory. `dtypes` has DTYPE_NONE for the roles that the chunk lacks.
void grouping_init(struct grouping *grouping, const struct plan *chunk,
                   const enum dtype dtypes[ELEMENT_ROLES], int64_t group_count, bool lists_rows);

// Whether listing the input's rows would leave nothing large to copy.
bool plan_has_wide_rows(const struct plan *plan);
// Whether different outputs have different labels.
bool plan_varies_labels(const struct plan *plan);
// The place in the result of a key's group, at the first shared output.
int64_t grouping_place(const struct grouping *grouping, int64_t key);
