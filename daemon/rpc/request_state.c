// OpenState, Feed and Finish. A running state's words are a buffer on its device.
#include "daemon/rpc/state.h"
#include "kernels/plan/arithmetic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXTENT_UNKNOWN = -1
};

int64_t state_first_word(const struct state *state, enum state_part part)
{
    int64_t words = 0;
    for (enum state_part earlier = 0; earlier < part; earlier++)
        words += state->part_words[earlier];
    return state->outputs * words;
}

// Once the job has the state's question.
static void agenda_locate_parts(struct agenda *agenda, const struct state *state)
{
    for (enum state_part part = 0; part < PART_COUNT && agenda; part++)
        agenda->first_words[part] = state_first_word(state, part);
}

static bool whole_read(struct state *state, const Axfold__OpenState *open, struct error *error)
{
    int64_t shape[VIEW_MAX_RANK] = {0};
    for (size_t axis = 0; axis < open->n_shape && axis < VIEW_MAX_RANK; axis++)
        shape[axis] = open->shape[axis];
    state->open_ended = shape[0] == EXTENT_UNKNOWN;
    if (state->open_ended)
        shape[0] = 1;
    return view_init(&state->question.input, open->dtype, (int64_t)open->n_shape, shape, error);
}

static bool state_read(struct state *state, struct job *job, const Axfold__OpenState *open)
{
    if (!whole_read(state, open, &job->error) ||
        !request_read_question(&state->question, job, open->question))
        return false;
    if (state->open_ended && !(state->question.axes & 1))
        return error_set(&job->error, STATUS_INVALID,
                         "the extent of axis 0 may be unknown only if that axis is reduced");

    for (size_t i = 0; i < open->question->n_operations; i++) {
        if (open->question->operations[i]->destination)
            return error_set(&job->error, STATUS_INVALID,
                             "a state's destinations are named when it is finished");
        state->parameters[state->op_count] = open->question->operations[i]->parameter;
        state->ops[state->op_count++] = (enum op)open->question->operations[i]->op;
    }
    state->outputs = 1;
    for (int axis = 0; axis < state->question.input.rank; axis++)
        if (!(state->question.axes >> axis & 1))
            state->outputs *= state->question.input.shape[axis];
    return true;
}

static bool parts_measure(struct state *state, const struct reduction *reduction,
                          struct error *error)
{
    const struct counting *counting = &state->question.counting;
    enum dtype dtype = state->question.input.dtype;
    struct binning table = {0};
    if (counting->quantiles.count > 0)
        binning_of_state(&table, dtype, counting->quantiles.magnitudes);
    if (table.kind == BINNING_ROUNDED && !counting->approximate)
        return error_set(error, STATUS_INVALID,
                         "a state keeps exact quantiles only of 8- and 16-bit dtypes: for %s, ask "
                         "for approximate ones (--approx), or reduce the whole in one request",
                         dtype_name(dtype));
    state->part_words[PART_ACCUMULATORS] = (int64_t)reduction->state_bytes / WORD_BYTES;
    state->part_words[PART_HISTOGRAM] = counting->histogram.row_words;
    state->part_words[PART_QUANTILES] = table.row_words;

    int64_t each = 0;
    for (enum state_part part = 0; part < PART_COUNT; part++)
        each += state->part_words[part] * WORD_BYTES;
    return state->outputs <= STATE_MAX_BYTES / each ||
           error_set(error, STATUS_LIMIT,
                     "a state of %" PRId64 " outputs at %" PRId64
                     " bytes each passes the limit of %d MiB",
                     state->outputs, each, STATE_MAX_BYTES >> 20);
}

bool request_read_open_state(struct job *job, const Axfold__OpenState *open)
{
    job->kind = JOB_STATE_OPEN;
    struct state *state = job->state = calloc(1, sizeof *state);
    if (!state)
        return host_memory_refuse(&job->error);
    if (!request_check_fields(job, &open->base) || !state_read(state, job, open) ||
        !request_adopt_question(job, &state->question) ||
        !parts_measure(state, &job->reduction, &job->error))
        return false;

    agenda_locate_parts(job->agenda, state);
    memcpy(job->part_words, state->part_words, sizeof job->part_words);
    job->size = (uint64_t)state_first_word(state, PART_COUNT) * WORD_BYTES;
    job_plan_states(job, state->question.input.dtype, state->outputs);
    return request_place(job, open->question->device);
}

bool state_find(struct grant *grant, struct job *job, uint64_t handle)
{
    if (!handles_find(grant, &job->connection->handles, handle, &job->error))
        return false;
    if (!grant->state)
        return error_set(&job->error, STATUS_INVALID,
                         "the handle %" PRIu64 " is a buffer's, not a state's", handle);
    if (job_copies(job))
        return true;
    if (!request_adopt_question(job, &grant->state->question))
        return false;
    agenda_locate_parts(job->agenda, grant->state);
    return true;
}

// What a batch's origin counts in: the state's whole, or a frame that is a run of it.
struct frame {
    const char *name;
    struct view view; // in C order
    int64_t rows;     // the extent of axis 0, which may be more than the view says
    bool open_ended;
    int64_t start;
    uint32_t reduced_axes;
};

static bool frame_read(struct frame *frame, struct job *job, const struct state *state,
                       const Axfold__Frame *message)
{
    const struct view *whole = &state->question.input;
    *frame = (struct frame){.name = "the state's tensor",
                            .view = *whole,
                            .rows = state->open_ended ? INT64_MAX : whole->shape[0],
                            .open_ended = state->open_ended,
                            .reduced_axes = state->question.axes};
    if (!message)
        return true;
    if (!request_check_fields(job, &message->base))
        return false;
    if (whole->rank != 1 || state->question.axes != 1)
        return error_set(&job->error, STATUS_INVALID,
                         "a frame is only for a state of one axis, which is reduced");
    int64_t shape[VIEW_MAX_RANK] = {0};
    for (size_t axis = 0; axis < message->n_shape && axis < VIEW_MAX_RANK; axis++)
        shape[axis] = message->shape[axis];
    *frame = (struct frame){.name = "its frame", .rows = shape[0], .start = message->start};
    shape[0] = lesser(shape[0], 1);
    if (!view_init(&frame->view, whole->dtype, (int64_t)message->n_shape, shape, &job->error))
        return false;
    frame->reduced_axes = view_all_axes(&frame->view);
    return true;
}

static bool batch_check(const struct frame *frame, const struct view *batch, const int64_t *origin,
                        struct error *error)
{
    const struct view *whole = &frame->view;
    if (batch->dtype != whole->dtype)
        return error_set(error, STATUS_INVALID, "the batch's dtype is %s, but the state's is %s",
                         dtype_name(batch->dtype), dtype_name(whole->dtype));
    if (batch->rank != whole->rank)
        return error_set(error, STATUS_INVALID, "the batch has rank %d, but %s has rank %d",
                         batch->rank, frame->name, whole->rank);

    for (int axis = 0; axis < whole->rank; axis++) {
        // Axis 0 may have any extent with which indices still fit in 63 bits.
        int64_t extent =
            axis == 0 ? lesser(frame->rows, INT64_MAX / whole->strides[0]) : whole->shape[axis];
        if (origin[axis] < 0 || origin[axis] > extent - batch->shape[axis])
            return error_set(error, STATUS_INVALID,
                             "the batch lies outside %s: it has %" PRId64 " places from %" PRId64
                             " on axis %d, whose extent is %s%" PRId64,
                             frame->name, batch->shape[axis], origin[axis], axis,
                             axis == 0 && frame->open_ended ? "at most " : "", extent);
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
    int64_t extent = state->open_ended ? INT64_MAX / size : state->question.input.shape[0];
    return (frame->start >= 0 && frame->start <= extent - end) ||
           error_set(error, STATUS_INVALID,
                     "the batch lies outside the state's tensor: it reaches %" PRId64
                     " places from %" PRId64 ", and the extent is %s%" PRId64,
                     end, frame->start, state->open_ended ? "at most " : "", extent);
}

bool request_read_feed(struct job *job, struct packet *packet, const Axfold__Feed *feed)
{
    static const int64_t zeros[VIEW_MAX_RANK];
    struct grant words;
    struct view batch;
    struct frame frame;
    struct companions companions;
    job->kind = JOB_STATE_ADD;
    if (!request_check_fields(job, &feed->base) || !state_find(&words, job, feed->state) ||
        !request_read_input(&batch, job, packet, feed->batch) ||
        !frame_read(&frame, job, words.state, feed->frame))
        return false;
    if (feed->n_origin != 0 && feed->n_origin != (size_t)batch.rank)
        return error_set(&job->error, STATUS_INVALID,
                         "a batch of rank %d has an origin of %zu coordinates", batch.rank,
                         feed->n_origin);
    const int64_t *origin = feed->n_origin != 0 ? feed->origin : zeros;
    if (!batch_check(&frame, &batch, origin, &job->error) ||
        (feed->frame && !frame_check(&frame, words.state, &batch, origin, &job->error)) ||
        !request_read_companions(&companions, job, packet, &batch, feed->mask, feed->other))
        return false;

    job_add_output(job, buffer_hold(words.buffer), 0, words.bytes);
    job_plan_batch(job, &batch, companions.views, origin, frame.view.shape, frame.reduced_axes);
    if (job->reduction.indexed)
        job->plan.first_index += frame.start;
    return request_place(job, "");
}

static bool operations_check_same(struct job *job, const struct state *state,
                                  const Axfold__Finish *finish)
{
    bool same = finish->n_operations == state->op_count;
    for (size_t i = 0; i < finish->n_operations && same; i++) {
        const Axfold__Operation *operation = finish->operations[i];
        if (!request_check_fields(job, &operation->base))
            return false;
        same = operation->op == state->ops[i] && operation->parameter == state->parameters[i];
    }
    return same || error_set(&job->error, STATUS_INVALID,
                             "the operations are not the state's own, in their order");
}

bool request_read_finish(struct job *job, const Axfold__Finish *finish)
{
    struct grant words;
    job->kind = JOB_STATE_FINISH;
    if (!request_check_fields(job, &finish->base) || !state_find(&words, job, finish->state))
        return false;
    const struct state *state = words.state;
    if (finish->n_operations != 0 && !operations_check_same(job, state, finish))
        return false;

    job->input = buffer_hold(words.buffer);
    struct reply_room room = {0};
    for (size_t i = 0; i < state->op_count; i++) {
        enum op op = state->ops[i];
        if (!request_read_result(job, &room, &state->question, op,
                                 finish->n_operations ? finish->operations[i]->destination : NULL))
            return false;
    }
    job_plan_states(job, state->question.input.dtype, state->outputs);
    return request_add_room(job, &room) && request_place(job, "");
}
