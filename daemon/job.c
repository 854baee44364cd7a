#include "daemon/job.h"

#include <stdlib.h>
#include <unistd.h>

struct job *job_create(struct connection *connection, uid_t user)
{
    struct job *job = calloc(1, sizeof *job);
    if (job) {
        job->connection = connection;
        job->user = user;
        job->descriptor = -1;
    }
    return job;
}

void job_destroy(struct job *job)
{
    buffer_drop(job->input);
    for (int i = 0; i < job->output_count; i++)
        buffer_drop(job->outputs[i].buffer);
    if (job->descriptor >= 0)
        close(job->descriptor);
    free(job->naming);
    free(job->state);
    free(job);
}

void job_plan_batch(struct job *job, const struct view *batch, const int64_t *origin,
                    const int64_t *whole, uint32_t reduced_axes)
{
    if (view_elements(batch) == 0) {
        job_plan_states(job, batch->dtype, 0);
        return;
    }
    struct plan sorted = {.dtype = batch->dtype,
                          .swapped = batch->swapped && dtype_size(batch->dtype) > 1,
                          .offset = batch->offset};
    int64_t output_step = 1;
    int64_t index_step = job->reduction.indexed;
    for (int i = batch->rank - 1; i >= 0; i--) {
        bool reduced = reduced_axes >> i & 1;
        int64_t *step = reduced ? &index_step : &output_step;
        *(reduced ? &sorted.first_index : &sorted.first_output) += origin[i] * *step;
        if (batch->shape[i] > 1)
            plan_insert(&sorted,
                        (struct plan_axis){batch->shape[i], batch->strides[i], *step, reduced});
        if (i > 0)
            *step *= whole[i];
    }
    plan_trim(&job->plan, &sorted);
}

void job_plan_states(struct job *job, enum dtype dtype, int64_t outputs)
{
    struct view nothing = {.dtype = dtype, .rank = 2, .shape = {outputs, 0}};
    plan_build(&job->plan, &nothing, 1 << 1, false);
}

int job_add_output(struct job *job, struct buffer *buffer, int64_t offset, int64_t bytes)
{
    job->outputs[job->output_count] =
        (struct output){.buffer = buffer, .offset = offset, .bytes = bytes};
    return job->output_count++;
}

struct buffer *job_states(const struct job *job)
{
    if (job->kind == JOB_STATE_ADD)
        return job->outputs[0].buffer;
    return job->kind == JOB_STATE_OPEN || job->kind == JOB_STATE_FINISH ? job->input : NULL;
}

bool job_writes_host(const struct job *job)
{
    for (int i = 0; i < job->output_count && job->device->discrete; i++) {
        const struct buffer *buffer = job->outputs[i].buffer;
        if (buffer->kind != BUFFER_INLINE && !buffer_holder(buffer))
            return true;
    }
    return false;
}

bool job_claim_pins(struct job *job)
{
    if (!job->device->discrete)
        return false;
    if (buffer_claim_pin(job->input, job->input_bytes))
        job->pins[job->pin_count++] = job->input;
    for (int i = 0; i < job->output_count; i++)
        if (buffer_claim_pin(job->outputs[i].buffer, job->outputs[i].bytes))
            job->pins[job->pin_count++] = job->outputs[i].buffer;
    return job->pin_count > 0;
}
