#include "daemon/pipeline.h"

#include "daemon/transfer.h"
#include "kernels/arithmetic.h"

#include <string.h>

enum {
    // A core takes some microseconds over this much, as a hand-off to a thread and back does.
    BRIEF_BYTES = 64 << 10,
    BRIEF_OUTPUTS = 1024,
    RESULT_ALIGNMENT = 16,
};

static int64_t states_bytes(const struct job *job)
{
    return job->progress.tiling.outputs * (int64_t)job->reduction.state_bytes;
}

static int64_t plan_bytes(const struct plan *plan)
{
    return plan_outputs(plan) * plan_length(plan) * dtype_size(plan->dtype);
}

static bool output_is_remote(const struct job *job, const struct output *output)
{
    return job->device->discrete && !buffer_holder(output->buffer);
}

// Where a result begins in the landing. With `result_count`, the room that all of them take.
static int64_t landing_offset(const struct job *job, int result)
{
    int64_t offset = 0;
    for (int i = 0; i < result && offset <= DEVICE_LANDING_BYTES; i++)
        if (output_is_remote(job, &job->outputs[job->results[i].output]))
            offset += round_up(job->results[i].bytes, RESULT_ALIGNMENT);
    return offset;
}

static char *result_home(const struct job *job, const struct result *result)
{
    const struct output *output = &job->outputs[result->output];
    return (char *)output->buffer->data + output->offset + result->offset;
}

// Where the device writes a result.
static char *result_place(const struct job *job, int index)
{
    const struct result *result = &job->results[index];
    const struct output *output = &job->outputs[result->output];
    if (!output_is_remote(job, output))
        return result_home(job, result);
    return job->progress.lands ? job->progress.landing + landing_offset(job, index)
                               : (char *)output->scratch + result->offset;
}

static void landing_empty(const struct job *job)
{
    for (int i = 0; i < job->result_count; i++) {
        const struct result *result = &job->results[i];
        if (output_is_remote(job, &job->outputs[result->output]))
            memcpy(result_home(job, result), result_place(job, i), (size_t)result->bytes);
    }
}

static bool reduce_begin(struct job *job)
{
    struct device *device = job->lane;
    struct progress *progress = &job->progress;
    struct memory source = buffer_memory(job->input);
    struct tiling_limits limits =
        job_limit_chunks(job, device->class->reduce_limits(&job->plan, &source));
    tiling_cut(&progress->tiling, &job->plan, &limits);
    if (progress->tiling.groups == 0)
        return true;

    if (job->kind == JOB_REDUCE && progress->tiling.depth > 1 &&
        !device->class->scratch_take(&progress->states, device, states_bytes(job), &job->error))
        return false;
    // With one group, the last step writes every result.
    progress->lands = device->discrete && progress->tiling.groups == 1 &&
                      landing_offset(job, job->result_count) <= DEVICE_LANDING_BYTES;
    for (int i = 0; i < job->output_count && !progress->lands; i++) {
        struct output *output = &job->outputs[i];
        if (output_is_remote(job, output) &&
            !device->class->scratch_take(&output->scratch, device, output->bytes, &job->error))
            return false;
    }
    return true;
}

static struct target chunk_target(const struct job *job)
{
    const struct progress *progress = &job->progress;
    if (job->kind == JOB_REDUCE)
        return (struct target){.states = progress->states,
                               .first = progress->level == 0,
                               .last = progress->level == progress->tiling.depth - 1};
    return (struct target){.states = job_states(job)->data,
                           .states_span_result = true,
                           .first = job->kind == JOB_STATE_OPEN,
                           .last = job->kind == JOB_STATE_FINISH};
}

static bool reduce_chunk(struct job *job, const struct plan *chunk)
{
    struct target target = chunk_target(job);
    if (target.last && job->progress.lands)
        job->progress.landing = job->lane->class->step_landing(job->lane);
    for (int i = 0; i < job->result_count && target.last; i++)
        target.results[job->results[i].op] = result_place(job, i);

    struct memory source = buffer_memory(job->input);
    source.settled = source.resident && job->input->writers == 0;
    return job->lane->class->reduce(job->lane, &job->reduction, chunk, &source, &target,
                                    &job->error);
}

static struct memory copy_source(const struct job *job)
{
    struct memory source = buffer_memory(job->input);
    if (source.resident && job->input->device != job->device)
        source.peer = job->input->device;
    return source;
}

static bool copy_begin(struct job *job)
{
    struct memory source = copy_source(job);
    struct memory destination = buffer_memory(job->outputs[0].buffer);
    struct tiling_limits limits =
        job_limit_chunks(job, job->lane->class->copy_limits(&job->plan, &source, &destination));
    tiling_cut(&job->progress.tiling, &job->plan, &limits);
    return true;
}

static bool copy_chunk(struct job *job, const struct plan *chunk)
{
    struct memory source = copy_source(job);
    struct memory destination = buffer_memory(job->outputs[0].buffer);
    return job->lane->class->copy(job->lane, chunk, &source, &destination, &job->error);
}

static bool chunk_is_due(const struct job *job)
{
    return job->progress.group < job->progress.tiling.groups;
}

static bool chunk_run(struct job *job)
{
    struct progress *progress = &job->progress;
    struct plan chunk;
    tiling_tile(&chunk, &progress->tiling, &job->plan, progress->group, progress->level);
    if (!(job->kind == JOB_COPY ? copy_chunk(job, &chunk) : reduce_chunk(job, &chunk)))
        return false;
    progress->queued_bytes += plan_bytes(&chunk);
    if (++progress->level == progress->tiling.depth) {
        progress->level = 0;
        progress->group++;
    }
    return true;
}

// Moves on to the next output that waits in scratch memory, if there is one.
static bool delivery_seek(struct job *job)
{
    struct progress *progress = &job->progress;
    for (; progress->delivery < job->output_count; progress->delivery++) {
        const struct output *output = &job->outputs[progress->delivery];
        if (output->scratch && progress->delivered_bytes < output->bytes)
            return true;
        progress->delivered_bytes = 0;
    }
    return false;
}

static bool delivery_run(struct job *job)
{
    struct progress *progress = &job->progress;
    const struct output *output = &job->outputs[progress->delivery];
    struct memory source = {.data = output->scratch, .resident = true};
    struct memory destination = buffer_memory(output->buffer);
    int64_t done = progress->delivered_bytes;

    struct plan chunk;
    transfer_build_bytes(&chunk, done, output->offset + done, output->bytes - done);
    int64_t limit = job->lane->class->copy_limits(&chunk, &source, &destination).bytes;
    int64_t bytes = lesser(output->bytes - done, limit);
    chunk.axes[0].extent = bytes;
    progress->delivered_bytes += bytes;
    return job->lane->class->copy(job->lane, &chunk, &source, &destination, &job->error);
}

static void outputs_count_writer(const struct job *job, int change)
{
    for (int i = 0; i < job->output_count; i++)
        if (buffer_holder(job->outputs[i].buffer))
            job->outputs[i].buffer->writers += change;
}

static bool input_allocate(struct job *job)
{
    struct device *device = job->lane;
    struct buffer *buffer = job->input;
    if (!job->exportable)
        return device->class->allocate(&buffer->data, device, buffer->bytes, &job->error);
    if (!device->class->allocate_exportable)
        return error_set(&job->error, STATUS_UNSUPPORTED,
                         "%s has no exportable memory: use shared memory", device->name);
    return device->class->allocate_exportable(&buffer->data, device, buffer->bytes, &job->error);
}

static bool input_export(struct job *job)
{
    struct device *device = job->lane;
    if (!device->class->export)
        return error_set(&job->error, STATUS_UNSUPPORTED,
                         "a tensor on %s cannot be exported: use shared memory", device->name);
    return device->class->export(&job->descriptor, &job->size, device, job->input->data,
                                 &job->error);
}

// Judged in the job's turn, since a batch that was sent earlier may never have run.
static bool states_admit(struct buffer *states, struct job *job)
{
    if (states->spoiled)
        return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                         "the running state holds part of a batch that failed or was cancelled: "
                         "open a new one");
    bool has_outputs = plan_outputs(&job->plan) > 0;
    states->fed |= has_outputs && plan_length(&job->plan) > 0;
    for (int i = 0; i < job->result_count && has_outputs && !states->fed; i++)
        if (op_needs_elements(job->results[i].op))
            return error_set(&job->error, STATUS_INVALID_ARGUMENT,
                             "%s of no elements has no value: the state has had none",
                             op_name(job->results[i].op));
    return true;
}

// Does what comes before the chunks, and returns whether any follow.
static bool job_begin(struct job *job)
{
    if (job->kind == JOB_EXPORT) {
        input_export(job);
        return false;
    }
    if (job->kind == JOB_ALLOCATE || job->kind == JOB_STATE_OPEN)
        if (!input_allocate(job) || job->kind == JOB_ALLOCATE)
            return false;
    if (job_states(job) && !states_admit(job_states(job), job))
        return false;

    job->progress.begun = true;
    outputs_count_writer(job, 1);
    return (job->kind == JOB_COPY ? copy_begin(job) : reduce_begin(job)) && chunk_is_due(job);
}

static bool job_advance(struct job *job)
{
    if (job->error.status != STATUS_OK)
        return false;
    if (job->cancelled)
        return error_set(&job->error, STATUS_CANCELLED, "cancelled");
    if (!job->progress.begun && !job_begin(job))
        return false;
    if (!(chunk_is_due(job) ? chunk_run(job) : delivery_run(job)))
        return false;
    return chunk_is_due(job) || delivery_seek(job);
}

bool pipeline_step(struct job *job)
{
    bool continues = job_advance(job);
    if (job->kind == JOB_STATE_ADD && job->progress.begun && job->error.status != STATUS_OK)
        job_states(job)->spoiled = true;
    return continues;
}

void pipeline_end(struct job *job)
{
    struct device *device = job->lane;
    if (job->progress.begun)
        outputs_count_writer(job, -1);
    if (job->progress.landing && job->error.status == STATUS_OK)
        landing_empty(job);
    if (job->progress.states)
        device->class->scratch_return(device, job->progress.states, states_bytes(job));
    for (int i = 0; i < job->output_count; i++)
        if (job->outputs[i].scratch)
            device->class->scratch_return(device, job->outputs[i].scratch, job->outputs[i].bytes);
}

// Spans are bounded as well as sizes, because each page that is touched may be a fault.
bool pipeline_is_brief(const struct job *job)
{
    bool copies = job->kind == JOB_COPY;
    if (!(copies || job->kind == JOB_REDUCE) || job->device->discrete ||
        job->input->kind == BUFFER_FILE || plan_bytes(&job->plan) > BRIEF_BYTES ||
        (!copies && plan_outputs(&job->plan) > BRIEF_OUTPUTS))
        return false;
    for (int i = 0; i < job->output_count; i++)
        if (job->outputs[i].bytes > BRIEF_BYTES)
            return false;
    return plan_span(&job->plan) <= BRIEF_BYTES;
}

void pipeline_run(struct job *job)
{
    while (pipeline_step(job)) {
    }
    pipeline_end(job);
}
