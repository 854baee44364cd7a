// axfold rm. A name that fails does not stop the others.
#include "client/cli/commands/command.h"
#include "client/terminal/text.h"

static int rm_run(struct work *work)
{
    const struct options *options = work->options;
    bool done = options->operand_count > 0 || complain("rm needs a name; 'axfold ls' lists them");
    for (int i = 0; i < options->operand_count && !work->job.abandoned; i++) {
        const char *name = options->operands[i];
        job_begin(&work->job, name);
        done =
            job_connect(&work->job) &&
            job_check(&work->job, axf_name_remove(work->job.client, name + (*name == '@'), NULL)) &&
            done;
    }
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command rm_command = {
    .name = "rm",
    .operands = "NAME...",
    .summary = "Remove resident tensors",
    .details = "Work that uses one goes on, and its memory is freed when that ends.\n\n"
               "Examples:\n"
               "  axfold rm frames dark\n",
    .options = OPTIONS_COMMON,
    .run = rm_run,
};
