// A window of pairs is in flight, so that the daemon never waits for this process.
#include "client/jobs/diff/diff.h"

#include "client/common/array.h"
#include "client/jobs/axes.h"
#include "client/jobs/diff/alignment.h"
#include "client/lib/embedded.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_PAIRS = 64
};

// The places of the results that follow the measures.
enum {
    PLACE_MISMATCHES = DIFF_MEASURES,
    PLACE_FIRST,
    PLACE_ERROR,
    PLACE_REFERENCE,
    DIFF_OPS
};

// A pair's elements, compared in one alignment.
struct attempt {
    bool transposed;
    size_t number; // among those that were sent
    axf_result *result;
    axf_request *request;
};

struct pending {
    struct comparison comparison;
    struct pair_roles roles;
    bool guessed;
    struct attempt attempts[2];
    int attempt_count;
    struct distribution *distribution;
};

struct window {
    struct diff *diff;
    struct job *job;
    struct pending *pairs; // a ring
    size_t capacity, oldest, count, sent;
    struct foreach *foreach; // if they go together, and the ring then holds them all
    axf_progress progress;   // through a
    bool whole;              // nothing has failed
};

const axf_op diff_ops[DIFF_OPS] = {AXF_MAX_ABS_DIFF, AXF_MAX_REL_DIFF,   AXF_REL_L2_ERROR,
                                   AXF_COSINE,       AXF_COUNT_MISMATCH, AXF_FIRST_MISMATCH,
                                   AXF_L2_ERROR,     AXF_OTHER_NORM2};

bool diff_takes_every(const char *path, const char *other)
{
    return !path_is_folder(path) || (other && path_is_folder(other));
}

bool diff_labels_check(const char *const *a, const char *const *b, int64_t count,
                       struct failure *failure)
{
    if (!a || !b || count == 0)
        return true;
    const char **sorted = calloc((size_t)count, sizeof *sorted);
    if (!sorted)
        return failure_no_memory(failure);
    qsort(memcpy(sorted, b, (size_t)count * sizeof *b), (size_t)count, sizeof *b, strings_compare);
    int64_t i = 0;
    while (i < count && (strcmp(a[i], b[i]) == 0 ||
                         !bsearch(&a[i], sorted, (size_t)count, sizeof *b, strings_compare)))
        i++;
    free(sorted);
    return i == count ||
           failure_set(failure,
                       "the column '%.200s' stands elsewhere in the other table; pick "
                       "them by name with {columns}",
                       a[i]);
}

const char *verdict_name(int verdict)
{
    static const char *const names[] = {
#define X(constant, name) name,
        VERDICT_LIST(X)
#undef X
    };
    return names[verdict];
}

// Tells of a failure that concerns both sides, or of one that does not say which.
static bool both_fail(struct job *job, const char *a, const char *b, const char *tensor,
                      const struct failure *failure)
{
    char *both;
    if (asprintf(&both, "%s and %s", a, b) < 0)
        return job_no_memory(job);
    job_blame(job, both, tensor);
    if (failure->status)
        job_check(job, failure->status);
    else
        job_fail(job, failure);
    job_blame(job, NULL, NULL);
    free(both);
    return false;
}

static bool pair_check(struct window *window, const struct comparison *comparison,
                       axf_status status)
{
    const struct diff_side *sides = comparison->sides;
    return status == AXF_OK || both_fail(window->job, sides[0].path, sides[1].path,
                                         window->diff->sources[0]->many ? sides[0].name : NULL,
                                         &(struct failure){.status = status});
}

// ---- Verdicts

static bool attempt_read(struct diff_findings *findings, struct window *window,
                         struct comparison *comparison, const struct attempt *attempt)
{
    const axf_status status =
        window->foreach ? call_end(window->job->client,
                                   attempt->number > 0 || embedded->foreach_wait(window->foreach))
                        : axf_wait(attempt->request, -1);
    if (!pair_check(window, comparison, status))
        return false;
    const axf_result *result = window->foreach
                                   ? embedded->foreach_result(window->foreach, attempt->number)
                                   : attempt->result;
    *findings =
        (struct diff_findings){.error = (double)result_number(result, PLACE_ERROR, 0),
                               .reference = (double)result_number(result, PLACE_REFERENCE, 0),
                               .mismatches = (int64_t)result_number(result, PLACE_MISMATCHES, 0)};
    for (size_t i = 0; i < DIFF_MEASURES; i++)
        findings->measures[i] = *(const double *)axf_result_data(result, i);
    if (findings->mismatches > 0)
        view_locate(findings->first, &comparison->sides[0].view,
                    (int64_t)result_number(result, PLACE_FIRST, 0));
    snprintf(comparison->device, sizeof comparison->device, "%s", axf_result_device(result));
    return true;
}

static bool findings_are_better(const struct diff_findings *a, const struct diff_findings *b)
{
    return isfinite(a->error) && isfinite(b->error) ? a->error < b->error
                                                    : a->mismatches < b->mismatches;
}

static bool pending_judge(struct window *window, struct pending *pending)
{
    struct comparison *comparison = &pending->comparison;
    for (int i = 0; i < pending->attempt_count; i++) {
        struct diff_findings findings;
        if (!attempt_read(&findings, window, comparison, &pending->attempts[i]))
            return false;
        if (i > 0 && !findings_are_better(&findings, &comparison->findings))
            continue;
        comparison->findings = findings;
        comparison->transposed = pending->attempts[i].transposed;
        comparison->verdict = findings.mismatches > 0                ? VERDICT_DIFFERENT
                              : pending->guessed                     ? VERDICT_RENAMED
                              : findings.measures[DIFF_MAX_ABS] == 0 ? VERDICT_EQUAL
                                                                     : VERDICT_CLOSE;
    }
    return true;
}

static bool pending_report(struct diff *diff, struct pending *pending)
{
    const struct comparison *comparison = &pending->comparison;
    diff_total_add(&diff->total, comparison, pending->roles);
    const bool equal = comparison->device[0] && !comparison->transposed &&
                       comparison->findings.measures[DIFF_MAX_ABS] == 0;
    if ((diff->only_unequal && equal) ||
        (diff->only_failures && comparison->verdict < VERDICT_DIFFERENT))
        return true;
    if (diff->report && !diff->report(diff->context, comparison))
        return false;
    if (!diff->sources[0]->job->sheet)
        return true;
    struct distribution *distribution = pending->distribution;
    pending->distribution = NULL;
    return diff_row_add(diff, comparison, pending->roles, distribution);
}

static void pending_release(struct pending *pending)
{
    for (int i = 0; i < pending->attempt_count; i++) {
        axf_request_release(pending->attempts[i].request);
        axf_result_release(pending->attempts[i].result);
    }
    free(pending->distribution);
}

static void oldest_finish(struct window *window)
{
    struct pending *pending = &window->pairs[window->oldest];
    if (job_is_over(window->job) || !pending_judge(window, pending) ||
        !pending_report(window->diff, pending))
        window->whole = false;
    window->progress.done += packed_bytes(&pending->comparison.sides[0].view);
    if (window->progress.total > 0)
        window->job->front_end->advance(window->progress.done, window->progress.total);
    pending_release(pending);
    window->oldest = (window->oldest + 1) % window->capacity;
    window->count--;
}

// ---- Requests

static bool attempt_send(struct window *window, struct pending *pending,
                         const struct alignment *alignment)
{
    struct source *const *sources = window->diff->sources;
    for (int i = 1; i >= 0; i--) {
        source_blame(sources[i]);
        if (!source_attach_view(sources[i], &alignment->views[i]))
            return false;
    }
    struct attempt *attempt = &pending->attempts[pending->attempt_count++];
    *attempt = (struct attempt){.transposed = alignment->transposed, .number = window->sent++};
    if (window->foreach)
        return pair_check(
            window, &pending->comparison,
            call_end(window->job->client, embedded->foreach_add(window->foreach, sources[0]->tensor,
                                                                sources[1]->tensor)));
    axf_reduce_options options = window->diff->options;
    struct operands fitted;
    struct failure failure;
    if (!operands_fit(&fitted, &options, &alignment->views[0], -1, window->job->client, &failure))
        return job_fail_misfit(window->job, &failure);
    operands_give(&options, &fitted);
    options.other = sources[1]->tensor;
    axf_status status = axf_reduce(&attempt->result, sources[0]->tensor, diff_ops, DIFF_OPS,
                                   &options, &attempt->request);
    operands_release(&fitted);
    // A decoder knows best why it failed.
    for (int i = 0; i < 2 && status != AXF_OK; i++) {
        source_blame(sources[i]);
        if (!source_check(sources[i], AXF_OK))
            return false;
    }
    return pair_check(window, &pending->comparison, status);
}

static bool pair_picture(const struct diff *diff, struct pending *pending)
{
    struct source *const *sources = diff->sources;
    struct reduce_args args;
    args_init(&args,
              &(axf_reduce_options){.size = sizeof args.options, .device = diff->options.device});
    struct range range = {0};
    for (int i = 0; i < 2; i++) {
        source_blame(sources[i]);
        if (!source_attach_view(sources[i], &sources[i]->view) ||
            !source_check(sources[i], range_add(&range, &args, sources[i]->tensor, NULL)))
            return false;
    }
    return distribution_measure(&pending->distribution, sources,
                                (const axf_view[]){sources[0]->view, sources[1]->view}, 2, range,
                                diff->picturing.bins, diff->options.device);
}

static bool pair_send(struct window *window, struct pending *pending,
                      const struct alignment *alignments, int count)
{
    const struct diff *diff = window->diff;
    struct source *const *sources = diff->sources;
    const struct input_options *options = &sources[0]->options;
    const axf_view *view = &sources[0]->view;
    struct failure failure;
    source_blame(sources[0]);
    if (view->rank > 0 && !alignments->transposed &&
        !diff_labels_check(sources[0]->labels, sources[1]->labels, view->shape[view->rank - 1],
                           &failure))
        return job_fail(window->job, &failure);
    if (!diff->transposes &&
        !axes_check_pairing(sources[0]->axes, sources[1]->axes, "the other's", &failure))
        return job_fail(window->job, &failure);
    if (!axes_check_pairing(sources[0]->axes, diff->mask_axes, "the mask's", &failure))
        return job_fail(window->job, &failure);
    if (alignments->regrouped && (options->slice || options->reshape || diff->options.mask))
        return job_refuse(window->job, "the other side has its rows in another order, so it can be "
                                       "compared only as a whole");
    for (int i = 0; i < 2 && (count > 1 || diff->picturing.bins > 0); i++) {
        source_blame(sources[i]);
        if (!source_is_rereadable(sources[i]) && !source_make_seekable(sources[i]))
            return false;
    }
    for (int i = 0; i < count; i++)
        if (!attempt_send(window, pending, &alignments[i]))
            return false;
    return diff->picturing.bins == 0 || pair_picture(diff, pending);
}

static bool side_select(struct diff_side *side, struct source *source, size_t index)
{
    if (index == DIFF_ABSENT)
        return true;
    job_blame(source->job, source->operand, NULL);
    if (!source_select(source, index) || !source_measure(source))
        return false;
    *side =
        (struct diff_side){source->path, source->name, source->key, source->encoding, source->view};
    return true;
}

static bool pending_start(struct window *window, struct pending *pending,
                          const struct diff_pair *pair)
{
    struct source *const *sources = window->diff->sources;
    struct comparison *comparison = &pending->comparison;
    struct diff_side *sides = comparison->sides;
    for (int i = 0; i < 2; i++)
        if (!side_select(&sides[i], sources[i], pair->indices[i]))
            return false;
    pending->roles.model = sources[!sides[0].path]->model;
    if (!sides[0].path || !sides[1].path) {
        comparison->verdict = sides[0].path ? VERDICT_ONLY_A : VERDICT_ONLY_B;
        return true;
    }
    pending->guessed = pair->guessed;
    pending->roles.counter = sources[0]->counter && sources[1]->counter;
    pending->roles.tied = pair->tied;
    comparison->verdict = VERDICT_SHAPE;
    struct alignment alignments[2];
    const int count = alignments_list(alignments, sources, window->diff->transposes);
    return count == 0 || pair_send(window, pending, alignments, count);
}

static void pair_start(struct window *window, const struct diff_pair *pair)
{
    struct pending *pending = &window->pairs[(window->oldest + window->count) % window->capacity];
    *pending = (struct pending){0};
    if (pending_start(window, pending, pair)) {
        window->count++;
    } else {
        pending_release(pending);
        window->whole = false;
    }
}

static bool window_open(struct window *window, size_t count)
{
    const struct diff *diff = window->diff;
    struct job *job = window->job;
    const bool together = diff->together && diff->picturing.bins == 0;
    window->capacity = together && count > 0 ? count : WINDOW_PAIRS;
    if (!(window->pairs = calloc(window->capacity, sizeof *window->pairs)))
        return job_no_memory(job);
    if (!together ||
        (window->foreach = embedded->foreach_begin(job->client, diff_ops, DIFF_OPS, &diff->options,
                                                   count * (1 + diff->transposes))))
        return true;
    free(window->pairs);
    job_check(job, call_end(job->client, false));
    return false;
}

bool diff_compare(struct diff *diff, const struct diff_pair *pairs, size_t count)
{
    struct job *job = diff->sources[0]->job;
    struct window window = {
        .diff = diff, .job = job, .progress.total = source_bytes(diff->sources[0]), .whole = true};
    job_begin(job, diff->sources[0]->operand);
    if (!window_open(&window, count))
        return false;
    for (size_t i = 0; i < count && !job_is_over(job); i++) {
        pair_start(&window, &pairs[i]);
        if (window.count == window.capacity)
            oldest_finish(&window);
    }
    while (window.count > 0)
        oldest_finish(&window);
    if (window.foreach)
        embedded->foreach_end(window.foreach);
    free(window.pairs);
    for (int i = 0; i < 2; i++)
        window.whole = source_report(diff->sources[i], REMARK_DOUBT) && window.whole;
    const bool whole = window.whole && !job_is_over(job);
    return (!job->sheet || diff->total.compared < 2 || diff_row_add_total(diff, whole)) && whole;
}

bool diff_run(struct diff *diff)
{
    struct source *a = diff->sources[0], *b = diff->sources[1];
    struct diff_pair *pairs;
    size_t count;
    struct failure failure;
    bool whole = diff_pair_up(&pairs, &count, &a->input, &b->input, diff->pairing, &failure)
                     ? diff_compare(diff, pairs, count)
                     : both_fail(a->job, a->operand, b->operand, NULL, &failure);
    free(pairs);
    return whole;
}
