#include "client/cli/work/work.h"

#include "client/cli/work/overwrite.h"
#include "client/terminal/interrupt.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

static void operand_begin(struct job *job, const char *operand)
{
    struct work *work = (struct work *)job;
    repeats_sum_up(&work->repeats);
    work->operand = operand;
    interrupt_set_subject(operand);
    progress_begin(operand);
}

static bool daemon_connect(struct job *job)
{
    axf_connect_options options = {.size = sizeof options,
                                   .socket = ((struct work *)job)->options->socket,
                                   .flags = AXF_CONNECT_START,
                                   .progress = job->progress};
    if (axf_connect(&job->client, &options) != AXF_OK)
        return complain("%s", axf_message(job->client));
    if (axf_daemon_warning(job->client))
        mention(axf_daemon_warning(job->client));
    return true;
}

// Of a file's tensors that fail alike, and of an operand's misfits, it names only the first.
static void failure_print(struct job *job, axf_status status, const char *cause, bool misfit)
{
    (void)status;
    struct work *work = (struct work *)job;
    if (!job->subject)
        complain("%s", cause);
    else if (!job->tensor)
        complain("%s: %s", *job->subject ? job->subject : "''", cause);
    else if (!repeats_count(&work->repeats, misfit ? work->operand : job->subject, job->tensor,
                            misfit ? "" : cause))
        complain("%s: %.1000s: %s%s", job->subject, job->tensor,
                 cause, // a long name leaves room for the cause
                 misfit ? "; --match, --floats and --rank pick tensors" : "");
}

static void omission_print(struct job *job, const char *omission)
{
    (void)job;
    mention(omission);
}

static bool input_approve(struct job *job, const struct input *input)
{
    return overwrite_check_input((struct work *)job, input);
}

static bool reader_has_left(struct job *job)
{
    (void)job;
    return ferror(stdout);
}

void work_init(struct work *work, const struct options *options)
{
    static const struct front_end command = {.fail = failure_print,
                                             .mention = omission_print,
                                             .connect = daemon_connect,
                                             .begin = operand_begin,
                                             .approve = input_approve,
                                             .advance = progress_advance,
                                             .is_deserted = reader_has_left};
    *work = (struct work){
        .job = {.front_end = &command, .progress = progress_is_wanted() ? progress_show : NULL},
        .options = options};
}
