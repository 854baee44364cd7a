#include "daemon/schedule/job.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FEW_BYTES = 64 << 10 // no view of so little makes a slow chunk
};

struct job *job_create(struct connection *connection, uid_t user)
{
    struct job *job = malloc(sizeof *job);
    if (job) {
        memset(job, 0, offsetof(struct job, plan) + offsetof(struct plan, axes));
        job->reduction.pass_count = 0;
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
    agenda_destroy(job->agenda);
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

void job_plan_batch(struct job *job, const struct view *batch,
                    const struct view *const beside[BESIDE_COUNT], const int64_t *origin,
                    const int64_t *whole, uint32_t reduced_axes)
{
    if (view_elements(batch) == 0) {
        job_plan_states(job, batch->dtype, 0);
        return;
    }
    struct plan block;
    plan_build_block(&block, batch, beside, reduced_axes, job->reduction.indexed, origin, whole);
    plan_trim(&job->plan, &block);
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

struct memory job_input_memory(const struct job *job)
{
    struct memory memory = buffer_memory(job->input);
    memory.settled = memory.resident && job->input->writers == 0;
    return memory;
}

struct buffer *job_states(const struct job *job)
{
    if (job_adds_to_states(job))
        return job->outputs[0].buffer;
    bool is_input =
        job->kind == JOB_STATE_OPEN || job->kind == JOB_STATE_FINISH || job->kind == JOB_STATE_SAVE;
    return is_input ? job->input : NULL;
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
    if (job->input_bytes <= FEW_BYTES || buffer_holder(job->input))
        return limits;
    struct packing packing;
    packing_plan(&packing, &job->plan, limits.gap);
    limits.bytes = buffer_limit_chunk(job->input, &packing, limits.bytes);
    return limits;
}

void job_cut_reduction(struct tiling *tiling, const struct job *job)
{
    struct memory source = buffer_memory(job->input);
    struct tiling_limits limits =
        job_limit_chunks(job, job->device->class->reduce_limits(&job->plan, &source));
    tiling_cut(tiling, &job->plan, &limits);
}

int64_t job_states_bytes(const struct job *job, const struct tiling *tiling)
{
    bool needed = job->kind == JOB_REDUCE && tiling->depth > 1;
    return needed ? tiling->outputs * (int64_t)job->reduction.state_bytes : 0;
}

int64_t job_scratch_bytes(const struct job *job)
{
    if (!job_has_chunks(job) || job_copies(job))
        return 0;
    int64_t bytes = 0;
    for (int i = 0; i < job->output_count && job->device->discrete; i++)
        if (!buffer_holder(job->outputs[i].buffer))
            bytes += job->outputs[i].bytes;
    if (job->agenda)
        return bytes + job->agenda->scratch_bytes + job_states_bytes(job, &job->progress.tiling);
    if (job->kind != JOB_REDUCE || plan_outputs(&job->plan) <= 1)
        return bytes;

    struct tiling tiling;
    job_cut_reduction(&tiling, job);
    return bytes + job_states_bytes(job, &tiling);
}

bool job_claim_pins(struct job *job)
{
    if (!job->device->discrete)
        return false;
    if (buffer_claim_pin(job->input, job->input_bytes))
        job->pins[job->pin_count++] = job->input;
    for (int which = 0; which < BESIDE_COUNT && job->agenda; which++) {
        const struct operand *operand = &job->agenda->operands[which];
        if (operand->buffer && buffer_claim_pin(operand->buffer, operand->end - operand->begin))
            job->pins[job->pin_count++] = operand->buffer;
    }
    for (int i = 0; i < job->output_count; i++)
        if (buffer_claim_pin(job->outputs[i].buffer, job->outputs[i].bytes))
            job->pins[job->pin_count++] = job->outputs[i].buffer;
    return job->pin_count > 0;
}
