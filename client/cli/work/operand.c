#include "client/cli/work/operand.h"

#include "client/cli/terminal/text.h"
#include "client/common/labels.h"
#include "client/jobs/elementwise.h"

#include <string.h>

static bool operand_read(axf_tensor **tensor, char ***labels, enum role role, struct source *source)
{
    if (source->count > 1)
        return complain("%s: %s is one tensor, and this holds several; take one out with 'axfold "
                        "cp FILE @name --match NAME'",
                        source->operand, role_name(role));
    if (!source_select(source, 0) || !source_make_seekable(source) || !source_attach(source))
        return false;
    if (labels && source->labels &&
        !(*labels = labels_copy(source->labels, source->view.shape[source->view.rank - 1])))
        return complain("out of memory");
    *tensor = source->tensor;
    source->tensor = NULL;
    return role != ROLE_MASK || job_check(source->job, mask_narrow(tensor));
}

bool operand_open(axf_tensor **tensor, char ***labels, enum role role, struct work *work)
{
    *tensor = NULL;
    const struct options *options = work->options;
    const char *name = role == ROLE_MASK ? options->where : options->other;
    if (!name)
        return true;
    if (strcmp(name, "-") == 0 &&
        (options->dash_count > 0 ||
         (role == ROLE_OTHER && options->where && strcmp(options->where, "-") == 0)))
        return complain("%s and an input cannot both be standard input; put one in a file",
                        role_name(role));
    struct input_options plain = {.missing = role == ROLE_OTHER ? options->input.missing : NULL};
    struct locator locator = locator_of(name, &plain);
    struct source source;
    bool done = source_open(&source, &work->job, &locator, (struct reading){0}) &&
                operand_read(tensor, labels, role, &source) && source_report(&source, REMARK_DOUBT);
    job_begin(&work->job, NULL);
    source_close(&source);
    return done;
}
