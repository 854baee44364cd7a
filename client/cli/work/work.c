#include "client/cli/work/work.h"

#include "client/cli/terminal/interrupt.h"
#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/text.h"

void work_begin(struct work *work, const char *operand)
{
    repeats_sum_up(&work->repeats);
    work->operand = operand;
    work_blame(work, operand, NULL);
    interrupt_set_subject(operand);
    progress_begin(operand);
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

static bool cause_print(const struct work *work, const char *cause, const char *advice)
{
    if (!work->subject)
        return complain("%s", cause);
    // A long name must leave room for the cause.
    if (work->tensor)
        return complain("%s: %.1000s: %s%s", work->subject, work->tensor, cause, advice);
    return complain("%s: %s", *work->subject ? work->subject : "''", cause);
}

bool work_fail(struct work *work, const char *cause)
{
    return !(work->tensor && repeats_count(&work->repeats, work->subject, work->tensor, cause)) &&
           cause_print(work, cause, "");
}

bool work_fail_misfit(struct work *work, const char *cause)
{
    return !(work->tensor && repeats_count(&work->repeats, work->operand, work->tensor, "")) &&
           cause_print(work, cause, "; --match, --floats and --rank pick tensors");
}
