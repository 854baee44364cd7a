#include "client/cli/work/operand.h"

#include "client/cli/terminal/text.h"
#include "client/jobs/elementwise.h"

#include <string.h>

static bool operand_read(axf_tensor **tensor, struct source *source, enum role role, bool inverted)
{
    if (source->count > 1)
        return complain("%s: %s is one tensor, and this holds several; take one out with 'axfold "
                        "cp FILE @name --match NAME'",
                        source->operand, role_name(role));
    if (!source_select(source, 0) || !source_make_seekable(source) || !source_attach(source))
        return false;
    *tensor = source->tensor;
    source->tensor = NULL;
    return role != ROLE_MASK || (source_check(source, mask_narrow(tensor)) &&
                                 (!inverted || job_check(source->job, mask_invert(tensor))));
}

bool operand_open(axf_tensor **tensor, struct source *source, enum role role, struct work *work)
{
    *tensor = NULL;
    const struct options *options = work->options;
    if (role == ROLE_MASK && (options->given & OPTIONS_MASKS) == OPTIONS_MASKS)
        return complain("give either --where or --where-not");
    const char *name = role == ROLE_MASK ? options->where : options->other;
    if (!name)
        return true;
    if (strcmp(name, "-") == 0 &&
        (options->dash_count > 0 ||
         (role == ROLE_OTHER && options->where && strcmp(options->where, "-") == 0)))
        return complain("%s and an input cannot both be standard input; put one in a file",
                        role_name(role));
    struct input_options plain = {.missing = role == ROLE_OTHER ? options->input.missing : NULL,
                                  .raw = role == ROLE_OTHER && options->input.raw};
    struct locator locator = locator_of(name, &plain);
    bool done = source_open(source, &work->job, &locator, (struct reading){0}) &&
                operand_read(tensor, source, role, options->given & OPTION_BIT(WHERE_NOT)) &&
                source_report(source, REMARK_DOUBT);
    job_begin(&work->job, NULL);
    return done;
}
