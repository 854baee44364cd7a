// A state on a GPU belongs to no stream, since its batches may come on any, and those may be gone
// by the next call. An event marks the end of the last work on it, for the next to wait for.
#include "client/embedded/state.h"

#include "client/embedded/backlog.h"
#include "client/embedded/driver.h"
#include "client/embedded/run.h"
#include "kernels/plan/arithmetic.h"

#include <stdlib.h>

struct held_batches {
    struct backlog backlog;
    int64_t start;                             // the place of its first element
    struct buffer *buffers[BACKLOG_MAX_COUNT]; // a reference to each
};

// It lies in its buffer's storage.
struct own_state {
    struct state state;
    struct storage words;
    void *event;               // NULL on the CPU
    struct held_batches *held; // NULL until a batch is held back
};

static struct own_state *state_of(struct buffer *buffer)
{
    return (struct own_state *)buffer->storage;
}

static bool state_end(struct run *run, struct buffer *buffer, bool succeeded)
{
    void *event = state_of(buffer)->event;
    return run_end(run, (!event || DRIVER_CALL(&run->error, cuEventRecord, event, run->stream)) &&
                            succeeded);
}

// On the stream of `beside`, if that is not NULL and the state is on its GPU.
static bool state_begin(struct run *run, struct buffer *buffer, const struct buffer *beside)
{
    struct own_state *own = state_of(buffer);
    struct own_gpu place = buffer->gpu;
    if (beside && beside->gpu.ordinal == place.ordinal)
        place.stream = beside->gpu.stream;
    if (!run_begin(run, buffer->client, place.ordinal >= 0 ? &place : NULL))
        return false;
    own->words.device = run->device;
    return !own->event || DRIVER_CALL(&run->error, cuStreamWaitEvent, run->stream, own->event, 0) ||
           run_end(run, false);
}

static void batches_drop(struct held_batches *held)
{
    for (int i = 0; i < held->backlog.count; i++)
        buffer_unreference(held->buffers[i]);
    backlog_clear(&held->backlog);
}

static bool backlog_launch(struct buffer *buffer)
{
    struct own_state *own = state_of(buffer);
    struct held_batches *held = own->held;
    if (!held || held->backlog.count == 0)
        return true;
    struct run run;
    bool launched = state_begin(&run, buffer, held->buffers[0]) &&
                    state_end(&run, buffer,
                              segments_add(run.device, &own->state, held->backlog.segments,
                                           held->backlog.count, held->start, &run.error));
    own->words.spoiled |= !launched;
    batches_drop(held);
    return launched;
}

static void state_dispose(struct buffer *buffer)
{
    struct own_state *own = state_of(buffer);
    if (own->held)
        batches_drop(own->held);
    free(own->held);
    // It fails only where the context is gone, and the memory with it.
    struct error kept = buffer->client->error;
    struct run run;
    if (state_begin(&run, buffer, NULL)) {
        if (own->words.data)
            run.device->class->release(run.device, own->words.data, own->words.bytes,
                                       ALLOCATION_PLAIN);
        if (own->event)
            driver.cuEventDestroy_v2(own->event);
        run_end(&run, true);
    }
    buffer->client->error = kept;
}

static bool words_open(struct run *run, struct own_state *own)
{
    if ((run->guest && !event_create(&own->event, &run->error)) ||
        !run->device->class->allocate(&own->words.data, run->device, own->words.bytes,
                                      ALLOCATION_PLAIN, &run->error))
        return false;
    state_plan_open(&run->pipeline, &own->state);
    return run_execute(run);
}

struct buffer *embedded_state_open(axf_client *client, const struct spec *spec,
                                   const struct buffer *beside)
{
    struct state state = {.spec = *spec};
    struct view *whole = &state.spec.input;
    state.open_ended = whole->rank > 0 && whole->shape[0] == AXF_UNKNOWN_EXTENT;
    if (state.open_ended)
        whole->shape[0] = 1;
    if (!state_measure(&state, &client->error))
        return NULL;
    struct buffer *buffer = buffer_create(client, BUFFER_STATE, 0, sizeof(struct own_state));
    if (!buffer)
        return NULL;
    struct own_state *own = state_of(buffer);
    *own = (struct own_state){.state = state,
                              .words = {.bytes = state_bytes(&state), .borrowed = true}};
    own->state.words = &own->words;
    buffer->is_embedded = true;
    buffer->gpu = (struct own_gpu){.ordinal = beside ? beside->gpu.ordinal : -1,
                                   .stream = CU_STREAM_PER_THREAD};
    buffer->dispose = state_dispose;
    memcpy(buffer->part_words, state.part_words, sizeof buffer->part_words);
    memcpy(buffer->field_words, state.field_words, sizeof buffer->field_words);

    struct run run;
    if (state_begin(&run, buffer, beside) && state_end(&run, buffer, words_open(&run, own)))
        return buffer;
    buffer_unreference(buffer);
    return NULL;
}

static bool batch_can_wait(const struct feed *feed, const struct inputs *inputs)
{
    struct own_state *own = state_of(feed->state);
    const axf_tensor *batch = &inputs->tensors[ROLE_INPUT];
    return feed->more && feed->flat && !own->words.spoiled &&
           inputs_find(inputs, ROLE_INPUT + 1) == ROLE_COUNT && batch->buffer->kind == BUFFER_GPU &&
           backlog_can_hold(&batch->buffer->gpu, &batch->view, &own->state.spec) &&
           (own->held || (own->held = calloc(1, sizeof *own->held)));
}

static bool batch_hold_back(struct buffer *buffer, const axf_tensor *batch, int64_t start)
{
    struct held_batches *held = state_of(buffer)->held;
    struct backlog *backlog = &held->backlog;
    const struct own_gpu *memory = &batch->buffer->gpu;
    bool follows = start == held->start + backlog->elements;
    if ((!follows || backlog_is_full(backlog, memory, &batch->view)) && !backlog_launch(buffer))
        return false;
    if (backlog->count == 0)
        held->start = start;
    held->buffers[backlog->count] = buffer_reference(batch->buffer);
    backlog_add(backlog, memory, &batch->view);
    return true;
}

static bool batch_plan(struct run *run, const struct feed *feed)
{
    static const int64_t zeros[VIEW_MAX_RANK];
    const struct state *state = &state_of(feed->state)->state;
    if (!feed->flat)
        return state_plan_add(&run->pipeline, state, feed->origin, NULL);
    struct view batch = run->pipeline.operands[ROLE_INPUT].view;
    struct frame frame = {.rows = batch.rank > 0 ? batch.shape[0] : 0, .start = feed->origin[0]};
    batch.shape[0] = lesser(frame.rows, 1);
    return view_init(&frame.view, batch.dtype, batch.rank, batch.shape, &run->error) &&
           state_plan_add(&run->pipeline, state, zeros, &frame);
}

bool embedded_state_add(const struct feed *feed, const struct inputs *inputs)
{
    struct buffer *state = feed->state;
    if (batch_can_wait(feed, inputs))
        return batch_hold_back(state, &inputs->tensors[ROLE_INPUT], feed->origin[0]);
    struct run run;
    return backlog_launch(state) &&
           state_begin(&run, state, gpu_find(inputs->tensors, ROLE_COUNT)) &&
           state_end(&run, state,
                     run_read(&run, inputs->tensors, ROLE_COUNT) && batch_plan(&run, feed) &&
                         run_execute(&run));
}

bool embedded_state_finish(axf_result *result, struct buffer *state)
{
    const struct state *own = &state_of(state)->state;
    struct run run;
    if (!backlog_launch(state) ||
        !state_begin(&run, state, gpu_find(result->tensors, result->count)))
        return false;
    if (!run_write_results(&run, &own->spec, result))
        return state_end(&run, state, false);
    state_plan_finish(&run.pipeline, own);
    return state_end(&run, state, run_execute(&run));
}

bool embedded_state_save(const axf_tensor *words, struct buffer *state, int part, int64_t first)
{
    struct run run;
    struct view destination;
    if (!backlog_launch(state) || !state_begin(&run, state, NULL))
        return false;
    if (!state_plan_save(&run.pipeline, &state_of(state)->state, part, first,
                         words->view.shape[0]) ||
        !run_write(&destination, &run, words))
        return state_end(&run, state, false);
    pipeline_plan_copy(&run.pipeline, &destination);
    return state_end(&run, state, run_execute(&run));
}

bool embedded_state_merge(struct buffer *state, int part, int64_t first, const axf_tensor *words,
                          int64_t index_shift)
{
    struct run run;
    return backlog_launch(state) && state_begin(&run, state, NULL) &&
           state_end(&run, state,
                     run_read(&run, words, 1) &&
                         state_plan_merge(&run.pipeline, &state_of(state)->state, part, first,
                                          index_shift) &&
                         run_execute(&run));
}
