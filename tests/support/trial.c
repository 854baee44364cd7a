#include "tests/support/trial.h"

#include "tests/support/element.h"
#include "tests/support/memory.h"

#include <inttypes.h>

uint64_t ops_paired(void)
{
    uint64_t ops = 0;
    OPS_EACH (op, OPS_ALL)
        ops |= (op_traits(op) & OP_PAIR) ? OP_BIT(op) : 0;
    return ops;
}

struct trial trial_shape(enum dtype dtype, int rank, const int64_t *shape, uint32_t axes)
{
    struct trial trial = {
        .label = "given",
        .view = {.dtype = dtype, .rank = rank},
        .axes = axes & (AXIS(rank) - 1),
        .bytes = dtype_size(dtype),
    };
    for (int axis = rank - 1; axis >= 0; axis--) {
        trial.view.shape[axis] = shape[axis];
        trial.view.strides[axis] = trial.bytes;
        trial.bytes *= shape[axis];
    }
    return trial;
}

struct trial trial_create(enum dtype dtype, int rank, const int64_t *shape, uint32_t axes)
{
    struct trial trial = trial_shape(dtype, rank, shape, axes);
    trial.data = memory_take(trial.bytes, 1);
    return trial;
}

void trial_destroy(struct trial *trial)
{
    free(trial->data);
    trial->data = NULL;
}

void trial_fill(struct trial *trial, enum pattern_kind kind, uint64_t seed)
{
    const struct view *view = &trial->view;
    struct pattern pattern = pattern_start(kind, view->dtype, seed);
    struct walk kept = walk_start(trial, false), reduced = walk_start(trial, true);
    int64_t outputs = trial_outputs(trial), length = trial_length(trial);

    trial->label = pattern_name(kind);
    for (int64_t output = 0; output < outputs; output++, walk_step(&kept))
        for (int64_t index = 0; index < length; index++, walk_step(&reduced))
            element_write(trial->data + (view->offset + kept.offset + reduced.offset), view->dtype,
                          view->swapped, pattern_next(&pattern, index, length));
}

struct walk walk_start(const struct trial *trial, bool reduced)
{
    struct walk walk = {0};
    for (int axis = 0; axis < trial->view.rank; axis++) {
        if (((trial->axes & AXIS(axis)) != 0) != reduced)
            continue;
        walk.shape[walk.rank] = trial->view.shape[axis];
        walk.strides[walk.rank++] = trial->view.strides[axis];
    }
    return walk;
}

static int64_t extents_multiply(const struct view *view, uint32_t axes)
{
    int64_t product = 1;
    for (int axis = 0; axis < view->rank; axis++)
        product *= axes & AXIS(axis) ? view->shape[axis] : 1;
    return product;
}

int64_t trial_outputs(const struct trial *trial)
{
    return extents_multiply(&trial->view, ~trial->axes);
}

int64_t trial_length(const struct trial *trial)
{
    return extents_multiply(&trial->view, trial->axes);
}

int64_t trial_result_bytes(const struct trial *trial, enum op op)
{
    return trial_outputs(trial) * dtype_size(op_result_dtype(op, trial->view.dtype));
}

void trial_print(FILE *stream, const struct trial *trial)
{
    const char *separator = "";
    OPS_EACH (op, trial->options.ops == OPS_PLAIN ? 0 : trial->options.ops) {
        fprintf(stream, "%s%s", separator, op_name(op));
        separator = ",";
    }
    fprintf(stream, "%s of ", *separator ? "" : "every plain operation");
    trial_print_data(stream, trial);
}

void trial_print_data(FILE *stream, const struct trial *trial)
{
    const struct view *view = &trial->view;
    fprintf(stream, "%s %s%s [", trial->label, view->swapped ? "swapped " : "",
            dtype_name(view->dtype));
    for (int axis = 0; axis < view->rank; axis++)
        fprintf(stream, "%s%s %" PRId64 " by %" PRId64, axis ? ", " : "",
                trial->axes & AXIS(axis) ? "reduce" : "keep", view->shape[axis],
                view->strides[axis]);
    fprintf(stream, "] at %" PRId64 "%s", view->offset, trial->options.omit_nan ? ", omit" : "");
    if (trial->options.limit.real != 0)
        fprintf(stream, ", limit %g", trial->options.limit.real);
    if (trial->options.ddof != 0)
        fprintf(stream, ", ddof %g", trial->options.ddof);
}
