// axfold reduce. Each tensor is reduced on its own, and one that fails does not stop the others.
#include "client/cli/command.h"
#include "client/cli/destination.h"
#include "client/cli/progress.h"
#include "client/cli/report.h"
#include "client/cli/text.h"

#include <string.h>

struct job {
    struct work *work;
    axf_op ops[REPORT_MAX_OPS];
    size_t op_count;
    axf_reduce_options reduce;
};

static bool op_refuse(const char *name, size_t length)
{
    char known[512] = "";
    for (axf_op op = 1; axf_op_name(op); op++) {
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", axf_op_name(op));
    }
    return complain("unknown operation '%.*s'; use %s", (int)length, name, known);
}

static bool ops_parse(struct job *job, const char *list)
{
    for (const char *next = list;; next++) {
        size_t length = strcspn(next, ",");
        char name[32];
        snprintf(name, sizeof name, "%.*s", (int)length, next);
        axf_op op = axf_op_from_name(name);
        if (!op)
            return op_refuse(next, length);
        for (size_t i = 0; i < job->op_count; i++)
            if (job->ops[i] == op)
                return complain("operation %s is repeated", name);
        if (job->op_count == REPORT_MAX_OPS)
            return complain("there are more than %d operations", REPORT_MAX_OPS);
        job->ops[job->op_count++] = op;
        next += length;
        if (!*next)
            return true;
    }
}

// Brings the results to this process to print them, and stores them too if that is asked for.
static bool results_print(struct job *job, struct source *source)
{
    struct work *work = job->work;
    const struct options *options = work->options;
    axf_result *result = NULL;
    if (!source_attach(source, work) ||
        !work_check(
            work, axf_reduce(&result, source->tensor, job->ops, job->op_count, &job->reduce, NULL)))
        return false;

    bool done = !options->output ||
                destination_store_result(work, options->output, source, result, job->ops[0]);
    struct report report = {source->operand, source->name,  &source->view,
                            job->ops,        job->op_count, result};
    progress_erase();
    if (options->given & OPTION_BIT(JSON))
        report_print_json(&report);
    else
        report_print_text(&report, options->operand_count > 2);
    axf_result_release(result);
    return done;
}

static bool tensor_reduce(struct job *job, struct source *source)
{
    const struct options *options = job->work->options;
    if (!options->output || (options->given & OPTION_BIT(JSON)))
        return results_print(job, source);
    struct recipe recipe;
    return recipe_reduce(&recipe, &source->view, job->ops[0], &job->reduce, job->work) &&
           destination_store(job->work, options->output, source, &recipe);
}

static bool input_reduce(struct job *job, const char *operand)
{
    struct source source;
    bool opened = source_open(&source, job->work, operand);
    bool done = opened;
    for (size_t i = 0; opened && i < source.count && !job->work->abandoned; i++)
        done = source_select(&source, job->work, i) && tensor_reduce(job, &source) && done;
    source_close(&source);
    return done;
}

static bool job_prepare(struct job *job)
{
    const struct options *options = job->work->options;
    if (options->operand_count < 2)
        return complain("reduce needs an operation and an input, as in 'axfold reduce sum x.npy'");
    job->reduce = (axf_reduce_options){
        .size = sizeof job->reduce,
        .axes = options->axis_count < 0 ? NULL : options->axes,
        .axis_count = options->axis_count < 0 ? 0 : (size_t)options->axis_count,
        .flags = (options->given & OPTION_BIT(KEEPDIMS) ? AXF_REDUCE_KEEPDIMS : 0) |
                 (options->omit_nan ? AXF_REDUCE_OMIT_NAN : 0),
        .ddof = options->ddof,
        .device = options->device,
    };
    return ops_parse(job, options->operands[0]) &&
           destination_check(job->work, options->output,
                             job->op_count * (size_t)(options->operand_count - 1));
}

static int reduce_run(struct work *work)
{
    const struct options *options = work->options;
    struct job job = {.work = work};
    if (!job_prepare(&job))
        return EXIT_TROUBLE;
    bool done = true;
    for (int i = 1; i < options->operand_count && !work->abandoned && !ferror(stdout); i++)
        done = input_reduce(&job, options->operands[i]) && done;
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command reduce_command = {
    .name = "reduce",
    .operands = "OP[,OP...] INPUT...",
    .summary = "Reduce files, pipes and resident tensors over any of their axes",
    .details = "Operations:\n"
               "  sum prod mean var std norm1 norm2 sumsq logsumexp min max absmax\n"
               "  argmin argmax any all count count_nonzero count_nan count_inf\n\n"
               "Examples:\n"
               "  axfold reduce max x.npy\n"
               "  axfold reduce mean,std images.npy --axis 0,1,2 --json\n"
               "  axfold reduce mean frames.npy --axis 0 --device cuda -o dark.npy\n"
               "  axfold reduce sum @frames --axis 1,2 -o @totals\n"
               "  zcat x.npy.gz | axfold reduce min,max -\n",
    .options = OPTIONS_COMMON | OPTION_BIT(AXIS) | OPTION_BIT(KEEPDIMS) | OPTION_BIT(DDOF) |
               OPTION_BIT(NAN) | OPTIONS_VIEW | OPTIONS_NAMING | OPTION_BIT(OUTPUT) |
               OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = reduce_run,
};
