// A plan is a view and its reduced axes in canonical form: no axis of extent 1, no negative stride,
// the smallest stride first and zero strides last, and neighbours fused. Any rectangular block of a
// plan is a plan too, though it may have axes of extent 1.
//
// It has an offset and strides for each operand, so one tiling cuts them all. `offset` and `stride`
// are the input's.
#pragma once

#include "proto/spec.h"

enum {
    PLAN_MAX_RANK = VIEW_MAX_RANK + 1, // plan_trim may add an axis
};

struct plan_axis {
    int64_t extent;
    union { // in bytes; only the input's is never negative
        struct {
            int64_t stride, other_strides[ROLE_COUNT - 1];
        };
        int64_t strides[ROLE_COUNT];
    };
    // What one step along the axis adds: for a kept axis to the place in the result, for a reduced
    // axis to the index that argmin and argmax report.
    int64_t step;
    bool reduced;
};

struct plan {
    enum dtype dtype;
    bool swapped;
    int rank;
    union { // of the first element; the input's is the lowest byte that is read
        struct {
            int64_t offset, other_offsets[ROLE_COUNT - 1];
        };
        int64_t offsets[ROLE_COUNT];
    };
    int64_t first_output; // that element's place in the result
    int64_t first_index;  // and its index
    struct plan_axis axes[PLAN_MAX_RANK];
};

// `view` has been checked against its buffer. Bit n of `reduced_axes` stands for its axis n.
// Without `indexed` the indices are all 0, which lets more axes fuse.
void plan_build(struct plan *plan, const struct view *view, uint32_t reduced_axes, bool indexed);

// The same for operands of one shape, of which all but the input may be NULL. They are a block that
// begins at `origin` in a tensor of shape `whole`, whose outputs and indices the plan counts.
// whole[0] is not read. A block of no elements numbers its outputs from 0.
void plan_build_block(struct plan *plan, const struct view *const operands[ROLE_COUNT],
                      uint32_t reduced_axes, bool indexed, const int64_t *origin,
                      const int64_t *whole);

// A reduction of no elements, which has no layout, only its outputs.
void plan_build_empty(struct plan *plan, enum dtype dtype, int64_t outputs);

// Puts an axis of any stride in its place in the plan's order, after those of the same stride.
void plan_insert(struct plan *plan, struct plan_axis axis);

int64_t plan_outputs(const struct plan *plan);
// The number of elements that go into each output.
int64_t plan_length(const struct plan *plan);
// Of the input's elements laid end to end.
int64_t plan_bytes(const struct plan *plan);
// The offset just past the last byte of a plan that has elements.
int64_t plan_end(const struct plan *plan);
// The place in the result of output `number`, counted in the order of the plan's own axes.
int64_t plan_output_place(const struct plan *plan, int64_t number);
// Whether every element is in this machine's byte order, at a multiple of its size.
bool plan_is_native(const struct plan *plan);

// A plan of no elements, which has `each` outputs in the place of every one of another's.
void plan_spread(struct plan *spread, const struct plan *plan, int64_t each);

// Restores the canonical form of a block, which may have axes of extent 1. Where no reduced
// axis is left it adds one, of extent 1, so that kernels can count on having one.
void plan_trim(struct plan *trimmed, const struct plan *plan);
// The same plan with its outputs numbered from 0 in the order of its own axes.
void plan_number_outputs(struct plan *numbered, const struct plan *plan);
