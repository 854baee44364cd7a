// axfold reduce. Each tensor is reduced on its own, and one that fails does not stop the others.
#include "client/cli/command.h"
#include "client/cli/destination.h"
#include "client/cli/report.h"
#include "client/cli/suggest.h"
#include "client/cli/text.h"

#include <string.h>
#include <unistd.h>

struct job {
    struct work *work;
    axf_op ops[REPORT_MAX_OPS];
    double parameters[REPORT_MAX_OPS];
    size_t op_count;
    axf_reduce_options reduce;
    struct destination destination;
    struct grid scalars; // a row for each tensor of the operand in hand
};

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

static bool last_axis_is_kept(const struct options *options, const axf_view *view)
{
    for (int i = 0; i < options->axis_count; i++)
        if (options->axes[i] == -1 || options->axes[i] == view->rank - 1)
            return false;
    return options->axis_count >= 0;
}

static bool tensor_admit(void *context, const struct source *source)
{
    struct job *job = context;
    struct recipe recipe;
    return recipe_reduce(&recipe, &source->view, job->ops, job->op_count, &job->reduce, job->work);
}

static axf_status tensor_start(void *context, struct visit *visit)
{
    const struct job *job = context;
    return axf_reduce(&visit->result, visit->tensor, job->ops, job->op_count, &job->reduce,
                      &visit->request);
}

static bool tensor_print(void *context, const struct visit *visit)
{
    struct job *job = context;
    const struct options *options = job->work->options;
    bool labelled = last_axis_is_kept(options, axf_tensor_view(visit->tensor));
    struct report report = {visit, job->ops, job->op_count, labelled ? visit->labels : NULL};
    bool among_inputs = options->operand_count > 2;
    bool among_tensors = visit->source->count > 1 || (among_inputs && visit->source->many);
    bool scalar = options->axis_count < 0 && !(options->given & OPTION_BIT(KEEPDIMS));
    if (options->given & OPTION_BIT(JSON)) {
        report_print_json(&report);
    } else if (among_tensors && scalar) {
        report_add_row(&job->scalars, &report);
    } else {
        report_print_title(among_inputs ? visit->path : NULL, among_tensors ? visit->name : NULL);
        report_print_text(&report, among_inputs || among_tensors);
    }
    return true;
}

static bool scalars_print(void *context, const struct source *source)
{
    struct job *job = context;
    bool among_inputs = job->work->options->operand_count > 2;
    if (among_inputs && job->scalars.count > 0)
        report_print_title(source->operand, NULL);
    return grid_print(&job->scalars, among_inputs ? "  " : "");
}

// Results that are printed must come to this process whole.
static bool tensor_store_and_print(struct job *job, struct source *source)
{
    if (!source_attach(source, job->work))
        return false;
    struct visit visit = visit_make(source);
    bool done = source_check(source, job->work,
                             axf_reduce(&visit.result, visit.tensor, job->ops, job->op_count,
                                        &job->reduce, NULL)) &&
                tensor_print(job, &visit) &&
                destination_store(&job->destination, source, job->ops, job->op_count, &job->reduce,
                                  visit.result);
    axf_result_release(visit.result);
    return done;
}

static bool tensor_store(void *context, struct source *source)
{
    struct job *job = context;
    bool done =
        job->work->options->given & OPTION_BIT(JSON)
            ? tensor_store_and_print(job, source)
            : destination_reduce(&job->destination, source, job->ops, job->op_count, &job->reduce);
    job->work->abandoned |= job->destination.spoilt;
    return done;
}

static bool limit_prepare(struct job *job)
{
    const struct options *options = job->work->options;
    bool taken = false;
    for (size_t i = 0; i < job->op_count; i++) {
        if (job->ops[i] == AXF_COUNT_BEYOND || job->ops[i] == AXF_FIRST_BEYOND) {
            job->parameters[i] = options->max_abs;
            taken = true;
        }
    }
    return taken || !(options->given & OPTION_BIT(MAX_ABS)) ||
           complain("--max-abs is the limit of count_beyond and first_beyond; ask for one of them");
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
        .parameters = job->parameters,
    };
    if (!ops_parse(job, options->operands[0]) || !limit_prepare(job))
        return false;
    if (axf_op_from_name(options->operands[1]) && access(options->operands[1], F_OK) != 0)
        return complain("'%s' is no file; join operations with commas, as in '%s,%s'",
                        options->operands[1], options->operands[0], options->operands[1]);
    job->scalars = (struct grid){.columns = 1 + job->op_count, .left_columns = 1};
    return true;
}

static int reduce_run(struct work *work)
{
    const struct options *options = work->options;
    struct job job = {.work = work};
    if (!job_prepare(&job))
        return EXIT_TROUBLE;
    int input_count = options->operand_count - 1;
    struct walker printing = {.admit = tensor_admit,
                              .start = tensor_start,
                              .finish = tensor_print,
                              .leave = scalars_print,
                              .context = &job};
    struct walker storing = {.admit = tensor_admit, .handle = tensor_store, .context = &job};
    bool done =
        destination_open(&job.destination, work, options->output, (size_t)input_count,
                         job.op_count) &&
        walk_run(work, options->operands + 1, input_count, options->output ? &storing : &printing);
    return destination_close(&job.destination, done) ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command reduce_command = {
    .name = "reduce",
    .operands = "OP[,OP...] INPUT...",
    .summary = "Reduce files, pipes and resident tensors over any of their axes",
    .details = "Operations:\n"
               "  sum prod mean var std norm1 norm2 sumsq logsumexp min max absmax\n"
               "  argmin argmax any all count count_nonzero count_nan count_inf\n"
               "  count_beyond first_beyond (elements past --max-abs, or not finite)\n\n"
               "Examples:\n"
               "  axfold reduce max x.npy\n"
               "  axfold reduce mean,std images.npy --axis 0,1,2 --json\n"
               "  axfold reduce mean frames.npy --axis 0 --device cuda -o dark.npy\n"
               "  axfold reduce sum @frames --axis 1,2 -o @totals\n"
               "  axfold reduce absmax model.safetensors --axis -1 -o scales.npz\n"
               "  axfold reduce mean,std readings.csv --axis 0\n"
               "  zcat x.npy.gz | axfold reduce min,max -\n",
    .options = OPTIONS_COMMON | OPTION_BIT(AXIS) | OPTION_BIT(KEEPDIMS) | OPTION_BIT(DDOF) |
               OPTION_BIT(NAN) | OPTION_BIT(MAX_ABS) | OPTIONS_INPUT | OPTIONS_VIEW |
               OPTIONS_NAMING | OPTION_BIT(OUTPUT) | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = reduce_run,
};
