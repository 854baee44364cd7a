// axfold reduce. Unless they are joined, each tensor is reduced on its own, and one that fails does
// not stop the others.
#include "client/cli/commands/command.h"
#include "client/cli/commands/join.h"
#include "client/cli/options/suggest.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/mask.h"

#include <string.h>
#include <unistd.h>

// Returns 0 for a word that names none.
static axf_op op_find(double *parameter, const char *word, const struct options *options)
{
    if (quantile_parse(parameter, word))
        return AXF_QUANTILE;
    axf_op op = axf_op_from_name(word);
    *parameter = op == AXF_COUNT_BEYOND || op == AXF_FIRST_BEYOND ? options->max_abs : 0;
    return op == AXF_QUANTILE || op_is_of_two(op) ? 0 : op;
}

static bool ops_parse(struct reduce_args *args, const struct options *options)
{
    for (const char *next = options->operands[0];; next++) {
        size_t length = strcspn(next, ",");
        char name[OP_NAME_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)length, next);
        double parameter;
        axf_op op = length < sizeof name ? op_find(&parameter, name, options) : 0;
        if (!op)
            return op_refuse(next, length);
        struct failure failure;
        if (!args_add(args, op, parameter, name, &failure))
            return complain("%s", failure.text);
        next += length;
        if (!*next)
            return true;
    }
}

// One of these options without its operation is a mistake.
static bool options_check_used(const struct options *options, const struct reduce_args *args)
{
    static const struct {
        enum option_id option;
        axf_op ops[2];
        const char *purpose;
    } uses[] = {
        {OPTION_MAX_ABS,
         {AXF_COUNT_BEYOND, AXF_FIRST_BEYOND},
         "the limit of count_beyond and first_beyond; ask for one of them"},
        {OPTION_ABS,
         {AXF_QUANTILE, AXF_HISTOGRAM},
         "for median, pN and histogram; absmax and norm1 are the max and the sum of magnitudes"},
        {OPTION_APPROX, {AXF_QUANTILE}, "for median and pN; ask for one of them"},
        {OPTION_BINS, {AXF_HISTOGRAM}, "for histogram; ask for it"},
        {OPTION_RANGE, {AXF_HISTOGRAM}, "for histogram; ask for it"},
    };
    for (size_t i = 0; i < sizeof uses / sizeof uses[0]; i++)
        if (options->given >> uses[i].option & 1 && !args_has(args, uses[i].ops[0]) &&
            !args_has(args, uses[i].ops[1]))
            return complain("--%s is %s", option_table[uses[i].option].name, uses[i].purpose);
    return true;
}

static bool args_prepare(struct reduce_args *args, const struct options *options)
{
    if (options->operand_count < 2)
        return complain("reduce needs an operation and an input, as in 'axfold reduce sum x.npy'");
    bool omits = options->given & OPTION_BIT(NAN) ? options->omit_nan : options->missing != NULL;
    axf_reduce_options chosen = {
        .axes = options->axis_count < 0 ? NULL : options->axes,
        .axis_count = options->axis_count < 0 ? 0 : (size_t)options->axis_count,
        .flags = (options->given & OPTION_BIT(KEEPDIMS) ? AXF_REDUCE_KEEPDIMS : 0) |
                 (omits ? AXF_REDUCE_OMIT_NAN : 0) |
                 (options->given & OPTION_BIT(ABS) ? AXF_REDUCE_MAGNITUDES : 0) |
                 (options->given & OPTION_BIT(APPROX) ? AXF_REDUCE_APPROXIMATE : 0),
        .ddof = options->ddof,
        .device = options->device,
        .range_low = options->range[0],
        .range_high = options->range[1],
    };
    args_init(args, &chosen);
    if (!ops_parse(args, options) || !options_check_used(options, args))
        return false;
    if (args_has(args, AXF_HISTOGRAM))
        args->options.bin_count = options->bin_count;
    double parameter;
    const char *input = options->operands[1];
    if (op_find(&parameter, input, options) && access(input, F_OK) != 0)
        return complain("'%s' is no file; join operations with commas, as in '%s,%s'", input,
                        options->operands[0], input);
    return true;
}

static bool tensor_admit(void *context, const struct source *source)
{
    struct results *results = context;
    struct output_spec spec;
    return output_spec_reduce(&spec, &source->view, &results->args, results->work);
}

static axf_status tensor_start(void *context, struct visit *visit)
{
    const struct reduce_args *args = &((const struct results *)context)->args;
    return axf_reduce(&visit->result, visit->tensor, args->ops, args->count, &args->options,
                      &visit->request);
}

static bool tensor_print(void *context, const struct visit *visit)
{
    struct outcome outcome;
    outcome_read(&outcome, visit->result, axf_tensor_view(visit->tensor));
    results_print(context, visit, &outcome);
    return true;
}

static bool tensor_handle(void *context, struct source *source)
{
    return results_tensor(context, source);
}

static bool source_leave(void *context, const struct source *source)
{
    return results_flush(context, source);
}

static bool inputs_reduce(struct results *results)
{
    const struct options *options = results->work->options;
    const char *const *inputs = results->work->inputs = options->operands + 1;
    int count = results->work->input_count = options->operand_count - 1;
    bool concat = options->given & OPTION_BIT(CONCAT);
    results->ranging =
        args_has(&results->args, AXF_HISTOGRAM) && !(options->given & OPTION_BIT(RANGE));
    if (options->state && count > 1 && !concat)
        return complain("one state of several tensors needs --concat");
    if (options->state && results->ranging)
        return complain("a histogram's state needs --range, so that all states have the same bins");
    if (!results_open(results, concat ? 1 : (size_t)count) ||
        !mask_open(&results->args.options.mask, results->work))
        return false;
    if (concat || options->state)
        return join_run(results, inputs, count);

    bool stepwise = options->output || options->where || results->ranging;
    struct walker walker = {.admit = tensor_admit,
                            .start = tensor_start,
                            .finish = tensor_print,
                            .handle = stepwise ? tensor_handle : NULL,
                            .leave = source_leave,
                            .context = results,
                            .reading.use = results_table_use(results)};
    return walk_run(results->work, inputs, count, &walker);
}

static int reduce_run(struct work *work)
{
    struct results results = {.work = work};
    bool done = args_prepare(&results.args, work->options) && inputs_reduce(&results);
    return results_close(&results, done);
}

const struct command reduce_command = {
    .name = "reduce",
    .operands = "OP[,OP...] INPUT...",
    .summary = "Reduce files, pipes and resident tensors over any of their axes",
    .details = "Operations:\n"
               "  sum prod mean var std norm1 norm2 sumsq logsumexp min max absmax\n"
               "  argmin argmax any all count count_nonzero count_nan count_inf\n"
               "  count_beyond first_beyond (elements past --max-abs, or not finite)\n"
               "  median pN (an exact quantile, such as p1 or p99.9) histogram\n\n"
               "Examples:\n"
               "  axfold reduce max x.npy\n"
               "  axfold reduce mean,std images.npy --axis 0,1,2 --json\n"
               "  axfold reduce mean frames.npy --axis 0 --device cuda -o dark.npy\n"
               "  axfold reduce sum @frames --axis 1,2 --where ring.npy -o @totals\n"
               "  axfold reduce absmax model.safetensors --axis -1 -o scales.npz\n"
               "  axfold reduce mean,std readings.csv --axis 0\n"
               "  axfold reduce mean,std shards/*.npy --concat --axis 0\n"
               "  axfold reduce p99.9 activations.npy --abs\n"
               "  axfold reduce histogram x.npy --bins 20 --range -1,1\n"
               "  zcat x.npy.gz | axfold reduce min,max -\n",
    .options = OPTIONS_COMMON | OPTION_BIT(AXIS) | OPTION_BIT(KEEPDIMS) | OPTION_BIT(DDOF) |
               OPTION_BIT(NAN) | OPTION_BIT(MAX_ABS) | OPTION_BIT(ABS) | OPTION_BIT(APPROX) |
               OPTION_BIT(BINS) | OPTION_BIT(RANGE) | OPTION_BIT(WHERE) | OPTION_BIT(CONCAT) |
               OPTION_BIT(SAVE_STATE) | OPTIONS_INPUT | OPTIONS_VIEW | OPTIONS_NAMING |
               OPTION_BIT(OUTPUT) | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = reduce_run,
};
