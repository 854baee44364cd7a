#include "client/cli/work.h"

#include "client/cli/interrupt.h"
#include "client/cli/progress.h"
#include "client/cli/text.h"

void work_begin(struct work *work, const char *subject)
{
    work_blame(work, subject, NULL);
    interrupt_set_subject(subject);
    progress_begin(subject);
}

void work_blame(struct work *work, const char *subject, const char *tensor)
{
    work->subject = subject;
    work->tensor = tensor;
}

bool work_connect(struct work *work)
{
    if (work->client || work->abandoned)
        return !work->abandoned;
    axf_connect_options options = {.size = sizeof options,
                                   .socket = work->options->socket,
                                   .flags = AXF_CONNECT_START,
                                   .progress = progress_is_wanted() ? progress_show : NULL};
    work->abandoned = axf_connect(&work->client, &options) != AXF_OK;
    return !work->abandoned || complain("%s", axf_message(work->client));
}

bool work_check(struct work *work, axf_status status)
{
    if (status == AXF_OK)
        return true;
    work->abandoned = status == AXF_ERROR_NO_DEVICE || axf_descriptor(work->client) < 0;
    return work_fail(work, axf_message(work->client));
}

bool work_fail(const struct work *work, const char *cause)
{
    if (!work->subject)
        return complain("%s", cause);
    // A long name must leave room for the cause.
    if (work->tensor)
        return complain("%s: %.1000s: %s", work->subject, work->tensor, cause);
    return complain("%s: %s", *work->subject ? work->subject : "''", cause);
}

bool work_fail_misfit(struct work *work, const char *cause)
{
    return work->misfits++ == 0 && work_fail(work, cause);
}

void work_sum_up_misfits(struct work *work, const char *operand)
{
    if (work->misfits > 1)
        complain("%s: the options do not fit %zu more tensor%s either; --match picks tensors",
                 operand, work->misfits - 1, work->misfits == 2 ? "" : "s");
    work->misfits = 0;
}
