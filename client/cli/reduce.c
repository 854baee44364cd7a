// axfold reduce. Each tensor is reduced on its own, and one that fails does not stop the others.
#include "client/cli/command.h"
#include "client/cli/report.h"
#include "client/cli/text.h"
#include "client/formats/input.h"
#include "client/formats/output.h"
#include "client/formats/view_edit.h"

#include <string.h>

struct job {
    const struct options *options;
    axf_op ops[REPORT_MAX_OPS];
    size_t op_count;
    axf_client *client; // NULL until a tensor is ready for it, so that a typo starts no daemon
    bool abandoned;     // the daemon cannot be reached, and every other input would fail alike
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

static bool view_select(axf_view *view, const struct options *options, struct failure *failure)
{
    return (!options->slice || view_edit_slice(view, options->slice, failure)) &&
           (!(options->given & OPTION_BIT(RESHAPE)) ||
            view_edit_reshape(view, options->reshape_rank, options->reshape, failure));
}

static bool result_compute(axf_result **result, struct job *job, int descriptor,
                           const axf_view *view, struct failure *failure)
{
    const struct options *options = job->options;
    axf_reduce_options reduce = {
        .size = sizeof reduce,
        .axes = options->axis_count < 0 ? NULL : options->axes,
        .axis_count = options->axis_count < 0 ? 0 : (size_t)options->axis_count,
        .flags = (options->given & OPTION_BIT(KEEPDIMS) ? AXF_REDUCE_KEEPDIMS : 0) |
                 (options->omit_nan ? AXF_REDUCE_OMIT_NAN : 0),
        .ddof = options->ddof,
        .device = options->device,
    };
    axf_tensor *tensor = NULL;
    axf_status status = axf_tensor_from_file(&tensor, job->client, descriptor, view, NULL);
    if (status == AXF_OK)
        status = axf_reduce(result, tensor, job->ops, job->op_count, &reduce, NULL);
    axf_tensor_release(tensor);
    job->abandoned = status == AXF_ERROR_TIMEOUT || axf_descriptor(job->client) < 0;
    return status == AXF_OK || failure_set(failure, "%s", axf_message(job->client));
}

static bool result_save(const char *path, const struct report *report)
{
    const axf_tensor *tensor = axf_result_tensor(report->result, 0);
    const axf_view *view = axf_tensor_view(tensor);
    struct output_tensor output = {axf_op_name(report->ops[0]), view, axf_tensor_data(tensor),
                                   (size_t)axf_tensor_count(tensor) * axf_dtype_size(view->dtype)};
    struct failure failure;
    return output_write(path, &output, 1, &failure) || complain("%s: %s", path, failure.text);
}

static bool tensor_reduce(struct job *job, const char *path, const struct input_tensor *tensor)
{
    const struct options *options = job->options;
    struct failure failure;
    axf_view view = tensor->view;
    if (!view_select(&view, options, &failure))
        return complain("%s: %s", path, failure.text);
    if (!job->client && command_connect(&job->client, options, AXF_CONNECT_START) != AXF_OK) {
        job->abandoned = true;
        return complain("%s", axf_message(job->client));
    }
    axf_result *result = NULL;
    if (!result_compute(&result, job, tensor->descriptor, &view, &failure))
        return complain("%s: %s", path, failure.text);

    struct report report = {path, tensor->name, &view, job->ops, job->op_count, result};
    bool done = !options->output || result_save(options->output, &report);
    if (options->given & OPTION_BIT(JSON))
        report_print_json(&report);
    else if (!options->output)
        report_print_text(&report, options->operand_count > 2);
    axf_result_release(result);
    return done;
}

static bool input_reduce(struct job *job, const char *path)
{
    struct input input;
    struct failure failure;
    bool opened = input_open(&input, path, &failure) || complain("%s: %s", path, failure.text);
    bool done = opened;
    for (size_t i = 0; opened && i < input.tensor_count && !job->abandoned; i++)
        done = tensor_reduce(job, path, &input.tensors[i]) && done;
    input_close(&input);
    return done;
}

static bool job_prepare(struct job *job)
{
    const struct options *options = job->options;
    if (options->operand_count < 2)
        return complain("reduce needs an operation and an input, as in 'axfold reduce sum x.npy'");
    if (!ops_parse(job, options->operands[0]))
        return false;
    size_t result_count = job->op_count * (size_t)(options->operand_count - 1);
    struct failure failure;
    return !options->output || output_check(options->output, result_count, &failure) ||
           complain("%s: %s", options->output, failure.text);
}

static int reduce_run(const struct options *options)
{
    struct job job = {.options = options};
    if (!job_prepare(&job))
        return EXIT_TROUBLE;
    bool done = true;
    for (int i = 1; i < options->operand_count && !job.abandoned && !ferror(stdout); i++)
        done = input_reduce(&job, options->operands[i]) && done;
    axf_disconnect(job.client);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command reduce_command = {
    .name = "reduce",
    .operands = "OP[,OP...] INPUT...",
    .summary = "Reduce .npy files over any of their axes",
    .details = "Operations:\n"
               "  sum prod mean var std norm1 norm2 sumsq logsumexp min max absmax\n"
               "  argmin argmax any all count count_nonzero count_nan count_inf\n\n"
               "Examples:\n"
               "  axfold reduce max x.npy\n"
               "  axfold reduce mean,std images.npy --axis 0,1,2 --json\n"
               "  axfold reduce mean frames.npy --axis 0 --device cuda -o dark.npy\n",
    .options = OPTIONS_COMMON | OPTION_BIT(AXIS) | OPTION_BIT(KEEPDIMS) | OPTION_BIT(DDOF) |
               OPTION_BIT(NAN) | OPTION_BIT(SLICE) | OPTION_BIT(RESHAPE) | OPTION_BIT(OUTPUT) |
               OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = reduce_run,
};
