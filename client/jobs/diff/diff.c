// A window of pairs is in flight, so that the daemon never waits for this process.
#include "client/jobs/diff/diff.h"

#include "client/lib/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_PAIRS = 64
};

struct pending {
    struct comparison comparison;
    bool sent;     // the verdict needs the elements
    size_t number; // among those that were sent
    axf_result *result;
    axf_request *request;
};

struct window {
    const struct diff *diff;
    struct job *job;
    struct pending *pairs; // a ring
    size_t capacity, oldest, count, sent;
    struct foreach *foreach; // if they go together, and the ring then holds them all
    axf_progress progress;   // through a
    bool whole;              // nothing has failed
};

const axf_op diff_ops[DIFF_MEASURES + 2] = {AXF_MAX_ABS_DIFF,   AXF_MAX_REL_DIFF,
                                            AXF_REL_L2_ERROR,   AXF_COSINE,
                                            AXF_COUNT_MISMATCH, AXF_FIRST_MISMATCH};

bool diff_takes_every(const char *path, const char *other)
{
    return !path_is_folder(path) || (other && path_is_folder(other));
}

static int text_compare(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

bool diff_labels_check(const char *const *a, const char *const *b, int64_t count,
                       struct failure *failure)
{
    if (!a || !b || count == 0)
        return true;
    const char **sorted = calloc((size_t)count, sizeof *sorted);
    if (!sorted)
        return failure_no_memory(failure);
    qsort(memcpy(sorted, b, (size_t)count * sizeof *b), (size_t)count, sizeof *b, text_compare);
    int64_t i = 0;
    while (i < count && (strcmp(a[i], b[i]) == 0 ||
                         !bsearch(&a[i], sorted, (size_t)count, sizeof *b, text_compare)))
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

static axf_status pending_wait(struct window *window, struct pending *pending)
{
    if (!window->foreach)
        return axf_wait(pending->request, -1);
    return call_end(window->job->client,
                    pending->number > 0 || embedded->foreach_wait(window->foreach));
}

static bool pending_judge(struct window *window, struct pending *pending)
{
    struct comparison *comparison = &pending->comparison;
    if (!pair_check(window, comparison, pending_wait(window, pending)))
        return false;
    const axf_result *result = window->foreach
                                   ? embedded->foreach_result(window->foreach, pending->number)
                                   : pending->result;
    struct diff_findings *findings = &comparison->findings;
    for (size_t i = 0; i < DIFF_MEASURES; i++)
        findings->measures[i] = *(const double *)axf_result_data(result, i);
    findings->mismatches = (int64_t)result_number(result, DIFF_MEASURES, 0);
    if (findings->mismatches > 0)
        view_locate(findings->first, &comparison->sides[0].view,
                    (int64_t)result_number(result, DIFF_MEASURES + 1, 0));
    snprintf(comparison->device, sizeof comparison->device, "%s", axf_result_device(result));
    comparison->verdict = findings->mismatches > 0                ? VERDICT_DIFFERENT
                          : findings->measures[DIFF_MAX_ABS] == 0 ? VERDICT_EQUAL
                                                                  : VERDICT_CLOSE;
    return true;
}

static void oldest_finish(struct window *window)
{
    struct pending *pending = &window->pairs[window->oldest];
    if (job_is_over(window->job) || (pending->sent && !pending_judge(window, pending)) ||
        !window->diff->report(window->diff->context, &pending->comparison))
        window->whole = false;
    window->progress.done += packed_bytes(&pending->comparison.sides[0].view);
    if (window->progress.total > 0)
        window->job->front_end->advance(window->progress.done, window->progress.total);
    axf_request_release(pending->request);
    axf_result_release(pending->result);
    window->oldest = (window->oldest + 1) % window->capacity;
    window->count--;
}

static bool side_select(struct diff_side *side, struct source *source, size_t index)
{
    if (index == DIFF_ABSENT)
        return true;
    job_blame(source->job, source->operand, NULL);
    if (!source_select(source, index) || !source_measure(source))
        return false;
    *side = (struct diff_side){source->path, source->name, source->key, source->view};
    return true;
}

static bool pair_send(struct window *window, struct pending *pending)
{
    struct source *const *sources = window->diff->sources;
    const axf_view *view = &sources[0]->view;
    struct failure failure;
    source_blame(sources[0]);
    if (view->rank > 0 && !diff_labels_check(sources[0]->labels, sources[1]->labels,
                                             view->shape[view->rank - 1], &failure))
        return job_fail(window->job, &failure);
    for (int i = 1; i >= 0; i--) {
        source_blame(sources[i]);
        if (!source_attach(sources[i]))
            return false;
    }
    pending->sent = true;
    pending->number = window->sent++;
    if (window->foreach)
        return pair_check(
            window, &pending->comparison,
            call_end(window->job->client, embedded->foreach_add(window->foreach, sources[0]->tensor,
                                                                sources[1]->tensor)));
    axf_reduce_options options = window->diff->options;
    struct operands fitted;
    if (!operands_fit(&fitted, &options, view, -1, window->job->client, &failure))
        return job_fail_misfit(window->job, &failure);
    operands_give(&options, &fitted);
    options.other = sources[1]->tensor;
    axf_status status =
        axf_reduce(&pending->result, sources[0]->tensor, diff_ops,
                   sizeof diff_ops / sizeof diff_ops[0], &options, &pending->request);
    operands_release(&fitted);
    // A decoder knows best why it failed.
    for (int i = 0; i < 2 && status != AXF_OK; i++) {
        source_blame(sources[i]);
        if (!source_check(sources[i], AXF_OK))
            return false;
    }
    return pair_check(window, &pending->comparison, status);
}

static bool pair_start(struct window *window, const struct diff_pair *pair)
{
    struct pending *pending = &window->pairs[(window->oldest + window->count) % window->capacity];
    *pending = (struct pending){0};
    struct comparison *comparison = &pending->comparison;
    struct diff_side *sides = comparison->sides;
    for (int i = 0; i < 2; i++)
        if (!side_select(&sides[i], window->diff->sources[i], pair->indices[i]))
            return false;
    if (!sides[0].path || !sides[1].path)
        comparison->verdict = sides[0].path ? VERDICT_ONLY_A : VERDICT_ONLY_B;
    else if (!shapes_agree(&sides[0].view, &sides[1].view))
        comparison->verdict = VERDICT_SHAPE;
    else if (!pair_send(window, pending))
        return false;
    window->count++;
    return true;
}

static bool window_open(struct window *window, size_t count)
{
    const struct diff *diff = window->diff;
    struct job *job = window->job;
    window->capacity = diff->together && count > 0 ? count : WINDOW_PAIRS;
    if (!(window->pairs = calloc(window->capacity, sizeof *window->pairs)))
        return job_no_memory(job);
    if (!diff->together ||
        (window->foreach = embedded->foreach_begin(
             job->client, diff_ops, sizeof diff_ops / sizeof diff_ops[0], &diff->options, count)))
        return true;
    free(window->pairs);
    job_check(job, call_end(job->client, false));
    return false;
}

bool diff_compare(const struct diff *diff, const struct diff_pair *pairs, size_t count)
{
    struct job *job = diff->sources[0]->job;
    struct window window = {
        .diff = diff, .job = job, .progress.total = source_bytes(diff->sources[0]), .whole = true};
    job_begin(job, diff->sources[0]->operand);
    if (!window_open(&window, count))
        return false;
    for (size_t i = 0; i < count && !job_is_over(job); i++) {
        window.whole = pair_start(&window, &pairs[i]) && window.whole;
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
    return window.whole && !job_is_over(job);
}

bool diff_run(const struct diff *diff)
{
    struct source *a = diff->sources[0], *b = diff->sources[1];
    struct diff_pair *pairs;
    size_t count;
    struct failure failure;
    bool whole = diff_pair_up(&pairs, &count, &a->input, &b->input, &failure)
                     ? diff_compare(diff, pairs, count)
                     : both_fail(a->job, a->operand, b->operand, NULL, &failure);
    free(pairs);
    return whole;
}
