#include "client/jobs/job.h"

#include "client/jobs/sheets/sheet.h"

void job_begin(struct job *job, const char *name)
{
    if (job->front_end->begin)
        job->front_end->begin(job, name);
    job_blame(job, name, NULL);
}

void job_blame(struct job *job, const char *subject, const char *tensor)
{
    job->subject = subject;
    job->tensor = tensor;
}

void job_mention(struct job *job, const char *text)
{
    job->front_end->mention(job, text);
    if (job->sheet)
        sheet_note(job->sheet, text);
}

bool job_connect(struct job *job)
{
    if (!job->client && !job->abandoned && job->front_end->connect)
        job->abandoned = !job->front_end->connect(job);
    return !job->abandoned;
}

bool job_is_over(struct job *job)
{
    return job->abandoned || (job->front_end->is_deserted && job->front_end->is_deserted(job));
}

bool job_check(struct job *job, axf_status status)
{
    if (status == AXF_OK)
        return true;
    job->abandoned = status == AXF_ERROR_NO_DEVICE || axf_descriptor(job->client) < 0;
    job->front_end->fail(job, status, axf_message(job->client), false);
    return false;
}

bool job_fail(struct job *job, const struct failure *failure)
{
    job->front_end->fail(job, failure->status ? failure->status : AXF_ERROR_INVALID, failure->text,
                         false);
    return false;
}

bool job_fail_misfit(struct job *job, const struct failure *failure)
{
    job->front_end->fail(job, AXF_ERROR_INVALID, failure->text, true);
    return false;
}

bool job_no_memory(struct job *job)
{
    job->front_end->fail(job, AXF_ERROR_NO_MEMORY, "out of memory", false);
    return false;
}

bool job_refuse(struct job *job, const char *cause)
{
    job->front_end->fail(job, AXF_ERROR_INVALID, SPELLED(cause), false);
    return false;
}
