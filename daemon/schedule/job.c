#include "daemon/schedule/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STALL_NS = 2000 * 1000 * 1000
};

struct job *job_create(const struct job_class *class, struct session *session, uid_t user)
{
    size_t size = class->size ? class->size : sizeof(struct job);
    struct job *job = malloc(size + (class->venue == JOB_PIPELINE ? sizeof(struct work) : 0));
    if (!job)
        return NULL;
    memset(job, 0, size);
    job->class = class;
    job->session = session;
    job->user = user;
    job->descriptor = -1;
    job->wanted = (struct device_name){BACKEND_AUTO, -1};
    job->arrived_ns = uv_hrtime();
    if (class->venue == JOB_PIPELINE) {
        job->work = (struct work *)((char *)job + size);
        job->work->pin_count = 0;
        pipeline_init(&job->work->pipeline, &job->error);
    }
    return job;
}

static void pipeline_drop_buffers(const struct pipeline *pipeline)
{
    for (int i = 0; i < ROLE_COUNT + pipeline->output_count; i++) {
        struct storage *storage = i < ROLE_COUNT ? pipeline->operands[i].storage
                                                 : pipeline->outputs[i - ROLE_COUNT].storage;
        if (storage && storage != pipeline->state)
            buffer_drop(buffer_of(storage));
    }
}

void job_destroy(struct job *job)
{
    if (job->class->destroy)
        job->class->destroy(job);
    if (job->work)
        pipeline_drop_buffers(&job->work->pipeline);
    buffer_drop(job->buffer);
    if (job->descriptor >= 0)
        close(job->descriptor);
    charge_refund(&job->request_charge);
    charge_refund(&job->descriptor_charge);
    charge_refund(&job->scratch_charge);
    free(job);
}

bool job_step(struct job *job)
{
    if (job->cancelled && job->error.status == STATUS_OK)
        error_format(&job->error, STATUS_CANCELLED, "cancelled");
    if (!job->begun && job->class->execute && job->error.status == STATUS_OK)
        job->class->execute(job);
    job->begun = true;
    if (!job->work)
        return false;
    job->work->pipeline.device = job->queue;
    const bool continues = pipeline_step(&job->work->pipeline);
    if (job->work->pipeline.fetch)
        job->waits_since_ns = continues && job->work->pipeline.fetching ? uv_hrtime() : 0;
    return continues;
}

bool job_waits(const struct job *job)
{
    return job->work && pipeline_waits(&job->work->pipeline) && !job->cancelled;
}

bool job_is_stalled(const struct job *job)
{
    const uint64_t since_ns = job->waits_since_ns;
    return since_ns > 0 && uv_hrtime() - since_ns >= STALL_NS;
}

void job_end(struct job *job)
{
    if (job->work)
        pipeline_end(&job->work->pipeline);
}

bool job_writes_host(const struct job *job)
{
    for (int i = 0; job->work && job->device->discrete && i < job->work->pipeline.output_count;
         i++) {
        struct storage *storage = job->work->pipeline.outputs[i].storage;
        if (buffer_of(storage)->kind != BUFFER_INLINE && !storage_holder(storage))
            return true;
    }
    return false;
}

static void pin_claim(struct job *job, struct storage *storage, int64_t bytes)
{
    if (buffer_claim_pin(buffer_of(storage), job->device, bytes))
        job->work->pins[job->work->pin_count++] = buffer_of(storage);
}

bool job_claim_pins(struct job *job)
{
    if (!job->work || !job->device->class->pin)
        return false;
    const struct pipeline *pipeline = &job->work->pipeline;
    for (enum role role = 0; role < ROLE_COUNT && plan_bytes(&pipeline->plan) > 0; role++)
        if (pipeline->operands[role].storage)
            pin_claim(job, pipeline->operands[role].storage,
                      view_bytes(&pipeline->operands[role].view));
    for (int i = 0; i < pipeline->output_count; i++)
        pin_claim(job, pipeline->outputs[i].storage, pipeline->outputs[i].bytes);
    return job->work->pin_count > 0;
}
