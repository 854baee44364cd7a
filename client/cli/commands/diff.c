// axfold diff
#include "client/cli/commands/command.h"
#include "client/cli/commands/diff_report.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/operand.h"

static bool inputs_compare(struct source sources[2], struct diff *diff, struct work *work)
{
    const struct options *options = work->options;
    if (!operand_open(&diff->options.mask, NULL, ROLE_MASK, work))
        return false;
    for (int i = 0; i < 2; i++) {
        struct reading reading = {.every =
                                      diff_takes_every(options->operands[i], options->operands[!i]),
                                  .pairing = true};
        if (!source_open(&sources[i], &work->job, &options->locators[i], reading))
            return false;
    }
    return diff_run(diff);
}

static bool operands_check(const struct options *options)
{
    if (options->operand_count != 2)
        return complain("diff needs two inputs, as in 'axfold diff new.npy reference.npy'");
    return options->dash_count < 2 || complain("only one of the two can be standard input");
}

static int diff_command_run(struct work *work)
{
    const struct options *options = work->options;
    if (!operands_check(options))
        return EXIT_TROUBLE;
    struct source sources[2] = {0};
    struct diff_report report = {.operands = options->operands,
                                 .json = options->given & OPTION_BIT(JSON)};
    struct diff diff = {.sources = {&sources[0], &sources[1]},
                        .options = {.size = sizeof diff.options,
                                    .device = options->device,
                                    .atol = options->atol,
                                    .rtol = options->rtol},
                        .report = diff_report_add,
                        .context = &report};
    bool whole = inputs_compare(sources, &diff, work);
    job_begin(&work->job, NULL);
    bool printed = diff_report_close(&report, whole);
    source_close(&sources[0]);
    source_close(&sources[1]);
    axf_tensor_release(diff.options.mask);
    return !printed || !whole             ? EXIT_TROUBLE
           : diff_report_differs(&report) ? EXIT_FOUND
                                          : EXIT_DONE;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "Compare two tensors, or two checkpoints by name, across dtypes",
    .details = "Elements mismatch where |a - b| > atol + rtol * |b|; NaN matches NaN. Each\n"
               "tensor that is not equal gets a row, with its max_abs_diff, max_rel_diff,\n"
               "rel_l2_error, cosine, count_mismatch and first_mismatch. reduce --other has\n"
               "these over any axes, and dot too.\n"
               "Exit status: 0 all match, 1 there is a mismatch, a missing tensor or another\n"
               "shape, 2 something could not be read, whatever was found in the rest.\n\n"
               "Examples:\n"
               "  axfold diff output.npy reference.npy --atol 1e-6 --rtol 1e-3\n"
               "  axfold diff bf16.safetensors checkpoint/ --rtol 0.004\n"
               "  axfold diff @weight model.safetensors --match lm_head.weight --json\n",
    .options = OPTIONS_COMMON | OPTION_BIT(ATOL) | OPTION_BIT(RTOL) | OPTION_BIT(WHERE) |
               OPTIONS_INPUT | OPTIONS_VIEW | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = diff_command_run,
};
