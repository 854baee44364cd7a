#include "client/cli/work.h"

#include "client/cli/interrupt.h"
#include "client/cli/progress.h"
#include "client/cli/text.h"

void work_begin(struct work *work, const char *subject)
{
    work->subject = subject;
    interrupt_set_subject(subject);
    progress_begin(subject);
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
    work->abandoned = axf_descriptor(work->client) < 0;
    return work_fail(work, axf_message(work->client));
}

bool work_fail(const struct work *work, const char *cause)
{
    return work->subject ? complain("%s: %s", work->subject, cause) : complain("%s", cause);
}
