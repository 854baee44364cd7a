// Python as a job's front end. What the job tells is kept, for Python to raise or warn of
// afterwards.
#include "client/common/array.h"
#include "client/jobs/join.h"
#include "client/python/shim/shim.h"
#include "proto/spin.h"

#include <stdio.h>

enum {
    SIGNALS_INTERVAL_NS = 100 * 1000 * 1000
};

struct call {
    struct job job; // comes first
    axf_status status;
    char *message;
    struct remarks omissions;
    struct source sources[2];
    size_t source_count;
    int64_t signals_checked_at;

    struct reduce_args args;
    struct join join;
    axf_result *result; // of the joined copy, where no state would do
    struct outcome outcome;

    struct comparison *comparisons;
    size_t count, capacity;
};

static void failure_keep(struct job *job, axf_status status, const char *cause, bool misfit)
{
    (void)misfit;
    struct call *call = (struct call *)job;
    job->abandoned = true;
    if (call->status)
        return;
    call->status = status;
    const char *subject = job->subject ? job->subject : "",
               *tensor = job->tensor ? job->tensor : "";
    if (asprintf(&call->message, "%s%s%s%s%s", subject, *subject ? ": " : "", tensor,
                 *tensor ? ": " : "", cause) < 0)
        call->message = NULL;
}

static void omission_keep(struct job *job, const char *omission)
{
    struct failure failure;
    if (!remarks_add(&((struct call *)job)->omissions, REMARK_OMISSION, &failure, "%s", omission))
        job_fail(job, &failure);
}

// The library looks for signals only during a long request, and a job may be many short ones.
static bool is_interrupted(struct job *job)
{
    struct call *call = (struct call *)job;
    int64_t now = monotonic_ns();
    if (now - call->signals_checked_at < SIGNALS_INTERVAL_NS)
        return false;
    call->signals_checked_at = now;
    return axp_signals_check(job->progress_context, NULL) && !job_refuse(job, "cancelled");
}

axf_status axp_call_create(struct call **call, axf_client *client, void *exception)
{
    static const struct front_end python = {
        .fail = failure_keep, .mention = omission_keep, .is_deserted = is_interrupted};
    *call = calloc(1, sizeof **call);
    if (!*call)
        return AXF_ERROR_NO_MEMORY;
    (*call)->job = (struct job){.front_end = &python,
                                .client = client,
                                .progress = axp_signals_check,
                                .progress_context = exception};
    (*call)->signals_checked_at = monotonic_ns();
    return AXF_OK;
}

void axp_call_release(struct call *call)
{
    for (size_t i = 0; i < call->source_count; i++)
        source_close(&call->sources[i]);
    axf_result_release(call->result);
    join_close(&call->join);
    remarks_free(&call->omissions);
    free(call->comparisons);
    free(call->message);
    free(call);
}

const char *axp_call_failure(axf_status *status, const struct call *call)
{
    *status = call->message ? call->status : AXF_ERROR_NO_MEMORY;
    return call->message ? call->message : "out of memory";
}

const char *axp_call_omission(struct call *call, size_t index)
{
    for (size_t i = 0; index == 0 && i < call->source_count; i++)
        source_report(&call->sources[i], 0);
    return index < call->omissions.count ? call->omissions.items[index].text : NULL;
}

struct source *axp_source_open(struct call *call, const struct locator *locator,
                               const struct reading *reading)
{
    struct source *source = &call->sources[call->source_count++];
    return source_open(source, &call->job, locator, *reading) ? source : NULL;
}

bool axp_source_single(struct source *source)
{
    job_blame(source->job, source->operand, NULL);
    if (source->count <= 1)
        return source->count ? source_select(source, 0)
                             : job_refuse(source->job, "it holds no tensor");
    struct failure failure;
    failure_set(&failure,
                "it holds %zu tensors; pick one, as in axfold.File('%.200s', '%.150s'), or join "
                "them with {concat}",
                source->count, source->operand, source->input.tensors[0].key);
    return job_fail(source->job, &failure);
}

static bool copy_reduce(struct call *call, struct failure *failure)
{
    struct reduce_args *args = &call->args;
    axf_client *client = call->job.client;
    axf_tensor *copy = NULL;
    bool done = concat_attach(&copy, &call->join.concat, failure) &&
                (!call->join.ranging || range_find(args, copy, client, failure)) &&
                failure_check(
                    failure, client,
                    axf_reduce(&call->result, copy, args->ops, args->count, &args->options, NULL));
    if (done)
        outcome_read(&call->outcome, call->result, axf_tensor_view(copy));
    axf_tensor_release(copy);
    return done;
}

const struct outcome *axp_join(struct call *call, const struct locator *inputs, int count,
                               const axf_op *ops, size_t op_count, axf_reduce_options *options,
                               bool ranging, bool floats)
{
    struct join *join = &call->join;
    *join = (struct join){.job = &call->job,
                          .concat.args = &call->args,
                          .use = table_use_of(options),
                          .floats = floats,
                          .ranging = ranging};
    struct failure failure;
    args_init(&call->args, options);
    bool done = true;
    for (size_t i = 0; done && i < op_count; i++)
        done = args_add(&call->args, ops[i], options->parameters[i], NULL, &failure) ||
               job_fail(&call->job, &failure);
    done = done && join_run(join, inputs, count) &&
           ((join->concat.way == CONCAT_COPY
                 ? copy_reduce(call, &failure)
                 : concat_finish(&call->outcome, &join->concat, &failure)) ||
            job_fail(&call->job, &failure));
    options->range_low = call->args.options.range_low;
    options->range_high = call->args.options.range_high;
    return done ? &call->outcome : NULL;
}

static bool comparison_keep(void *context, const struct comparison *comparison)
{
    struct call *call = context;
    struct comparison *kept =
        array_reserve(call->comparisons, &call->capacity, call->count, sizeof *kept);
    if (!kept)
        return job_refuse(&call->job, "out of memory");
    call->comparisons = kept;
    kept[call->count++] = *comparison;
    return true;
}

bool axp_diff(const struct comparison **comparisons, size_t *count, struct call *call,
              const axf_reduce_options *options, bool by_name)
{
    struct diff diff = {{&call->sources[0], &call->sources[1]}, *options, comparison_keep, call};
    bool whole = by_name ? diff_run(&diff) : diff_compare(&diff, &(struct diff_pair){{0, 0}}, 1);
    *comparisons = call->comparisons;
    *count = call->count;
    return whole;
}
