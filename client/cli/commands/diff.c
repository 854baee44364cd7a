// axfold diff. A window of pairs is in flight, so that the daemon never waits for this process. A
// pair that cannot be read is complained of and has no verdict, and the rest go on.
#include "client/cli/commands/command.h"
#include "client/cli/commands/diff_report.h"
#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/mask.h"
#include "client/cli/work/source.h"

#include <stdlib.h>

enum {
    WINDOW_PAIRS = 64
};

struct pending {
    struct comparison comparison;
    axf_result *result;
    axf_request *request; // NULL if the verdict needs no elements
};

struct diff {
    struct work *work;
    struct source sources[2];
    axf_tensor *mask;
    struct pending window[WINDOW_PAIRS]; // a ring
    size_t oldest, count;
    axf_progress progress; // through a
    struct diff_report report;
    bool whole; // nothing has failed
};

static bool diff_is_over(const struct diff *diff)
{
    return diff->work->abandoned || ferror(stdout);
}

// The daemon does not say which of the two it could not read.
static bool pair_check(struct diff *diff, const struct comparison *comparison, axf_status status)
{
    if (status == AXF_OK)
        return true;
    char *both;
    if (asprintf(&both, "%s and %s", comparison->sides[0].path, comparison->sides[1].path) < 0)
        return complain("out of memory");
    work_blame(diff->work, both, diff->sources[0].many ? comparison->sides[0].name : NULL);
    work_check(diff->work, status);
    work_blame(diff->work, NULL, NULL);
    free(both);
    return false;
}

static bool pending_judge(struct diff *diff, struct pending *pending)
{
    struct comparison *comparison = &pending->comparison;
    if (!pair_check(diff, comparison, axf_wait(pending->request, -1)))
        return false;
    struct diff_findings *findings = &comparison->findings;
    diff_findings_read(findings, &comparison->sides[0].view, pending->result);
    comparison->device = axf_result_device(pending->result);
    comparison->verdict = findings->mismatches > 0                ? VERDICT_DIFFERENT
                          : findings->measures[DIFF_MAX_ABS] == 0 ? VERDICT_EQUAL
                                                                  : VERDICT_CLOSE;
    return true;
}

static void oldest_finish(struct diff *diff)
{
    const struct options *options = diff->work->options;
    struct pending *pending = &diff->window[diff->oldest];
    if (diff_is_over(diff) || (pending->request && !pending_judge(diff, pending)))
        diff->whole = false;
    else
        diff_report_add(&diff->report, &pending->comparison, options->operands,
                        options->given & OPTION_BIT(JSON));
    diff->progress.done += packed_bytes(&pending->comparison.sides[0].view);
    if (diff->progress.total > 0)
        progress_advance(diff->progress.done, diff->progress.total);
    axf_request_release(pending->request);
    axf_result_release(pending->result);
    diff->oldest = (diff->oldest + 1) % WINDOW_PAIRS;
    diff->count--;
}

static bool side_select(struct side *side, struct source *source, struct work *work, size_t index)
{
    if (index == DIFF_ABSENT)
        return true;
    work_blame(work, source->operand, NULL);
    if (!source_select(source, work, index) || !source_measure(source, work))
        return false;
    *side = (struct side){source->path, source->name, source->key, source->view};
    return true;
}

static bool pair_send(struct diff *diff, struct pending *pending)
{
    struct work *work = diff->work;
    struct source *sources = diff->sources;
    const axf_view *view = &sources[0].view;
    struct failure failure;
    source_blame(&sources[0], work);
    if (view->rank > 0 && !diff_labels_check(sources[0].labels, sources[1].labels,
                                             view->shape[view->rank - 1], &failure))
        return work_fail(work, failure.text);
    for (int i = 1; i >= 0; i--) {
        source_blame(&sources[i], work);
        if (!source_attach(&sources[i], work))
            return false;
    }
    axf_reduce_options options = {
        .device = work->options->device, .atol = work->options->atol, .rtol = work->options->rtol};
    if (!mask_fit(&options.mask, diff->mask, &sources[0].view, work))
        return false;
    axf_status status = diff_start(&pending->result, sources[0].tensor, sources[1].tensor, &options,
                                   &pending->request);
    axf_tensor_release(options.mask);
    // A decoder knows best why it failed.
    for (int i = 0; i < 2 && status != AXF_OK; i++) {
        source_blame(&sources[i], work);
        if (!source_check(&sources[i], work, AXF_OK))
            return false;
    }
    return pair_check(diff, &pending->comparison, status);
}

static bool pair_start(struct diff *diff, const struct diff_pair *pair)
{
    struct pending *pending = &diff->window[(diff->oldest + diff->count) % WINDOW_PAIRS];
    *pending = (struct pending){0};
    struct comparison *comparison = &pending->comparison;
    struct side *sides = comparison->sides;
    for (int i = 0; i < 2; i++)
        if (!side_select(&sides[i], &diff->sources[i], diff->work, pair->indices[i]))
            return false;
    if (!sides[0].path || !sides[1].path)
        comparison->verdict = sides[0].path ? VERDICT_ONLY_A : VERDICT_ONLY_B;
    else if (!diff_shapes_agree(&sides[0].view, &sides[1].view))
        comparison->verdict = VERDICT_SHAPE;
    else if (!pair_send(diff, pending))
        return false;
    diff->count++;
    return true;
}

static void pairs_compare(struct diff *diff, const struct diff_pair *pairs, size_t count)
{
    struct work *work = diff->work;
    const struct source *sources = diff->sources;
    work_begin(work, sources[0].operand);
    if (count > 1 && progress_is_wanted())
        diff->progress.total = source_bytes(&sources[0], work->options);
    diff->whole = true;
    for (size_t i = 0; i < count && !diff_is_over(diff); i++) {
        diff->whole = pair_start(diff, &pairs[i]) && diff->whole;
        if (diff->count == WINDOW_PAIRS)
            oldest_finish(diff);
    }
    while (diff->count > 0)
        oldest_finish(diff);
    for (int i = 0; i < 2; i++)
        diff->whole = source_report(&sources[i], work, REMARK_DOUBT) && diff->whole;
    diff->whole = diff->whole && !diff_is_over(diff);
}

static void inputs_compare(struct diff *diff)
{
    struct work *work = diff->work;
    const char *const *operands = work->options->operands;
    if (!mask_open(&diff->mask, work))
        return;
    for (int i = 0; i < 2; i++) {
        struct reading reading = {.every = diff_takes_every(operands[i], operands[!i]),
                                  .pairing = true};
        if (!source_open(&diff->sources[i], work, operands[i], reading))
            return;
    }
    struct diff_pair *pairs;
    size_t count;
    struct failure failure;
    if (diff_pair_up(&pairs, &count, &diff->sources[0].input, &diff->sources[1].input, &failure))
        pairs_compare(diff, pairs, count);
    else
        complain("%s and %s: %s", operands[0], operands[1], failure.text);
    free(pairs);
}

static bool operands_check(const struct options *options)
{
    if (options->operand_count != 2)
        return complain("diff needs two inputs, as in 'axfold diff new.npy reference.npy'");
    return options->dash_count < 2 || complain("only one of the two can be standard input");
}

static int diff_run(struct work *work)
{
    if (!operands_check(work->options))
        return EXIT_TROUBLE;
    struct diff diff = {.work = work};
    inputs_compare(&diff);
    work_begin(work, NULL);
    bool printed =
        diff_report_close(&diff.report, diff.whole, work->options->given & OPTION_BIT(JSON));
    source_close(&diff.sources[0]);
    source_close(&diff.sources[1]);
    axf_tensor_release(diff.mask);
    return !printed || !diff.whole             ? EXIT_TROUBLE
           : diff_report_differs(&diff.report) ? EXIT_FOUND
                                               : EXIT_DONE;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "Compare two tensors, or two checkpoints by name, across dtypes",
    .details = "Elements mismatch where |a - b| > atol + rtol * |b|; NaN matches NaN. Each\n"
               "tensor that is not equal gets a row, with its max_abs_diff, max_rel_diff,\n"
               "rel_l2_error, cosine, count_mismatch and first_mismatch. The library has these\n"
               "over any axes, and dot too.\n"
               "Exit status: 0 all match, 1 there is a mismatch, a missing tensor or another\n"
               "shape, 2 something could not be read, whatever was found in the rest.\n\n"
               "Examples:\n"
               "  axfold diff output.npy reference.npy --atol 1e-6 --rtol 1e-3\n"
               "  axfold diff bf16.safetensors checkpoint/ --rtol 0.004\n"
               "  axfold diff @weight model.safetensors --match lm_head.weight --json\n",
    .options = OPTIONS_COMMON | OPTION_BIT(ATOL) | OPTION_BIT(RTOL) | OPTION_BIT(WHERE) |
               OPTIONS_INPUT | OPTIONS_VIEW | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = diff_run,
};
