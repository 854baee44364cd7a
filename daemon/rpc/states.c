// OpenState, Feed, Finish, Save and Merge. A running state's words are a buffer on its device.
#include "daemon/rpc/kinds.h"
#include "kernels/plan/arithmetic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)PART_HISTOGRAM == AXFOLD__STATE_PART__STATE_PART_HISTOGRAM &&
                   (int)PART_QUANTILES == AXFOLD__STATE_PART__STATE_PART_QUANTILES &&
                   (int)PART_TOP == AXFOLD__STATE_PART__STATE_PART_TOP,
               "parts have the protocol's numbers");

enum {
    EXTENT_UNKNOWN = -1
};

// A view in C order, with `first` in the place of its first extent.
static bool shape_read(struct view *view, long long dtype, const int64_t *extents, size_t rank,
                       int64_t first, struct error *error)
{
    int64_t shape[VIEW_MAX_RANK] = {first};
    for (size_t axis = 1; axis < rank && axis < VIEW_MAX_RANK; axis++)
        shape[axis] = extents[axis];
    return view_init(view, dtype, (int64_t)rank, shape, error);
}

// ---- OpenState ----------------------------------------------------------------------------------

struct open_job {
    struct job job;
    struct state *state; // until its handle takes it
    int64_t part_words[PART_COUNT];
    uint32_t field_words[OP_END];
};

static bool open_read(struct job *job, const struct request *request)
{
    const Axfold__OpenState *message = request->message->open_state;
    struct open_job *open = (struct open_job *)job;
    struct state *state = open->state = calloc(1, sizeof *state);
    if (!state)
        return host_memory_refuse(&job->error);
    int64_t rows = message->n_shape > 0 ? message->shape[0] : 0;
    state->open_ended = rows == EXTENT_UNKNOWN;
    if (!shape_read(&state->spec.input, message->dtype, message->shape, message->n_shape,
                    state->open_ended ? 1 : rows, &job->error) ||
        !spec_read(&state->spec, job, message->question))
        return false;
    for (size_t i = 0; i < message->question->n_operations; i++)
        if (message->question->operations[i]->destination)
            return error_set(&job->error, STATUS_INVALID,
                             "a state's destinations are named when it is finished");

    if (!state_measure(state, &job->error) ||
        !device_name_parse(&job->wanted, message->question->device, &job->error))
        return false;
    if (job->wanted.backend == BACKEND_AUTO)
        job->wanted.backend = BACKEND_cpu;
    memcpy(open->part_words, state->part_words, sizeof open->part_words);
    for (enum op tag = 0; tag < OP_END; tag++)
        open->field_words[tag] = state->field_words[tag];
    return true;
}

static bool open_place(struct job *job)
{
    const struct state *state = ((struct open_job *)job)->state;
    if (!allocation_place(job, (uint64_t)state_bytes(state)))
        return false;
    if (!job->device->class->has_code)
        return true;
    struct code_list code;
    state_list_code(&code, state);
    return gpus_build(job->session->service, job->device, &code);
}

static void open_start(struct job *job)
{
    struct state *state = ((struct open_job *)job)->state;
    allocation_start(job, (uint64_t)state_bytes(state), false);
    if (!job->buffer)
        return;
    state->words = &job->buffer->storage;
    state_plan_open(&job->work->pipeline, state);
    pipeline_compile(&job->work->pipeline, job->device);
}

static void open_finish(struct job *job)
{
    struct open_job *open = (struct open_job *)job;
    struct grant grant = grant_whole(job->buffer);
    grant.state = open->state;
    if (session_grant(job, &grant))
        open->state = NULL;
}

static void open_destroy(struct job *job)
{
    free(((struct open_job *)job)->state);
}

static size_t open_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    reply.n_part_words = PART_COUNT;
    reply.part_words = ((struct open_job *)job)->part_words;
    reply.n_field_words = OP_END;
    reply.field_words = ((struct open_job *)job)->field_words;
    return axfold__reply__pack(&reply, bytes);
}

const struct request_kind open_state_request = {.class = {.action = "state_open",
                                                          .size = sizeof(struct open_job),
                                                          .venue = JOB_PIPELINE,
                                                          .place = open_place,
                                                          .start = open_start,
                                                          .execute = allocation_execute,
                                                          .finish = open_finish,
                                                          .destroy = open_destroy},
                                                .read = open_read,
                                                .pack = open_pack};

// ---- Work on an open state ----------------------------------------------------------------------

// Makes its words the job's buffer. Returns NULL for a failure.
static const struct state *state_find(struct job *job, uint64_t handle)
{
    struct grant grant;
    if (!handles_find(&grant, &job->session->handles, handle, &job->error))
        return NULL;
    if (grant.state)
        job->buffer = buffer_hold(grant.buffer);
    else
        error_format(&job->error, STATUS_INVALID,
                     "the handle %" PRIu64 " is a buffer's, not a state's", handle);
    return grant.state;
}

static bool frame_read(struct frame *frame, struct job *job, const struct state *state,
                       const Axfold__Frame *message)
{
    frame->rows = message->n_shape > 0 ? message->shape[0] : 0;
    frame->start = message->start;
    return fields_check(job, &message->base) &&
           shape_read(&frame->view, state->spec.input.dtype, message->shape, message->n_shape,
                      lesser(frame->rows, 1), &job->error);
}

static bool feed_read(struct job *job, const struct request *request)
{
    static const int64_t zeros[VIEW_MAX_RANK];
    const Axfold__Feed *feed = request->message->feed;
    struct pipeline *pipeline = &job->work->pipeline;
    const struct state *state = state_find(job, feed->state);
    struct frame frame;
    if (!state || !input_read(job, request->packet, feed->batch) ||
        (feed->frame && !frame_read(&frame, job, state, feed->frame)))
        return false;
    int rank = pipeline->operands[ROLE_INPUT].view.rank;
    if (feed->n_origin != 0 && feed->n_origin != (size_t)rank)
        return error_set(&job->error, STATUS_INVALID,
                         "a batch of rank %d has an origin of %zu coordinates", rank,
                         feed->n_origin);
    Axfold__Tensor *const operands[ROLE_COUNT] = {
        [ROLE_MASK] = feed->mask, [ROLE_OTHER] = feed->other, [ROLE_LABELS] = feed->labels};
    const uint32_t axes =
        feed->frame ? view_all_axes(&pipeline->operands[ROLE_INPUT].view) : state->spec.axes;
    return operands_read(job, request->packet, &state->spec, axes, operands) &&
           state_plan_add(pipeline, state, feed->n_origin ? feed->origin : zeros,
                          feed->frame ? &frame : NULL);
}

static bool operations_check_same(struct job *job, const struct spec *spec,
                                  const Axfold__Finish *finish)
{
    bool same = finish->n_operations == spec->op_count;
    for (size_t i = 0; i < finish->n_operations && same; i++) {
        const Axfold__Operation *operation = finish->operations[i];
        if (!fields_check(job, &operation->base))
            return false;
        same = operation->op == spec->ops[i] && operation->parameter == spec->parameters[i];
    }
    return same || error_set(&job->error, STATUS_INVALID,
                             "the operations are not the state's own, in their order");
}

static bool finish_read(struct job *job, const struct request *request)
{
    const Axfold__Finish *finish = request->message->finish;
    struct reduce_job *reduce = (struct reduce_job *)job;
    const struct state *state = state_find(job, finish->state);
    if (!state || (finish->n_operations && !operations_check_same(job, &state->spec, finish)))
        return false;
    reduce->spec = state->spec;
    if (!results_read(reduce, finish->n_operations ? finish->operations : NULL))
        return false;
    state_plan_finish(&job->work->pipeline, state);
    return true;
}

static bool view_holds_words(const struct view *view)
{
    return view->dtype == DTYPE_I64 && view_is_contiguous(view) && !view->swapped &&
           view->offset % WORD_BYTES == 0;
}

static bool version_check(struct job *job, Axfold__StatePart part, uint32_t version)
{
    return part != AXFOLD__STATE_PART__STATE_PART_ACCUMULATORS || version == STATE_VERSION ||
           error_set(&job->error, STATUS_UNSUPPORTED,
                     "this daemon's states have version %d, and the client's have version %" PRIu32
                     "; upgrade the older",
                     STATE_VERSION, version ? version : 1);
}

static bool save_read(struct job *job, const struct request *request)
{
    const Axfold__Save *save = request->message->save;
    struct copy_job *copy = (struct copy_job *)job;
    struct pipeline *pipeline = &job->work->pipeline;
    const struct state *state = state_find(job, save->state);
    if (!state || !version_check(job, save->part, save->version) ||
        !state_plan_save(pipeline, state, (int)save->part, save->first_word, save->word_count))
        return false;
    if (!save->destination)
        return copy_to_reply(copy);
    struct view given;
    if (!output_read(&given, job, save->destination))
        return false;
    if (!view_holds_words(&given) || view_elements(&given) != save->word_count)
        return error_set(&job->error, STATUS_INVALID,
                         "the destination must be %" PRId64
                         " i64, contiguous in C order, aligned and little-endian",
                         save->word_count);
    copy->has_result = true;
    copy->destination = pipeline->operands[ROLE_INPUT].view;
    copy->destination.offset = given.offset;
    pipeline_plan_copy(pipeline, &copy->destination);
    return true;
}

static bool merge_read(struct job *job, const struct request *request)
{
    const Axfold__Merge *merge = request->message->merge;
    struct pipeline *pipeline = &job->work->pipeline;
    const struct view *saved = &pipeline->operands[ROLE_INPUT].view;
    const struct state *state = state_find(job, merge->state);
    if (!state || !version_check(job, merge->part, merge->version) ||
        !input_read(job, request->packet, merge->words))
        return false;
    if (saved->rank != 1 || !view_holds_words(saved))
        return error_set(&job->error, STATUS_INVALID,
                         "saved words must be i64 of one axis, packed, aligned and little-endian");
    return state_plan_merge(pipeline, state, (int)merge->part, merge->first_word,
                            merge->index_shift);
}

#define STATE_CLASS(name, type)                                                         \
    {                                                                                   \
        .action = (name), .size = sizeof(type), .venue = JOB_PIPELINE, .is_work = true, \
        .place = pipeline_place                                                         \
    }

const struct request_kind feed_request = {.class = STATE_CLASS("state_add", struct job),
                                          .read = feed_read};
const struct request_kind merge_request = {.class = STATE_CLASS("state_merge", struct job),
                                           .read = merge_read};
const struct request_kind finish_request = {.class = STATE_CLASS("state_finish", struct reduce_job),
                                            .read = finish_read,
                                            .pack = results_pack};
const struct request_kind save_request = {
    .class = STATE_CLASS("state_save", struct copy_job), .read = save_read, .pack = copy_pack};
