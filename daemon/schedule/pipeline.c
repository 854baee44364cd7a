#include "daemon/schedule/pipeline.h"

#include "daemon/schedule/results.h"

enum {
    // A core takes some microseconds over this much, as a hand-off to a thread and back does.
    BRIEF_BYTES = 64 << 10,
    BRIEF_OUTPUTS = 1024,
};

static bool reduce_begin(struct job *job)
{
    struct tiling *tiling = &job->progress.tiling;
    if (!job->agenda && pipeline_is_brief(job)) // far within the CPU's limits
        tiling_fill(tiling, &job->plan, INT64_MAX, INT64_MAX);
    else if (!job->agenda)
        job_cut_reduction(tiling, job);
    return tiling->groups == 0 || (results_begin(job) && (!job->agenda || agenda_begin(job)));
}

static bool reduce_chunk(struct job *job, const struct plan *chunk)
{
    struct target target;
    results_aim(&target, job);
    struct memory source = job_input_memory(job);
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
    if (job->agenda)
        return agenda_step(job);
    struct progress *progress = &job->progress;
    struct plan tile;
    const struct plan *chunk = &job->plan;
    if (progress->tiling.groups > 1 || progress->tiling.depth > 1) {
        tiling_tile(&tile, &progress->tiling, &job->plan, progress->group, progress->level);
        chunk = &tile;
    }
    if (!(job_copies(job) ? copy_chunk(job, chunk) : reduce_chunk(job, chunk)))
        return false;
    progress->queued_bytes += plan_bytes(chunk);
    if (++progress->level == progress->tiling.depth) {
        progress->level = 0;
        progress->group++;
    }
    return true;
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
        return error_set(&job->error, STATUS_INVALID,
                         "the running state holds part of a batch that failed or was cancelled: "
                         "open a new one");
    bool has_outputs = plan_outputs(&job->plan) > 0;
    states->fed |= job_adds_to_states(job) && has_outputs && plan_length(&job->plan) > 0;
    for (int i = 0; i < job->result_count && has_outputs && !states->fed; i++)
        if (op_needs_elements(job->results[i].op))
            return error_set(&job->error, STATUS_INVALID,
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
    return (job_copies(job) ? copy_begin(job) : reduce_begin(job)) && chunk_is_due(job);
}

static bool job_advance(struct job *job)
{
    if (job->error.status != STATUS_OK)
        return false;
    if (job->cancelled)
        return error_set(&job->error, STATUS_CANCELLED, "cancelled");
    if (!job->progress.begun && !job_begin(job))
        return false;
    if (!(chunk_is_due(job) ? chunk_run(job) : results_deliver(job)))
        return false;
    return chunk_is_due(job) || results_seek_delivery(job);
}

bool pipeline_step(struct job *job)
{
    bool continues = job_advance(job);
    if (job_adds_to_states(job) && job->progress.begun && job->error.status != STATUS_OK)
        job_states(job)->spoiled = true;
    return continues;
}

void pipeline_end(struct job *job)
{
    if (job->progress.begun)
        outputs_count_writer(job, -1);
    results_end(job);
    if (job->agenda)
        agenda_end(job);
}

static bool agenda_is_brief(const struct job *job)
{
    for (int which = 0; which < BESIDE_COUNT; which++)
        if (job_beside(job, which) && job_beside(job, which)->kind == BUFFER_FILE)
            return false;
    return job->agenda->selection == SELECTION_NONE && agenda_is_within(job, BRIEF_BYTES);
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
    return plan_span(&job->plan) <= BRIEF_BYTES && (!job->agenda || agenda_is_brief(job));
}

void pipeline_run(struct job *job)
{
    while (pipeline_step(job)) {
    }
    pipeline_end(job);
}
