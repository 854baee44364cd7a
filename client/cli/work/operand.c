#include "client/cli/work/operand.h"

#include "client/cli/work/column.h"
#include "client/jobs/elementwise.h"
#include "client/terminal/text.h"

#include <string.h>

static bool operand_read(axf_tensor **tensor, struct source *source, enum role role,
                         const struct options *options)
{
    const bool inverted = options->given & OPTION_BIT(WHERE_NOT);
    if (source->count > 1)
        return complain("%s: %s is one tensor, and this holds several; take one out with 'axfold "
                        "cp FILE @name --match NAME'",
                        source->operand, role_name(role, options->weights));
    if (!source_select(source, 0) || !source_make_seekable(source) || !source_attach(source))
        return false;
    *tensor = source->tensor;
    source->tensor = NULL;
    return role != ROLE_MASK || (source_check(source, mask_narrow(tensor, source->tabular)) &&
                                 (!inverted || job_check(source->job, mask_invert(tensor))));
}

const char *operand_name(const struct options *options, enum role role)
{
    return role == ROLE_MASK     ? options->where
           : role == ROLE_LABELS ? options->by
           : options->weights    ? options->weights
                                 : options->other;
}

static bool input_is_taken(const struct options *options, enum role role)
{
    bool taken = options->dash_count > 0;
    for (enum role earlier = ROLE_MASK; earlier < role; earlier++)
        taken |= operand_name(options, earlier) && strcmp(operand_name(options, earlier), "-") == 0;
    return taken;
}

bool operand_open(axf_tensor **tensor, struct source *source, enum role role, struct work *work)
{
    *tensor = NULL;
    const struct options *options = work->options;
    if (role == ROLE_MASK && (options->given & OPTIONS_MASKS) == OPTIONS_MASKS)
        return complain("give either --where or --where-not");
    const char *name = operand_name(options, role);
    if (!name)
        return true;
    if (strcmp(name, "-") == 0 && input_is_taken(options, role))
        return complain("%s and an input cannot both be standard input; put one in a file",
                        role_name(role, options->weights));
    const bool second = role == ROLE_OTHER && !options->weights;
    const bool gapped = second || (role != ROLE_LABELS && column_is_in_table(name));
    struct input_options plain = {.missing = gapped ? options->input.missing : NULL,
                                  .raw = second && options->input.raw,
                                  .dtype = role == ROLE_LABELS && column_is_in_table(name) ? AXF_I64
                                                                                           : 0};
    struct locator locator = locator_of(name, &plain);
    bool done = source_open(source, &work->job, &locator, (struct reading){0}) &&
                operand_read(tensor, source, role, options) && source_report(source, REMARK_DOUBT);
    job_begin(&work->job, NULL);
    return done;
}
