#include "daemon/job.h"

#include "kernels/arithmetic.h"

#include <stdlib.h>
#include <unistd.h>

// Each run of a chunk is a system call if it lies in a file, and else perhaps a miss of the cache.
enum {
    CHUNK_FILE_RUNS = 64 << 10,
    CHUNK_MEMORY_RUNS = 8 << 20,
};

struct job *job_create(struct connection *connection, uid_t user)
{
    struct job *job = calloc(1, sizeof *job);
    if (job) {
        job->connection = connection;
        job->user = user;
        job->descriptor = -1;
        job->arrived_ns = uv_hrtime();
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
    charge_refund(&job->request_charge);
    charge_refund(&job->descriptor_charge);
    charge_refund(&job->scratch_charge);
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
            plan_insert(&sorted, (struct plan_axis){
                                     batch->shape[i], batch->strides[i], *step, reduced, {0}});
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

struct tiling_limits job_limit_chunks(const struct job *job, struct tiling_limits limits)
{
    int64_t runs = job->input->kind == BUFFER_FILE ? CHUNK_FILE_RUNS : CHUNK_MEMORY_RUNS;
    if (job->input_bytes <= runs || buffer_holder(job->input))
        return limits;
    struct packing packing;
    packing_plan(&packing, &job->plan, limits.gap);
    if (packing.bytes / packing.run_bytes > runs && packing.run_bytes < limits.bytes / runs)
        limits.bytes = packing.run_bytes * runs;
    return limits;
}

int64_t job_scratch_bytes(const struct job *job)
{
    const struct device *device = job->device;
    if (job->kind != JOB_REDUCE && job->kind != JOB_STATE_FINISH)
        return 0;
    int64_t bytes = 0;
    for (int i = 0; i < job->output_count && device->discrete; i++)
        if (!buffer_holder(job->outputs[i].buffer))
            bytes += job->outputs[i].bytes;
    if (job->kind != JOB_REDUCE || plan_outputs(&job->plan) <= 1)
        return bytes;

    struct memory source = buffer_memory(job->input);
    struct tiling_limits limits =
        job_limit_chunks(job, device->class->reduce_limits(&job->plan, &source));
    struct tiling tiling;
    tiling_cut(&tiling, &job->plan, &limits);
    return bytes + (tiling.depth > 1 ? tiling.outputs * (int64_t)job->reduction.state_bytes : 0);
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
