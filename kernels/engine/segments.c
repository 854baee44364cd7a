#include "kernels/engine/segments.h"

#include "kernels/engine/stage.h"

bool view_is_segment(const struct view *view, const struct spec *spec)
{
    const int64_t length = view_elements(view);
    if (length == 0 || length > SEGMENT_MAX_LENGTH || view->swapped ||
        view->offset % dtype_size(view->dtype) != 0)
        return false;
    bool indexed = false;
    for (size_t i = 0; i < spec->op_count; i++) {
        if (op_traits(spec->ops[i]) & (OP_PAIR | OP_RANKED | OP_BINNED | OP_TOP))
            return false;
        indexed |= op_gives_index(spec->ops[i]);
    }
    if (view_is_contiguous(view))
        return true;
    // The same elements in another order, as in channels-last weights.
    const struct byte_range span = view_span(view);
    return !indexed && view_is_dense(view) && span.begin == view->offset &&
           span.end - span.begin == view_bytes(view);
}

static bool segments_launch(struct device *device, const struct spec *spec,
                            struct segment_arguments segments, struct error *error)
{
    struct reduction reduction;
    accumulators_choose(&reduction, spec);
    segments.reduction = &reduction;
    segments.dtype = spec->input.dtype;
    return device->class->launch(
        device, &(struct launch){.kind = LAUNCH_SEGMENTS, .segments = segments}, error);
}

bool segments_reduce(struct device *device, const struct spec *spec, const struct segment *segments,
                     int count, const struct ref *results, struct error *error)
{
    struct target target = {.first = true, .last = true};
    for (size_t i = 0; i < spec->op_count; i++)
        target.results[spec->ops[i]] = results[i];
    return segments_launch(
        device, spec,
        (struct segment_arguments){.target = &target, .segments = segments, .count = count}, error);
}

bool segments_add(struct device *device, const struct state *state, const struct segment *segments,
                  int count, int64_t start, struct error *error)
{
    const struct target target = {.states = {state->words->data, 0}, .states_span_result = true};
    const struct segment_arguments joined = {.target = &target,
                                             .segments = segments,
                                             .count = count,
                                             .joined = true,
                                             .first_index = start};
    state->words->fed = true;
    state->words->spoiled |= !segments_launch(device, &state->spec, joined, error);
    return error->status == STATUS_OK;
}
