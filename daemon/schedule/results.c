#include "daemon/schedule/results.h"

#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

#include <string.h>

static bool output_is_remote(const struct job *job, const struct output *output)
{
    return job->device->discrete && !buffer_holder(output->buffer);
}

static bool result_is_remote(const struct job *job, const struct result *result)
{
    return output_is_remote(job, &job->outputs[result->output]);
}

// Where a result begins in the landing. With `result_count`, the room that all of them take.
static int64_t landing_offset(const struct job *job, int result)
{
    int64_t offset = 0;
    for (int i = 0; i < result && offset <= DEVICE_LANDING_BYTES; i++)
        if (result_is_remote(job, &job->results[i]))
            offset += round_up(job->results[i].bytes, RESULT_ALIGNMENT);
    return offset;
}

// With one group, the last step writes every result but a histogram, which is counted in place.
static bool results_may_land(const struct job *job)
{
    if (!job->device->discrete || job->progress.tiling.groups != 1)
        return false;
    for (int i = 0; i < job->result_count; i++)
        if (job->results[i].op == OP_HISTOGRAM && result_is_remote(job, &job->results[i]))
            return false;
    return landing_offset(job, job->result_count) <= DEVICE_LANDING_BYTES;
}

bool results_begin(struct job *job)
{
    struct device *device = job->lane;
    struct progress *progress = &job->progress;
    int64_t states_bytes = job_states_bytes(job, &progress->tiling);
    if (states_bytes > 0 &&
        !device->class->scratch_take(&progress->states, device, states_bytes, &job->error))
        return false;
    progress->lands = results_may_land(job);
    for (int i = 0; i < job->output_count && !progress->lands; i++) {
        struct output *output = &job->outputs[i];
        if (output_is_remote(job, output) &&
            !device->class->scratch_take(&output->scratch, device, output->bytes, &job->error))
            return false;
    }
    return true;
}

static char *result_home(const struct job *job, const struct result *result)
{
    const struct output *output = &job->outputs[result->output];
    return (char *)output->buffer->data + output->offset + result->offset;
}

void *result_place(const struct job *job, int index)
{
    const struct result *result = &job->results[index];
    if (!result_is_remote(job, result))
        return result_home(job, result);
    return job->progress.lands ? job->progress.landing + landing_offset(job, index)
                               : (char *)job->outputs[result->output].scratch + result->offset;
}

void results_aim(struct target *target, struct job *job)
{
    struct progress *progress = &job->progress;
    if (job->kind == JOB_REDUCE)
        *target = (struct target){.states = progress->states,
                                  .first = progress->level == 0,
                                  .last = progress->level == progress->tiling.depth - 1};
    else
        *target = (struct target){.states = job_states(job)->data,
                                  .states_span_result = true,
                                  .first = job->kind == JOB_STATE_OPEN,
                                  .last = job->kind == JOB_STATE_FINISH};
    if (target->last && progress->lands)
        progress->landing = job->lane->class->step_landing(job->lane);
    for (int i = 0; i < job->result_count && target->last; i++)
        target->results[job->results[i].op] = result_place(job, i);
}

bool results_seek_delivery(struct job *job)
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

bool results_deliver(struct job *job)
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

void results_end(struct job *job)
{
    struct device *device = job->lane;
    const struct progress *progress = &job->progress;
    bool landed = progress->landing && job->error.status == STATUS_OK;
    for (int i = 0; i < job->result_count && landed; i++) {
        const struct result *result = &job->results[i];
        if (result_is_remote(job, result))
            memcpy(result_home(job, result), result_place(job, i), (size_t)result->bytes);
    }
    if (progress->states)
        device->class->scratch_return(device, progress->states,
                                      job_states_bytes(job, &progress->tiling));
    for (int i = 0; i < job->output_count; i++)
        if (job->outputs[i].scratch)
            device->class->scratch_return(device, job->outputs[i].scratch, job->outputs[i].bytes);
}
