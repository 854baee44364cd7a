#include "daemon/job.h"

#include <stdlib.h>

struct job *job_create(struct connection *connection, uid_t user)
{
    struct job *job = calloc(1, sizeof *job);
    if (job) {
        job->connection = connection;
        job->user = user;
    }
    return job;
}

void job_destroy(struct job *job)
{
    buffer_drop(job->input);
    for (int i = 0; i < job->output_count; i++)
        buffer_drop(job->outputs[i].buffer);
    free(job);
}

int job_add_output(struct job *job, struct buffer *buffer, int64_t offset, int64_t bytes)
{
    job->outputs[job->output_count] =
        (struct output){.buffer = buffer, .offset = offset, .bytes = bytes};
    return job->output_count++;
}

bool job_holder(struct device **holder, const struct job *job, struct error *error)
{
    *holder = buffer_holder(job->input);
    for (int i = 0; i < job->output_count; i++) {
        struct device *other = buffer_holder(job->outputs[i].buffer);
        if (other && *holder && other != *holder)
            return error_set(error, STATUS_UNSUPPORTED,
                             "the tensors are on both %s and %s: copy through host memory",
                             (*holder)->name, other->name);
        if (other)
            *holder = other;
    }
    return true;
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
