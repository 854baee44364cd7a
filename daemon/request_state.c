// OpenState, Feed and Finish. A running state's words are a buffer on its device; what they stand
// for is kept with its handle, and copied into each job.
#include "daemon/request_parts.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STATE_MAX_BYTES = 256 << 20, // a client with more outputs than fit can tile them, or seek
    EXTENT_UNKNOWN = -1,
};

struct state {
    struct question question; // about the whole, in which an unknown extent counts as 1
    bool open_ended;          // the extent of axis 0 is unknown

    int64_t outputs;
    size_t op_count;
    enum op ops[OP_END]; // in the order asked for
};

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
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "the extent of axis 0 may be unknown only if that axis is reduced");

    for (size_t i = 0; i < open->question->n_operations; i++) {
        if (open->question->operations[i]->destination)
            return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                             "a state's destinations are named when it is finished");
        state->ops[state->op_count++] = (enum op)open->question->operations[i]->op;
    }
    state->outputs = 1;
    for (int axis = 0; axis < state->question.input.rank; axis++)
        if (!(state->question.axes >> axis & 1))
            state->outputs *= state->question.input.shape[axis];
    return true;
}

bool request_read_open_state(struct job *job, const Axfold__OpenState *open)
{
    job->kind = JOB_STATE_OPEN;
    struct state *state = job->state = calloc(1, sizeof *state);
    if (!state)
        return error_set(&job->error, STATUS_NO_MEMORY, "the daemon is out of host memory");
    if (!request_check_fields(job, &open->base) || !state_read(state, job, open))
        return false;

    reduction_init(&job->reduction, &state->question.options);
    size_t each = job->reduction.state_bytes;
    if ((uint64_t)state->outputs > STATE_MAX_BYTES / each)
        return error_set(&job->error, STATUS_QUOTA,
                         "a state of %" PRId64 " outputs at %zu bytes each passes the limit of "
                         "%d MiB",
                         state->outputs, each, STATE_MAX_BYTES >> 20);
    job->size = (uint64_t)state->outputs * each;
    job_plan_states(job, state->question.input.dtype, state->outputs);
    return request_place(job, open->question->device);
}

static bool state_find(struct grant *grant, struct job *job, uint64_t handle)
{
    if (!handles_find(grant, &job->connection->handles, handle, &job->error))
        return false;
    if (!grant->state)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "the handle %" PRIu64 " is a buffer's, not a state's", handle);
    reduction_init(&job->reduction, &grant->state->question.options);
    return true;
}

static bool batch_check(const struct state *state, const struct view *batch, const int64_t *origin,
                        struct error *error)
{
    const struct view *whole = &state->question.input;
    if (batch->dtype != whole->dtype)
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the batch's dtype is %s, but the state's is %s", dtype_name(batch->dtype),
                         dtype_name(whole->dtype));
    if (batch->rank != whole->rank)
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "the batch has rank %d, but the state's tensor has rank %d", batch->rank,
                         whole->rank);

    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t extent = whole->shape[axis];
        // An unknown extent may be any with which indices still fit in 63 bits.
        if (axis == 0 && state->open_ended)
            extent = INT64_MAX / whole->strides[0];
        if (origin[axis] < 0 || origin[axis] > extent - batch->shape[axis])
            return error_set(error, STATUS_INVALID_ARGUMENT,
                             "the batch lies outside the state's tensor: it has %" PRId64
                             " places from %" PRId64 " on axis %d, whose extent is %s%" PRId64,
                             batch->shape[axis], origin[axis], axis,
                             axis == 0 && state->open_ended ? "at most " : "", extent);
    }
    return true;
}

bool request_read_feed(struct job *job, struct packet *packet, const Axfold__Feed *feed)
{
    static const int64_t zeros[VIEW_MAX_RANK];
    struct grant words;
    struct view batch;
    job->kind = JOB_STATE_ADD;
    if (!request_check_fields(job, &feed->base) || !state_find(&words, job, feed->state) ||
        !request_read_input(&batch, job, packet, feed->batch))
        return false;
    if (feed->n_origin != 0 && feed->n_origin != (size_t)batch.rank)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "a batch of rank %d has an origin of %zu coordinates", batch.rank,
                         feed->n_origin);
    const int64_t *origin = feed->n_origin != 0 ? feed->origin : zeros;
    struct state *state = words.state;
    if (!batch_check(state, &batch, origin, &job->error))
        return false;

    job_add_output(job, buffer_hold(words.buffer), 0, words.bytes);
    job_plan_batch(job, &batch, origin, state->question.input.shape, state->question.axes);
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
        same = operation->op == state->ops[i] &&
               operation->parameter ==
                   (op_takes_parameter(state->ops[i]) ? state->question.options.limit.real : 0);
    }
    return same || error_set(&job->error, STATUS_INVALID_ARGUMENT,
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
