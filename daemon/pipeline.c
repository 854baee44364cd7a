#include "daemon/pipeline.h"

#include "daemon/transfer.h"
#include "kernels/arithmetic.h"

static int64_t states_bytes(const struct job *job)
{
    return job->progress.tiling.outputs * (int64_t)job->reduction.state_bytes;
}

static bool reduce_begin(struct job *job)
{
    struct device *device = job->device;
    struct progress *progress = &job->progress;
    struct memory source = buffer_memory(job->input);
    struct tiling_limits limits = device->class->reduce_limits(&job->plan, &source);
    tiling_cut(&progress->tiling, &job->plan, &limits);
    if (progress->tiling.groups == 0)
        return true;

    if (progress->tiling.depth > 1 &&
        !device->class->scratch_take(&progress->states, device, states_bytes(job), &job->error))
        return false;
    for (int i = 0; i < job->output_count && device->discrete; i++) {
        struct output *output = &job->outputs[i];
        if (!buffer_holder(output->buffer) &&
            !device->class->scratch_take(&output->scratch, device, output->bytes, &job->error))
            return false;
    }
    return true;
}

static bool reduce_chunk(struct job *job, const struct plan *chunk)
{
    const struct progress *progress = &job->progress;
    struct target target = {.states = progress->states,
                            .first = progress->level == 0,
                            .last = progress->level == progress->tiling.depth - 1};
    for (int i = 0; i < job->result_count; i++) {
        const struct result *result = &job->results[i];
        const struct output *output = &job->outputs[result->output];
        char *start =
            output->scratch ? output->scratch : (char *)output->buffer->data + output->offset;
        target.results[result->op] = start + result->offset;
    }
    struct memory source = buffer_memory(job->input);
    source.settled = source.resident && job->input->writers == 0;
    return job->device->class->reduce(job->device, &job->reduction, chunk, &source, &target,
                                      &job->error);
}

static bool copy_begin(struct job *job)
{
    struct memory source = buffer_memory(job->input);
    struct memory destination = buffer_memory(job->outputs[0].buffer);
    struct tiling_limits limits = job->device->class->copy_limits(&source, &destination);
    tiling_cut(&job->progress.tiling, &job->plan, &limits);
    return true;
}

static bool copy_chunk(struct job *job, const struct plan *chunk)
{
    struct memory source = buffer_memory(job->input);
    struct memory destination = buffer_memory(job->outputs[0].buffer);
    return job->device->class->copy(job->device, chunk, &source, &destination, &job->error);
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
    if (!(job->kind == JOB_REDUCE ? reduce_chunk(job, &chunk) : copy_chunk(job, &chunk)))
        return false;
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
    int64_t limit = job->device->class->copy_limits(&source, &destination).bytes;
    int64_t done = progress->delivered_bytes;
    int64_t bytes = lesser(output->bytes - done, limit);

    struct plan chunk;
    transfer_build_bytes(&chunk, done, output->offset + done, bytes);
    progress->delivered_bytes += bytes;
    return job->device->class->copy(job->device, &chunk, &source, &destination, &job->error);
}

static void outputs_count_writer(const struct job *job, int change)
{
    for (int i = 0; i < job->output_count; i++)
        if (buffer_holder(job->outputs[i].buffer))
            job->outputs[i].buffer->writers += change;
}

bool pipeline_step(struct job *job)
{
    if (job->error.status != STATUS_OK)
        return false;
    if (job->cancelled)
        return error_set(&job->error, STATUS_CANCELLED, "cancelled");
    if (job->kind == JOB_ALLOCATE) {
        job->device->class->allocate(&job->input->data, job->device, job->input->bytes,
                                     &job->error);
        return false;
    }

    if (!job->progress.begun) {
        job->progress.begun = true;
        outputs_count_writer(job, 1);
        if (!(job->kind == JOB_REDUCE ? reduce_begin(job) : copy_begin(job)) || !chunk_is_due(job))
            return false;
    }
    if (!(chunk_is_due(job) ? chunk_run(job) : delivery_run(job)))
        return false;
    return chunk_is_due(job) || delivery_seek(job);
}

void pipeline_end(struct job *job)
{
    struct device *device = job->device;
    if (job->progress.begun)
        outputs_count_writer(job, -1);
    if (job->progress.states)
        device->class->scratch_return(device, job->progress.states, states_bytes(job));
    for (int i = 0; i < job->output_count; i++)
        if (job->outputs[i].scratch)
            device->class->scratch_return(device, job->outputs[i].scratch, job->outputs[i].bytes);
}
