#include "kernels/engine/state.h"

#include "kernels/engine/stage.h"
#include "kernels/engine/staging.h"
#include "kernels/ops/slot.h"
#include "kernels/plan/arithmetic.h"

#include <inttypes.h>

// Where a part begins. With PART_COUNT, the words of all of them.
static int64_t state_first_word(const struct state *state, enum state_part part)
{
    int64_t words = 0;
    for (enum state_part earlier = 0; earlier < part; earlier++)
        words += state->part_words[earlier];
    return state->outputs * words;
}

int64_t state_bytes(const struct state *state)
{
    return state_first_word(state, PART_COUNT) * WORD_BYTES;
}

bool state_measure(struct state *state, struct error *error)
{
    const struct spec *spec = &state->spec;
    if (!spec_check_state(spec, state->open_ended, error))
        return false;
    state->outputs = 1;
    for (int axis = 0; axis < spec->input.rank; axis++)
        if (!(spec->axes >> axis & 1))
            state->outputs *= spec->input.shape[axis];
    if (spec->group_count &&
        __builtin_mul_overflow(state->outputs, spec->group_count, &state->outputs))
        state->outputs = INT64_MAX;

    struct reduction reduction;
    struct binning table = {0};
    accumulators_choose(&reduction, spec);
    if (spec_traits(spec) & OP_RANKED)
        binning_of_state(&table, spec->input.dtype, false);
    struct slot_layout layout;
    slot_layout_init(&layout, &reduction, spec->input.dtype);
    memcpy(state->field_words, layout.field_words, sizeof state->field_words);
    state->part_words[PART_ACCUMULATORS] = layout.words;
    state->part_words[PART_HISTOGRAM] = spec->bin_count * histogram_counter_words(spec);
    state->part_words[PART_QUANTILES] = table.row_words;
    struct top top;
    top_choose(&top, spec);
    state->part_words[PART_TOP] = top_row_words(&top);

    int64_t each = 0;
    for (enum state_part part = 0; part < PART_COUNT; part++)
        each += state->part_words[part] * WORD_BYTES;
    return state->outputs <= INT64_MAX / 2 / each ||
           error_set(error, STATUS_LIMIT,
                     "a state of %" PRId64 " outputs at %" PRId64
                     " bytes each is too large for any memory",
                     state->outputs, each);
}

static void action_begin(struct pipeline *pipeline, const struct state *state,
                         enum state_action action)
{
    pipeline->state = state->words;
    pipeline->action = action;
    accumulators_choose(&pipeline->accumulators.reduction, &state->spec);
    if (action == STATE_ADD || action == STATE_MERGE)
        pipeline_add_output(pipeline, state->words, 0, state_bytes(state));
}

static void stages_add(struct pipeline *pipeline, const struct state *state)
{
    pipeline_take_spec(pipeline, &state->spec);
    accumulators_add(pipeline);
    histogram_add(pipeline, &state->spec, state_first_word(state, PART_HISTOGRAM));
    quantiles_add(pipeline, &state->spec, state_first_word(state, PART_QUANTILES));
    top_add(pipeline, &state->spec, state_first_word(state, PART_TOP));
}

// A reduction of no elements into so many outputs.
static void nothing_plan(struct pipeline *pipeline, const struct state *state, int64_t outputs)
{
    struct view nothing = {.dtype = state->spec.input.dtype, .rank = 2, .shape = {outputs, 0}};
    plan_build(&pipeline->plan, &nothing, 1 << 1, false);
    if (!pipeline->operands[ROLE_INPUT].storage)
        pipeline_set_operand(pipeline, ROLE_INPUT, state->words, &nothing);
}

void state_list_code(struct code_list *list, const struct state *state)
{
    struct reduction reduction;
    accumulators_choose(&reduction, &state->spec);
    *list = (struct code_list){0};
    accumulators_list_code(list, &reduction, state->spec.input.dtype);
}

void state_plan_open(struct pipeline *pipeline, const struct state *state)
{
    action_begin(pipeline, state, STATE_OPEN);
    nothing_plan(pipeline, state, state->outputs);
    pipeline_take_spec(pipeline, &state->spec);
    accumulators_add(pipeline);
}

void state_plan_finish(struct pipeline *pipeline, const struct state *state)
{
    action_begin(pipeline, state, STATE_FINISH);
    nothing_plan(pipeline, state, state->outputs);
    stages_add(pipeline, state);
    pipeline->table_bytes = pipeline_streams(pipeline) ? 0 : state_bytes(state);
}

// ---- Batches ------------------------------------------------------------------------------------

// `name` is that of the frame.
static bool batch_check(const struct view *batch, const int64_t *origin, const struct frame *frame,
                        const char *name, struct error *error)
{
    const struct view *whole = &frame->view;
    if (batch->dtype != whole->dtype)
        return error_set(error, STATUS_INVALID, "the batch's dtype is %s, but the state's is %s",
                         dtype_name(batch->dtype), dtype_name(whole->dtype));
    if (batch->rank != whole->rank)
        return error_set(error, STATUS_INVALID, "the batch has rank %d, but %s has rank %d",
                         batch->rank, name, whole->rank);

    for (int axis = 0; axis < whole->rank; axis++) {
        // Axis 0 may have any extent with which indices still fit in 63 bits.
        int64_t extent =
            axis == 0 ? lesser(frame->rows, INT64_MAX / whole->strides[0]) : whole->shape[axis];
        if (origin[axis] < 0 || origin[axis] > extent - batch->shape[axis])
            return error_set(error, STATUS_INVALID,
                             "the batch lies outside %s: it has %" PRId64 " places from %" PRId64
                             " on axis %d, whose extent is %s%" PRId64,
                             name, batch->shape[axis], origin[axis], axis,
                             axis == 0 && frame->rows == INT64_MAX ? "at most " : "", extent);
    }
    return true;
}

// For a batch that lies within its frame.
static bool frame_check(const struct frame *frame, const struct state *state,
                        const struct view *batch, const int64_t *origin, struct error *error)
{
    const int size = dtype_size(batch->dtype);
    int64_t end = 0; // just past the batch's last element, in the frame
    if (view_elements(batch) > 0) {
        for (int axis = 0; axis < batch->rank; axis++)
            end += (origin[axis] + batch->shape[axis] - 1) * (frame->view.strides[axis] / size);
        end++;
    }
    int64_t extent = state->open_ended ? INT64_MAX / size : state->spec.input.shape[0];
    return (frame->start >= 0 && frame->start <= extent - end) ||
           error_set(error, STATUS_INVALID,
                     "the batch lies outside the state's tensor: it reaches %" PRId64
                     " places from %" PRId64 ", and the extent is %s%" PRId64,
                     end, frame->start, state->open_ended ? "at most " : "", extent);
}

bool state_plan_add(struct pipeline *pipeline, const struct state *state, const int64_t *origin,
                    const struct frame *frame)
{
    const struct spec *spec = &state->spec;
    const struct view *batch = &pipeline->operands[ROLE_INPUT].view;
    struct error *error = pipeline->error;
    struct frame whole = {spec->input, state->open_ended ? INT64_MAX : spec->input.shape[0], 0};
    if (frame && (spec->input.rank != 1 || spec->axes != 1))
        return error_set(error, STATUS_INVALID,
                         "a frame is only for a state of one axis, which is reduced");
    if (frame ? !batch_check(batch, origin, frame, "its frame", error) ||
                    !frame_check(frame, state, batch, origin, error)
              : !batch_check(batch, origin, &whole, "the state's tensor", error))
        return false;

    action_begin(pipeline, state, STATE_ADD);
    if (view_elements(batch) == 0) {
        nothing_plan(pipeline, state, 0);
    } else {
        pipeline_plan_block(pipeline, frame ? view_all_axes(batch) : spec->axes, origin,
                            frame ? frame->view.shape : spec->input.shape);
        struct plan block = pipeline->plan;
        plan_trim(&pipeline->plan, &block);
        if (frame && pipeline->accumulators.reduction.indexed)
            pipeline->plan.first_index += frame->start;
    }
    stages_add(pipeline, state);
    return true;
}

// ---- Runs of words, on their way out and in -----------------------------------------------------

// Finds where a run of a part's words begins in the storage.
static bool run_locate(int64_t *word, const struct state *state, int part, int64_t first,
                       int64_t count, struct error *error)
{
    if (part < 0 || part >= PART_COUNT)
        return error_set(error, STATUS_INVALID, "%d is not a part of a state", part);
    int64_t words = state->outputs * state->part_words[part];
    if (first < 0 || count < 0 || first > words - count)
        return error_set(error, STATUS_INVALID,
                         "%" PRId64 " words from %" PRId64
                         " lie outside the state's part %d, which has %" PRId64,
                         count, first, part, words);
    *word = state_first_word(state, (enum state_part)part) + first;
    return true;
}

bool state_plan_save(struct pipeline *pipeline, const struct state *state, int part, int64_t first,
                     int64_t count)
{
    int64_t word;
    struct view run;
    if (!run_locate(&word, state, part, first, count, pipeline->error) ||
        !view_init(&run, DTYPE_I64, 1, &count, pipeline->error))
        return false;
    run.offset = word * WORD_BYTES;
    pipeline_set_operand(pipeline, ROLE_INPUT, state->words, &run);
    pipeline->state = state->words;
    pipeline->action = STATE_SAVE;
    return true;
}

// The plan has a slice for each of the things that merge: a slot, a row of top-k, or a counter.
static bool merge_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    struct word_arguments words = pipeline->merge;
    words.to =
        ref_add(state_ref(pipeline, chunk->first_output * plan_length(chunk)), words.to.offset);
    words.from = (struct ref){staging_memory(pipeline, ROLE_INPUT).data, chunk->offset};
    words.count = plan_outputs(chunk);
    const enum launch_kind kind = words.top         ? LAUNCH_TOP_MERGE
                                  : words.reduction ? LAUNCH_MERGE
                                                    : LAUNCH_ADD;
    return pipeline_launch(pipeline, &(struct launch){.kind = kind, .words = words});
}

// Returns the words of each thing that merges.
static int64_t merge_choose(struct pipeline *pipeline, const struct state *state, int part)
{
    const struct spec *spec = &state->spec;
    struct word_arguments *merge = &pipeline->merge;
    if (part == PART_TOP) {
        top_choose(&pipeline->top.wanted, spec);
        merge->top = &pipeline->top.wanted;
    } else if (part == PART_ACCUMULATORS) {
        merge->reduction = &pipeline->accumulators.reduction;
    } else if (part == PART_HISTOGRAM && spec->flags & SPEC_WEIGHTED) {
        histogram_choose_sum(&pipeline->accumulators.reduction);
        merge->reduction = &pipeline->accumulators.reduction;
        merge->dtype = DTYPE_F64;
        return histogram_counter_words(spec);
    }
    return merge->top || merge->reduction ? state->part_words[part] : 1;
}

bool state_plan_merge(struct pipeline *pipeline, const struct state *state, int part, int64_t first,
                      int64_t index_shift)
{
    static const struct stage stage = {.chunk = merge_chunk};
    const struct view *saved = &pipeline->operands[ROLE_INPUT].view;
    int64_t count = saved->shape[0], word;
    if (index_shift < 0)
        return error_set(pipeline->error, STATUS_INVALID,
                         "the index shift must be 0 or more, not %" PRId64, index_shift);
    if (!run_locate(&word, state, part, first, count, pipeline->error))
        return false;

    action_begin(pipeline, state, STATE_MERGE);
    pipeline->merge = (struct word_arguments){.to.offset = word * WORD_BYTES,
                                              .dtype = state->spec.input.dtype,
                                              .index_shift = index_shift};
    const int64_t each = count > 0 ? merge_choose(pipeline, state, part) : 1;
    if (first % each != 0 || count % each != 0)
        return error_set(pipeline->error, STATUS_INVALID,
                         "%s are merged in whole outputs, of %" PRId64 " words each",
                         part == PART_ACCUMULATORS ? "accumulators" : "this part's words", each);
    struct view slices = {.dtype = DTYPE_I64,
                          .rank = 2,
                          .offset = saved->offset,
                          .shape = {count / each, each},
                          .strides = {each * WORD_BYTES, WORD_BYTES}};
    plan_build(&pipeline->plan, &slices, 1 << 1, false);
    pipeline->whole_slices = true;
    pipeline_add_stage(pipeline, &stage);
    return true;
}
