// axfold diff. Text leaves out the tensors that are equal, and JSON has them all.
#include "client/jobs/diff/diff.h"
#include "client/cli/commands/command.h"
#include "client/cli/terminal/grid.h"
#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/operand.h"
#include "client/cli/work/report.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

enum {
    DIGITS = 5,
    COSINE_DIGITS = 9 // what matters lies after a run of nines
};

struct diff_report {
    const char *const *operands;
    bool json;
    // These start as zeros.
    struct grid measured, unmatched;
    size_t counts[VERDICT_COUNT];
};

static const char *const headings[] = {"tensor", "dtype",  "shape",      "max_abs", "max_rel",
                                       "rel_l2", "cosine", "mismatches", "first",   NULL};

static const struct diff_side *side_present(const struct comparison *comparison)
{
    return &comparison->sides[!comparison->sides[0].path];
}

static void json_print(const struct comparison *comparison)
{
    progress_erase();
    json_print_text("{\"tensor\":", side_present(comparison)->name);
    printf(",\"verdict\":\"%s\"", verdict_name(comparison->verdict));
    for (int i = 0; i < 2; i++) {
        const struct diff_side *side = &comparison->sides[i];
        printf(",\"%c\":", "ab"[i]);
        if (side->path)
            report_print_head(side->path, side->name, &side->view, NULL);
        fputs(side->path ? "}" : "null", stdout);
    }
    if (comparison->device[0]) {
        const struct diff_findings *findings = &comparison->findings;
        json_print_text(",\"device\":", comparison->device);
        for (int i = 0; i < DIFF_MEASURES; i++) {
            printf(",\"%s\":", axf_op_name(diff_ops[i]));
            report_print_number(AXF_F64, findings->measures, i);
        }
        char first[SHAPE_TEXT_BYTES];
        shape_format(first, findings->first, comparison->sides[0].view.rank);
        printf(",\"count_mismatch\":%" PRId64 ",\"first_mismatch\":%s", findings->mismatches,
               findings->mismatches ? first : "null");
    }
    puts("}");
}

static void measured_add(struct grid *grid, const struct comparison *comparison)
{
    grid->left_columns = 3;
    if (grid->count == 0)
        grid_add_headings(grid, headings);
    const struct diff_findings *findings = &comparison->findings;
    const axf_view *a = &comparison->sides[0].view, *b = &comparison->sides[1].view;
    char text[SHAPE_TEXT_BYTES];
    grid_add(grid, COLOUR_PLAIN, comparison->sides[0].key);
    snprintf(text, sizeof text, a->dtype == b->dtype ? "%s" : "%s/%s", axf_dtype_name(a->dtype),
             axf_dtype_name(b->dtype));
    grid_add(grid, COLOUR_PLAIN, text);
    grid_add(grid, COLOUR_PLAIN, shape_format(text, a->shape, a->rank));
    for (int i = 0; i < DIFF_MEASURES; i++) {
        double measure = findings->measures[i];
        snprintf(text, sizeof text, "%.*g", i == DIFF_COSINE ? COSINE_DIGITS : DIGITS, measure);
        grid_add(grid, COLOUR_PLAIN, isnan(measure) ? "nan" : text);
    }
    grid_add_count(grid, findings->mismatches ? COLOUR_BAD : COLOUR_PLAIN, findings->mismatches);
    grid_add(grid, findings->mismatches ? COLOUR_PLAIN : COLOUR_FAINT,
             findings->mismatches ? shape_format(text, findings->first, a->rank) : "-");
}

static void unmatched_add(struct grid *grid, const struct comparison *comparison,
                          const char *const operands[2])
{
    const axf_view *a = &comparison->sides[0].view, *b = &comparison->sides[1].view;
    char text[PATH_MAX], shapes[2][SHAPE_TEXT_BYTES];
    if (comparison->verdict == VERDICT_SHAPE)
        snprintf(text, sizeof text, "shapes differ: %s and %s",
                 shape_format(shapes[0], a->shape, a->rank),
                 shape_format(shapes[1], b->shape, b->rank));
    else
        snprintf(text, sizeof text, "only in %s", operands[comparison->verdict == VERDICT_ONLY_B]);
    grid->columns = grid->left_columns = 2;
    grid_add(grid, COLOUR_PLAIN, side_present(comparison)->key);
    grid_add(grid, COLOUR_BAD, text);
}

static bool diff_report_add(void *context, const struct comparison *comparison)
{
    struct diff_report *report = context;
    report->counts[comparison->verdict]++;
    if (report->json)
        json_print(comparison);
    else if (!comparison->device[0])
        unmatched_add(&report->unmatched, comparison, report->operands);
    else if (comparison->verdict != VERDICT_EQUAL)
        measured_add(&report->measured, comparison);
    return true;
}

static size_t verdicts_count(const struct diff_report *report, int first)
{
    size_t count = 0;
    for (int verdict = first; verdict < VERDICT_COUNT; verdict++)
        count += report->counts[verdict];
    return count;
}

static bool diff_report_close(struct diff_report *report, bool whole)
{
    bool printed = grid_print(&report->measured, "");
    printed = grid_print(&report->unmatched, "") && printed;
    size_t close = report->counts[VERDICT_CLOSE];
    if (!report->json)
        report_print_tally(report->counts[VERDICT_EQUAL] + close,
                           verdicts_count(report, VERDICT_EQUAL),
                           close ? "within the tolerance" : "equal", whole);
    return printed;
}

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
    if (!printed || !whole)
        return EXIT_TROUBLE;
    // Tensors that are close are no finding.
    return verdicts_count(&report, VERDICT_DIFFERENT) > 0 ? EXIT_FOUND : EXIT_DONE;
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
