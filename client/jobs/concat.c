#include "client/jobs/concat.h"

#include "client/common/labels.h"
#include "client/jobs/elementwise.h"
#include "client/jobs/lazy/lazy.h"
#include "client/jobs/tiling.h"
#include "client/jobs/widen.h"
#include "client/lib/embedded.h"
#include "client/lib/state.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool status_check(const struct concat *concat, axf_status status, struct failure *failure)
{
    return failure_check(failure, concat->client, status);
}

static bool rows_join(const axf_view *first, const axf_view *second)
{
    return first->rank > 0 && first->rank == second->rank &&
           memcmp(first->shape + 1, second->shape + 1,
                  (size_t)(first->rank - 1) * sizeof first->shape[0]) == 0;
}

static bool whole_admit(struct concat *concat, const axf_view *view, struct failure *failure)
{
    const axf_view *whole = &concat->whole;
    if (view->dtype != whole->dtype)
        return failure_set(
            failure, "it is %s, and cannot join the %s before it%s",
            dtype_word((enum dtype)view->dtype), dtype_word((enum dtype)whole->dtype),
            !concat->merging && !concat->floats &&
                    (dtype_is_float(view->dtype) || dtype_is_float(whole->dtype))
                ? SPELLED("; {floats} takes only floats, and joins those of any dtypes")
                : "");
    if (concat->count == 0 || (!concat->ragged && rows_join(whole, view)))
        return true;
    unsigned kept;
    if (!args_kept(&kept, concat->args, (int)view->rank, failure))
        return false;
    if (concat->stacked) {
        char shapes[2][SHAPE_TEXT_BYTES];
        return failure_set(failure, "its shape %s does not stack with the %s before it",
                           shape_format(shapes[0], view->shape + 1, view->rank - 1),
                           shape_format(shapes[1], whole->shape + 1, whole->rank - 1));
    }
    if (!kept && concat->flat && !operands_are_given(&concat->args->options))
        return true;
    char shapes[2][SHAPE_TEXT_BYTES];
    return failure_set(failure, "its shape %s does not join %s along axis 0; %s",
                       shape_format(shapes[0], view->shape, view->rank),
                       shape_format(shapes[1], whole->shape, whole->rank),
                       kept || concat->kept ? "any shapes join only if all axes are reduced"
                       : concat->flat       ? "a mask, labels or a second input need shapes that do"
                                      : SPELLED("a state with {keepdims} needs shapes that do"));
}

static bool whole_extend(struct concat *concat, const axf_view *view, struct failure *failure)
{
    axf_view before = concat->whole;
    if (concat->count++ == 0) {
        before = *view;
    } else {
        concat->ragged = concat->ragged || !rows_join(&before, view);
        int64_t rows = concat->ragged ? view_count_elements(&before) : before.shape[0];
        int64_t more = concat->ragged ? view_count_elements(view) : view->shape[0];
        before.rank = concat->ragged ? 1 : before.rank;
        before.shape[0] = rows <= INT64_MAX - more ? rows + more : -1;
    }
    return axf_view_init(&concat->whole, before.dtype, (int)before.rank, before.shape) == AXF_OK ||
           failure_set(failure, "joined, they have more than 2^63 bytes");
}

static axf_status state_make(axf_state **state, const struct concat *concat, const axf_view *view)
{
    const struct reduce_args *args = concat->args;
    axf_reduce_options options = args->options;
    operands_give(&options, &(struct operands){0});
    options.axes = concat->flat ? NULL : options.axes;
    options.axis_count = concat->flat ? 0 : options.axis_count;
    axf_view whole = *view;
    whole.shape[0] = concat->kept & 1 ? view->shape[0] : AXF_UNKNOWN_EXTENT;
    return axf_state_create(state, concat->client, whole.dtype, concat->flat ? 1 : (int)whole.rank,
                            whole.shape, args->ops, args->count, &options, NULL);
}

// Puts what has been taken so far into a new state.
static axf_status state_remake(struct concat *concat)
{
    axf_saved_state *saved = NULL;
    axf_status status = concat->count > 0 ? axf_state_save(&saved, concat->state, NULL) : AXF_OK;
    if (status == AXF_OK) {
        axf_state_release(concat->state);
        status = state_make(&concat->state, concat, &concat->whole);
    }
    if (status == AXF_OK && saved)
        status = axf_state_merge(concat->state, saved->data, saved->size, NULL, NULL);
    axf_saved_state_release(saved);
    return status;
}

static bool spools_open(struct concat *concat, size_t count, struct failure *failure)
{
    for (size_t i = 0; i < count; i++) {
        if (!file_open_spool(&concat->files, concat->in_memory, failure))
            return false;
        concat->spools[i] = concat->files;
    }
    return true;
}

static bool way_choose(struct concat *concat, const axf_view *view, struct failure *failure)
{
    const struct reduce_args *args = concat->args;
    if (concat->way == CONCAT_RANGE)
        return true;
    if (concat->way == CONCAT_COPY)
        return spools_open(concat, 1, failure);
    struct spec spec = args_spec(args, view, concat->kept);
    bool stateless = !spec_is_mergeable(&spec);
    bool needs_state = concat->saving || concat->merging;
    if (stateless && needs_state)
        return failure_set(failure,
                           "no state holds exact quantiles of %s; give {approx} for ones within "
                           "0.4%%, or use {concat} without {save-state}",
                           dtype_word((enum dtype)view->dtype));
    if (concat->kept & 1) {
        concat->way = needs_state ? CONCAT_PARTS : CONCAT_ROWS;
        return spools_open(concat, needs_state ? 1 : args->count, failure);
    }
    if (spec.input.rank > 0)
        spec.input.shape[0] = AXF_UNKNOWN_EXTENT;
    axf_status status = !needs_state && !state_is_worthwhile(&spec)
                            ? AXF_ERROR_LIMIT
                            : state_make(&concat->state, concat, view);
    if (status != AXF_ERROR_LIMIT || needs_state)
        return status_check(concat, status, failure);
    concat->way = CONCAT_COPY;
    return spools_open(concat, 1, failure);
}

static bool first_admit(struct concat *concat, const axf_view *view, struct failure *failure)
{
    concat->begun = true;
    concat->whole = *view;
    if (!args_kept(&concat->kept, concat->args, (int)view->rank, failure))
        return false;
    // A flat state would reduce them, and they have no axis 0 to be joined along.
    if (view->rank == 0 && concat->args->options.axes)
        return failure_set(failure, "scalars join only if all axes are reduced; give them one axis "
                                    "with {reshape 1}");
    // A flat state forgets the shape, which is kept where it costs nothing or the results need it.
    bool shaped =
        concat->alone || (concat->saving && (concat->args->options.flags & AXF_REDUCE_KEEPDIMS));
    concat->flat = !concat->kept && !shaped;
    return way_choose(concat, view, failure);
}

// A scalar keeps its shape only until another tensor comes, since it has no axis to join along.
static bool scalar_flatten(struct concat *concat, struct failure *failure)
{
    if (concat->whole.rank > 0 || concat->flat)
        return true;
    concat->flat = true;
    return !concat->state || status_check(concat, state_remake(concat), failure);
}

// Tables whose columns stand in different orders would be mixed up in silence. Names count only
// across the rows that are joined, and only where the shapes must agree too.
static bool labels_admit(struct concat *concat, const axf_view *view, const char *const *labels,
                         struct failure *failure)
{
    if (!labels || view->rank < 2 || !(concat->kept || operands_are_given(&concat->args->options)))
        return true;
    int64_t count = view->shape[view->rank - 1];
    if (!concat->labels)
        return (concat->labels = labels_copy(labels, count)) || failure_no_memory(failure);
    for (int64_t i = 0; i < count; i++)
        if (strcmp(labels[i], concat->labels[i]) != 0)
            return failure_set(failure,
                               "it has the column '%.200s' where the first table has '%.200s'; "
                               "pick them by name with {columns}",
                               labels[i], concat->labels[i]);
    return true;
}

void concat_widen_for(struct concat *concat, axf_dtype dtype)
{
    if (dtype && dtype_is_float(dtype))
        concat->floats = concat->floats ? dtype_common(concat->floats, dtype) : dtype;
}

static bool dtype_is_widened(const struct concat *concat, axf_dtype dtype)
{
    return concat->floats && dtype != concat->floats && dtype_is_float(dtype) &&
           dtype_common(concat->floats, dtype) == concat->floats;
}

// Only its dtype and shape count.
static axf_view view_joined(const struct concat *concat, const axf_view *view)
{
    axf_view joined = *view;
    joined.dtype = dtype_is_widened(concat, view->dtype) ? concat->floats : view->dtype;
    return joined;
}

bool concat_admit(struct concat *concat, const axf_view *view, const char *const *labels,
                  struct failure *failure)
{
    axf_view joined = view_joined(concat, view);
    return (concat->begun ? scalar_flatten(concat, failure) && whole_admit(concat, &joined, failure)
                          : first_admit(concat, &joined, failure)) &&
           labels_admit(concat, view, labels, failure);
}

bool concat_takes_stream(const struct concat *concat, axf_dtype dtype)
{
    return concat->way == CONCAT_STATE && !operands_are_given(&concat->args->options) &&
           !dtype_is_widened(concat, dtype);
}

static axf_status state_feed(axf_state *state, const struct concat *concat,
                             const struct operands *batch)
{
    axf_batch_options options = operands_batch(batch);
    options.flags = (concat->flat ? AXF_BATCH_FLAT : 0) | (concat->in_memory ? AXF_BATCH_MORE : 0);
    return axf_state_add(state, batch->of[ROLE_INPUT], &options, NULL);
}

static bool part_spool(struct concat *concat, const void *data, size_t size,
                       struct failure *failure)
{
    return file_append(concat->spools[0], &size, sizeof size, failure) &&
           file_append(concat->spools[0], data, size, failure);
}

static bool part_add(struct concat *concat, const struct operands *batch, struct failure *failure)
{
    axf_state *state = NULL;
    axf_saved_state *saved = NULL;
    bool done =
        status_check(concat, state_make(&state, concat, axf_tensor_view(batch->of[ROLE_INPUT])),
                     failure) &&
        status_check(concat, state_feed(state, concat, batch), failure) &&
        status_check(concat, axf_state_save(&saved, state, NULL), failure) &&
        part_spool(concat, saved->data, saved->size, failure);
    axf_saved_state_release(saved);
    axf_state_release(state);
    return done;
}

static bool tile_reduce(struct concat *concat, const struct operands *batch,
                        struct failure *failure)
{
    const struct reduce_args *args = concat->args;
    axf_reduce_options options = args->options;
    operands_give(&options, batch);
    axf_result *result;
    bool done = status_check(
        concat, axf_reduce(&result, batch->of[ROLE_INPUT], args->ops, args->count, &options, NULL),
        failure);
    if (done)
        snprintf(concat->device, sizeof concat->device, "%s", axf_result_device(result));
    for (size_t i = 0; done && i < args->count; i++)
        done = file_append(concat->spools[i], axf_result_data(result, i),
                           packed_bytes(axf_tensor_view(axf_result_tensor(result, i))), failure);
    axf_result_release(result);
    return done;
}

static bool rows_add(struct concat *concat, const struct operands *batch, struct failure *failure)
{
    const axf_view *view = axf_tensor_view(batch->of[ROLE_INPUT]);
    const int64_t width = args_width(concat->args, view->dtype);
    struct tiling tiling;
    tiling_init(&tiling, view, concat->kept, width);
    tiling_fit_chunks(&tiling, batch->of[ROLE_INPUT], width);
    bool done = true;
    while (done && !tiling.ended) {
        struct operands tile;
        done = status_check(concat, tiling_take(&tile, &tiling, batch), failure) &&
               tile_reduce(concat, &tile, failure);
        operands_release(&tile);
    }
    return done;
}

// Once a tensor may have missing values, a second spool says which elements are none.
static bool copy_add(struct concat *concat, axf_tensor *tensor, struct failure *failure)
{
    struct input_file **spools = concat->spools;
    if (tensor_has_gaps(tensor) && !spools[1]) {
        if (!file_open_spool(&concat->files, concat->in_memory, failure))
            return false;
        spools[1] = concat->files;
        char ones[1 << 16];
        memset(ones, 1, sizeof ones);
        for (int64_t left; (left = spools[0]->size / (int64_t)axf_dtype_size(concat->whole.dtype) -
                                   spools[1]->size) > 0;)
            if (!file_append(spools[1], ones,
                             left < (int64_t)sizeof ones ? (size_t)left : sizeof ones, failure))
                return false;
    }
    return tensor_spool(spools[0], spools[1], tensor, failure);
}

static bool tensor_take(struct concat *concat, const struct operands *batch,
                        struct failure *failure)
{
    switch (concat->way) {
    case CONCAT_STATE:
        return status_check(concat, state_feed(concat->state, concat, batch), failure);
    case CONCAT_RANGE:
        return status_check(
            concat,
            range_add(&concat->range, concat->args, batch->of[ROLE_INPUT], batch->of[ROLE_MASK]),
            failure);
    case CONCAT_PARTS:
        return part_add(concat, batch, failure);
    case CONCAT_COPY:
        return copy_add(concat, batch->of[ROLE_INPUT], failure);
    default:
        return rows_add(concat, batch, failure);
    }
}

// The axes along which a tensor may be cut, for its tiles to be taken one after another.
static unsigned axes_cuttable(const struct concat *concat, const axf_view *view)
{
    unsigned all = (1u << view->rank) - 1;
    if (concat->flat || concat->way == CONCAT_COPY || concat->way == CONCAT_RANGE)
        return all;
    return concat->way == CONCAT_ROWS ? concat->kept : all & 1;
}

static bool tensor_take_widened(struct concat *concat, const struct operands *batch,
                                struct failure *failure)
{
    const axf_view *view = axf_tensor_view(batch->of[ROLE_INPUT]);
    unsigned cuttable = axes_cuttable(concat, view);
    int64_t width = (int64_t)axf_dtype_size(concat->floats);
    for (int axis = 0; axis < view->rank; axis++)
        if (!(cuttable >> axis & 1) && view->shape[axis] > 0 && width < TILE_BYTES)
            width *= view->shape[axis] < TILE_BYTES ? view->shape[axis] : TILE_BYTES;
    struct tiling tiling;
    tiling_init(&tiling, view, cuttable, width);
    bool done = true;
    while (done && !tiling.ended) {
        struct operands tile;
        struct widened wide = {0};
        done = status_check(concat, tiling_take(&tile, &tiling, batch), failure) &&
               widened_make(&wide, concat->client, tile.of[ROLE_INPUT], concat->floats, failure);
        struct operands widened = tile;
        widened.of[ROLE_INPUT] = wide.tensor;
        done = done && tensor_take(concat, &widened, failure);
        widened_release(&wide);
        operands_release(&tile);
    }
    return done;
}

bool concat_add(struct concat *concat, axf_tensor *tensor, struct failure *failure)
{
    const axf_view *view = axf_tensor_view(tensor);
    struct operands fitted;
    int64_t first_row = concat->count > 0 ? concat->whole.shape[0] : 0;
    bool done =
        operands_fit(&fitted, &concat->args->options, view, first_row, concat->client, failure);
    struct operands batch = fitted;
    batch.of[ROLE_INPUT] = tensor;
    if (done && dtype_is_widened(concat, view->dtype) && tensor_has_gaps(tensor))
        done =
            failure_set(failure, "it declares missing values, so it joins only its own dtype, %s",
                        dtype_word((enum dtype)view->dtype));
    done = done &&
           (dtype_is_widened(concat, view->dtype) ? tensor_take_widened(concat, &batch, failure)
                                                  : tensor_take(concat, &batch, failure));
    operands_release(&fitted);
    axf_view joined = view_joined(concat, view); // a stream's extent is known only now
    return done && whole_extend(concat, &joined, failure);
}

static bool args_adopt(struct reduce_args *args, const axf_state_info *info,
                       struct failure *failure)
{
    axf_reduce_options options = *info->options;
    options.device = args->options.device;
    options.flags |= args->options.flags & AXF_REDUCE_KEEPDIMS;
    options.ddof = isnan(args->options.ddof) ? options.ddof : args->options.ddof;
    args_init(args, &options);
    for (size_t i = 0; i < info->op_count; i++)
        if (!args_add(args, info->ops[i], info->options->parameters[i], NULL, failure))
            return false;
    return true;
}

bool concat_merge(struct concat *concat, const void *data, size_t size, struct failure *failure)
{
    axf_state_info *info;
    if (!status_check(concat, axf_state_info_get(&info, concat->client, data, size), failure))
        return false;
    axf_view view = {.dtype = info->dtype, .rank = info->rank};
    for (int axis = 0; axis < info->rank; axis++)
        view.shape[axis] = axis == 0 ? info->row_count : info->shape[axis];
    bool done = concat->begun || args_adopt(concat->args, info, failure);
    axf_state_info_release(info);

    concat->merging = true;
    return done && concat_admit(concat, &view, NULL, failure) &&
           (concat->way == CONCAT_PARTS
                ? part_spool(concat, data, size, failure)
                : status_check(concat, axf_state_merge(concat->state, data, size, NULL, NULL),
                               failure)) &&
           whole_extend(concat, &view, failure);
}

static bool parts_merge(struct concat *concat, struct failure *failure)
{
    const char *next;
    if (!status_check(concat, state_make(&concat->state, concat, &concat->whole), failure) ||
        !(next = file_map(concat->spools[0], failure)))
        return false;
    const char *end = next + concat->spools[0]->size;
    for (concat->culprit = 0; next < end; concat->culprit++) {
        size_t size;
        memcpy(&size, next, sizeof size);
        next += sizeof size;
        if (!status_check(concat, axf_state_merge(concat->state, next, size, NULL, NULL), failure))
            return false;
        next += size;
    }
    return true;
}

bool concat_settle(struct concat *concat, struct failure *failure)
{
    concat->culprit = concat->count;
    const axf_reduce_options *options = &concat->args->options;
    for (enum role role = ROLE_INPUT; role < ROLE_COUNT; role++) {
        int64_t rows = operand_count_rows(options, role, &concat->whole);
        if (rows != 1 && rows != concat->whole.shape[0])
            return failure_set(failure, "%s has %" PRId64 " rows, and the tensors %" PRId64,
                               role_name(role, options->flags & AXF_REDUCE_WEIGHTED), rows,
                               concat->whole.shape[0]);
    }
    return concat->way != CONCAT_PARTS || parts_merge(concat, failure);
}

bool concat_finish(struct outcome *outcome, struct concat *concat, struct failure *failure)
{
    if (concat->state &&
        !status_check(concat, axf_state_finish(&concat->result, concat->state, NULL, NULL),
                      failure))
        return false;
    outcome->input = concat->whole;
    outcome->device = concat->state ? axf_result_device(concat->result) : concat->device;
    for (size_t i = 0; i < concat->args->count; i++) {
        if (!args_view(&outcome->views[i], concat->args, i, &concat->whole, concat->kept, failure))
            return false;
        if (concat->state)
            outcome->data[i] = axf_result_data(concat->result, i);
        else if (!(outcome->data[i] = file_map(concat->spools[i], failure)))
            return false;
    }
    return true;
}

static bool spool_attach(axf_tensor **tensor, const struct concat *concat, struct input_file *spool,
                         axf_dtype dtype, struct failure *failure)
{
    axf_view view;
    axf_view_init(&view, dtype, (int)concat->whole.rank, concat->whole.shape);
    if (!embedded || !concat->in_memory)
        return status_check(
            concat, axf_tensor_from_file(tensor, concat->client, spool->descriptor, &view, NULL),
            failure);
    const void *data = file_map(spool, failure);
    return data && status_check(concat,
                                axf_tensor_from_memory(tensor, concat->client, data,
                                                       (size_t)spool->size, &view),
                                failure);
}

bool concat_attach(axf_tensor **tensor, struct concat *concat, struct failure *failure)
{
    axf_reduce_options *options = &concat->args->options;
    if (concat->ragged) {
        options->axes = NULL;
        options->axis_count = 0;
    }
    if (concat->spools[1]) {
        if (!spool_attach(&concat->validity, concat, concat->spools[1], AXF_BOOL, failure) ||
            !status_check(concat, mask_restrict(&concat->validity, options->mask), failure))
            return false;
        concat->given_mask = options->mask;
        options->mask = concat->validity;
    }
    return spool_attach(tensor, concat, concat->spools[0], concat->whole.dtype, failure);
}

void concat_close(struct concat *concat)
{
    if (concat->validity && concat->args->options.mask == concat->validity)
        concat->args->options.mask = concat->given_mask;
    axf_tensor_release(concat->validity);
    axf_result_release(concat->result);
    axf_state_release(concat->state);
    files_close(concat->files);
    labels_free(concat->labels);
}
