// A trial is one request with its data: what a device is asked, in a form that the reference can
// walk without the planner.
#pragma once

#include "kernels/ops/reduction.h"
#include "proto/view.h"
#include "tests/support/pattern.h"

#include <stdio.h>

#define AXES_ALL UINT32_MAX
#define AXIS(number) (UINT32_C(1) << (number))
#define OPS_ALL (OP_BIT(OP_END) - OP_BIT(OP_NONE + 1))
// Those of two inputs, and those that fold one input into a few words. A new operation is in one of
// the two as soon as it is in OP_LIST, and so is tested.
#define OPS_PAIRED ops_paired()
#define OPS_TOP (OP_BIT(OP_TOPK) | OP_BIT(OP_ARGTOPK) | OP_BIT(OP_BOTTOMK) | OP_BIT(OP_ARGBOTTOMK))
#define OPS_PLAIN (OPS_ALL & ~(OPS_PAIRED | OPS_TOP | OP_BIT(OP_QUANTILE) | OP_BIT(OP_HISTOGRAM)))
#define OPS_STATS                                                                                \
    (OP_BIT(OP_MIN) | OP_BIT(OP_MAX) | OP_BIT(OP_MEAN) | OP_BIT(OP_STD) | OP_BIT(OP_COUNT_NAN) | \
     OP_BIT(OP_COUNT_INF))

// Runs the statement that follows for each operation in a set.
#define OPS_EACH(op, ops)                             \
    for (enum op op = OP_NONE + 1; op < OP_END; op++) \
        if ((ops)&OP_BIT(op))

// The rank and the extents, as two arguments.
#define SHAPE(...) \
    (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), ((const int64_t[]){__VA_ARGS__})

uint64_t ops_paired(void);
// One of a set that is not empty.
enum op op_draw(struct random *random, uint64_t ops);

struct trial {
    const char *label; // what the data is
    struct view view;
    uint32_t axes;
    struct reduction_options options;
    unsigned char *data;
    int64_t bytes;
};

// A packed view in C order, with no data yet.
struct trial trial_shape(enum dtype dtype, int rank, const int64_t *shape, uint32_t axes);
// The same with zeroed data.
struct trial trial_create(enum dtype dtype, int rank, const int64_t *shape, uint32_t axes);
// Any layout, operations and data, of about `elements` elements. With `native` every element is
// aligned and in this machine's byte order.
struct trial trial_draw(struct random *random, enum dtype dtype, int64_t elements, bool native);
// Any layout for a trial that has its shape, and data for it that is still to be filled in.
void trial_draw_layout(struct trial *trial, struct random *random, bool native);
// Any plain operations, and their options.
void trial_draw_options(struct trial *trial, struct random *random, int64_t elements);
// Any shape of about `elements` elements, packed, and any axes. It has no data yet.
struct trial trial_draw_shape(struct random *random, enum dtype dtype, int64_t elements);
void trial_destroy(struct trial *trial);

void trial_fill(struct trial *trial, enum pattern_kind kind, uint64_t seed);

int64_t trial_outputs(const struct trial *trial);
int64_t trial_length(const struct trial *trial);
int64_t trial_result_bytes(const struct trial *trial, enum op op);
void trial_print(FILE *stream, const struct trial *trial);
// The same without the operations.
void trial_print_data(FILE *stream, const struct trial *trial);

// Visits the kept or the reduced axes in C order, and starts again after the last element.
struct walk {
    int rank;
    int64_t offset; // in bytes from the first element
    int64_t shape[VIEW_MAX_RANK], strides[VIEW_MAX_RANK], place[VIEW_MAX_RANK];
};

struct walk walk_start(const struct trial *trial, bool reduced);

static inline void walk_step(struct walk *walk)
{
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        walk->offset += walk->strides[axis];
        if (++walk->place[axis] < walk->shape[axis])
            return;
        walk->offset -= walk->strides[axis] * walk->shape[axis];
        walk->place[axis] = 0;
    }
}
