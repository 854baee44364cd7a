// axfold reduce. Unless they are joined, each tensor is reduced on its own, and one that fails does
// not stop the others.
#include "client/cli/commands/command.h"
#include "client/cli/work/results.h"
#include "client/jobs/axes.h"
#include "client/jobs/diff/diff.h"
#include "client/jobs/join.h"
#include "client/terminal/text.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static bool op_add(struct reduce_args *args, const char *name, const struct options *options)
{
    axf_op op;
    double fraction;
    struct failure failure;
    bool known = op_parse(&op, &fraction, name, &failure);
    if (!known && (strpbrk(name, "/@") || access(name, F_OK) == 0))
        return complain(
            "'%s' is an input; the operation comes first, as in 'axfold reduce sum x.npy'", name);
    if (!known)
        return complain("%s", failure.text);
    const unsigned traits = op_traits((enum op)op);
    if (traits & OP_TOP && !options->k)
        return complain("%s needs --k, the number of elements to give", name);
    const double parameter = traits & OP_LIMIT ? options->max_abs
                             : traits & OP_TOP ? (double)options->k
                                               : fraction;
    return args_add(args, op, parameter, name, &failure) || complain("%s", failure.text);
}

static bool ops_parse(struct reduce_args *args, const struct options *options)
{
    for (const char *next = options->operands[0];; next++) {
        size_t length = strcspn(next, ",");
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%.*s", (int)length, next);
        if (!op_add(args, name, options))
            return false;
        next += length;
        if (!*next)
            return true;
    }
}

static bool options_check_used(const struct options *options, const struct reduce_args *args)
{
    static const struct {
        const char *option;
        int traits;
    } uses[] = {{"--max-abs", OP_LIMIT}, {"--abs", OP_RANKED | OP_BINNED | OP_TOP},
                {"--approx", OP_RANKED}, {"--bins", OP_BINNED},
                {"--range", OP_BINNED},  {"--atol", OP_TOLERANT},
                {"--rtol", OP_TOLERANT}, {"--other", OP_PAIR},
                {"--k", OP_TOP},         {"--f64-edges", OP_BINNED}};
    struct failure failure;
    for (size_t i = 0; i < sizeof uses / sizeof uses[0]; i++)
        if (options->given >> option_find(uses[i].option) & 1 &&
            !option_check_used(uses[i].option, uses[i].traits, args->ops, args->count, &failure))
            return complain("%s", failure.text);
    if (options->group_count && !options->by)
        return complain("--groups is only for --by");
    if (options->by && args_traits(args) & OP_PAIR)
        return complain("%s has two inputs, and so takes no --by", args->names[0]);
    return (args_check(args, &failure) || complain("%s", failure.text)) &&
           (options->other || !(args_traits(args) & OP_PAIR) ||
            complain("%s takes two inputs; give the second with --other, or use 'axfold diff A B'",
                     args->names[0]));
}

static bool args_prepare(struct reduce_args *args, const struct options *options)
{
    if (options->operand_count < 2)
        return complain("reduce needs an operation and an input, as in 'axfold reduce sum x.npy'");
    bool omits =
        options->given & OPTION_BIT(NAN) ? options->omit_nan : options->input.missing != NULL;
    axf_reduce_options chosen = {
        .axes = options->axis_count < 0 ? NULL : options->axes,
        .axis_count = options->axis_count < 0 ? 0 : (size_t)options->axis_count,
        .flags = (options->given & OPTION_BIT(KEEPDIMS) ? AXF_REDUCE_KEEPDIMS : 0) |
                 (omits ? AXF_REDUCE_OMIT_NAN : 0) |
                 (options->given & OPTION_BIT(ABS) ? AXF_REDUCE_MAGNITUDES : 0) |
                 (options->given & OPTION_BIT(F64_EDGES) ? AXF_REDUCE_F64_EDGES : 0) |
                 (options->weights ? AXF_REDUCE_WEIGHTED : 0) |
                 (options->given & OPTION_BIT(APPROX) ? AXF_REDUCE_APPROXIMATE : 0),
        .ddof = options->ddof,
        .device = options->device,
        .atol = options->atol,
        .rtol = options->rtol,
        .bin_count = options->bin_count,
        .range_low = options->range[0],
        .range_high = options->range[1],
        .group_count = options->group_count,
    };
    args_init(args, &chosen);
    if (!ops_parse(args, options) || !options_check_used(options, args))
        return false;
    const char *input = options->operands[1];
    if (op_parse(&(axf_op){0}, &(double){0}, input, &(struct failure){0}) &&
        access(input, F_OK) != 0)
        return complain("'%s' is no file; join operations with commas, as in '%s,%s'", input,
                        options->operands[0], input);
    return true;
}

// Two tables' columns pair by place.
static bool columns_check(const struct source *operand, const struct source *source,
                          struct failure *failure)
{
    const int64_t count = operand->labels ? operand->view.shape[operand->view.rank - 1] : 0;
    return !source->labels || count != source->view.shape[source->view.rank - 1] ||
           diff_labels_check(source->labels, operand->labels, count, failure);
}

static bool columns_admit(void *context, const struct source *source)
{
    struct failure failure;
    for (enum role role = ROLE_MASK; role < ROLE_COUNT; role++)
        if (!columns_check(&((struct results *)context)->operands[role], source, &failure))
            return job_fail(source->job, &failure);
    return true;
}

// Labels and weights that run along the reduced axes pair with those.
static bool pairing_check(const struct results *results, enum role role,
                          const struct source *source, struct failure *failure)
{
    const struct source *operand = &results->operands[role];
    const bool weights = role == ROLE_OTHER && results->work->options->weights;
    const char *reduced[AXF_MAX_RANK + 1] = {0};
    unsigned kept;
    bool along = (weights || role == ROLE_LABELS) &&
                 args_kept(&kept, &results->args, (int)source->view.rank, failure);
    int count = 0;
    for (int axis = 0; along && axis < source->view.rank; axis++) {
        if (kept >> axis & 1)
            continue;
        along = axis == 0 || operand->view.shape[count] == source->view.shape[axis];
        reduced[count++] = source->axes[axis];
    }
    return axes_check_pairing(along && count == operand->view.rank ? reduced : source->axes,
                              operand->axes,
                              role == ROLE_MASK     ? "the mask's"
                              : role == ROLE_LABELS ? "the labels'"
                              : weights             ? "the weights'"
                                                    : "the second input's",
                              failure);
}

// Axes that are named may have other numbers in each tensor.
static bool axes_admit(struct results *results, const struct source *source)
{
    const char *names = results->work->options->input.selection.axes;
    struct reduce_args *args = &results->args;
    struct failure failure;
    const int count = names ? axes_find(args->axes, names, source->axes, &failure) : 0;
    if (count > 0)
        args->options.axis_count = (size_t)count;
    bool paired = count >= 0;
    for (enum role role = ROLE_MASK; paired && role < ROLE_COUNT; role++)
        paired = pairing_check(results, role, source, &failure);
    return paired || job_fail_misfit(source->job, &failure);
}

static bool part_admit(void *context, const struct source *source)
{
    return columns_admit(context, source) && axes_admit(context, source);
}

static bool tensor_admit(void *context, struct source *source)
{
    const struct reduce_args *args = &((struct results *)context)->args;
    struct failure failure;
    return part_admit(context, source) &&
           (args_kept(&(unsigned){0}, args, (int)source->view.rank, &failure) ||
            job_fail_misfit(source->job, &failure));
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

static bool inputs_join(struct results *results, const struct locator *inputs, int count)
{
    const struct options *options = results->work->options;
    struct join join = {.job = &results->work->job,
                        .concat = {.args = &results->args,
                                   .saving = options->state,
                                   .alone = !(options->given & OPTIONS_JOINING)},
                        .use = results_table_use(results),
                        .floats = options->input.selection.floats,
                        .admit = part_admit,
                        .context = results,
                        .ranging = results->ranging};
    bool done = join_run(&join, inputs, count);
    results->ranging = join.ranging;
    done = done && results_concat(results, &join.concat,
                                  (struct source){.path = join.path,
                                                  .name = join.name,
                                                  .home = join.home[0] ? join.home : NULL,
                                                  .many = join.many && join.concat.alone});
    job_begin(join.job, NULL);
    join_close(&join);
    return done;
}

static bool inputs_reduce(struct results *results)
{
    const struct options *options = results->work->options;
    const struct locator *inputs = options->locators + 1;
    results->work->inputs = options->operands + 1;
    int count = results->work->input_count = options->operand_count - 1;
    bool concat = options->given & OPTIONS_JOINING;
    if ((options->given & OPTIONS_JOINING) == OPTIONS_JOINING)
        return complain("give either --concat or --stack");
    results->ranging =
        (args_traits(&results->args) & OP_BINNED) && !(options->given & OPTION_BIT(RANGE));
    if (options->state && count > 1 && !concat)
        return complain("one state of several tensors needs --concat");
    if (options->state && results->ranging)
        return complain("a histogram's state needs --range, so that all states have the same bins");
    if (!results_open(results, concat ? 1 : (size_t)count) || !results_open_operands(results))
        return false;
    if (concat || options->state)
        return inputs_join(results, inputs, count);

    bool stepwise = options->output || operands_are_given(&results->args.options) ||
                    results->ranging || options->input.selection.axes;
    struct walker walker = {.admit = tensor_admit,
                            .start = tensor_start,
                            .finish = tensor_print,
                            .handle = stepwise ? results_tensor : NULL,
                            .leave = results_flush,
                            .context = results,
                            .reading.use = results_table_use(results)};
    return walk_run(&results->work->job, inputs, count, &walker);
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
    .details = "  pN (an exact quantile, such as p1 or p99.9)\n"
               "count_beyond and first_beyond find elements past --max-abs, or not finite.\n"
               "dot, cosine and the differences take a second input, --other.\n\n"
               "Examples:\n"
               "  axfold reduce max x.npy\n"
               "  axfold reduce mean,std images.npy --axis 0,1,2 --json\n"
               "  axfold reduce mean frames.npy --axis 0 --device cuda -o dark.npy\n"
               "  axfold reduce sum @frames --axis 1,2 --where ring.npy -o @totals\n"
               "  axfold reduce absmax model.safetensors --axis -1 -o scales.npz\n"
               "  axfold reduce mean,std readings.csv --axis 0\n"
               "  axfold reduce mean,std shards/*.npy --concat --axis 0\n"
               "  axfold reduce median frames/*.tif --stack --axis 0 -o dark.tif\n"
               "  axfold reduce mean era5.nc --match t2m --axis time -o t2m.png\n"
               "  axfold reduce p99.9 activations.npy --abs\n"
               "  axfold reduce histogram x.npy --bins 20 --range -1,1\n"
               "  axfold reduce cosine embeddings.npy --other query.npy --axis 1\n"
               "  axfold reduce mean,median sales.csv --by region\n"
               "  axfold reduce mean t2m.npy --axis 0 --by months.npy --weights days.npy\n"
               "  axfold reduce topk,argtopk model.safetensors --k 5 --abs\n"
               "  zcat x.npy.gz | axfold reduce min,max -\n",
    .options = OPTIONS_COMMON | OPTION_BIT(AXIS) | OPTION_BIT(KEEPDIMS) | OPTION_BIT(DDOF) |
               OPTION_BIT(NAN) | OPTION_BIT(MAX_ABS) | OPTION_BIT(ABS) | OPTION_BIT(APPROX) |
               OPTION_BIT(BINS) | OPTION_BIT(RANGE) | OPTION_BIT(F64_EDGES) | OPTIONS_MASKS |
               OPTION_BIT(OTHER) | OPTION_BIT(BY) | OPTION_BIT(GROUPS) | OPTION_BIT(WEIGHTS) |
               OPTION_BIT(K) | OPTION_BIT(ATOL) | OPTION_BIT(RTOL) | OPTIONS_JOINING |
               OPTION_BIT(SAVE_STATE) | OPTIONS_INPUT | OPTIONS_VIEW | OPTIONS_NAMING |
               OPTION_BIT(OUTPUT) | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = reduce_run,
};
