#include "client/cli/work/results.h"

#include "client/cli/work/operand.h"
#include "client/cli/work/overwrite.h"
#include "client/cli/work/provenance.h"
#include "client/common/atomic_file.h"
#include "client/formats/output.h"
#include "client/formats/state_file.h"
#include "client/terminal/interrupt.h"
#include "client/terminal/streams.h"
#include "client/terminal/text.h"

#include <string.h>
#include <unistd.h>

// With its name left out, as in `--save-state *.raw`, a state would replace the first shard.
static bool state_may_replace(const char *path, struct failure *failure)
{
    if (access(path, F_OK) != 0)
        return true;
    struct input_file *file = NULL;
    char head[sizeof STATE_MAGIC - 1];
    ssize_t size =
        file_open(&file, path, false, failure) ? file_peek(head, file, sizeof head, failure) : -1;
    files_close(file);
    return size >= 0 &&
           (size == 0 || (size == sizeof head && memcmp(head, STATE_MAGIC, sizeof head) == 0) ||
            failure_set(failure, "it exists and is not a saved state; give --save-state a name of "
                                 "its own, such as total.state"));
}

// With no state, it only tries whether the file can be made.
static bool state_write(const struct work *work, const axf_saved_state *saved, uint64_t columns)
{
    const char *path = work->options->state;
    struct atomic_file file;
    struct failure failure;
    interrupt_hold();
    bool done = atomic_file_open(&file, path, &failure);
    interrupt_resume(file.name);
    done = done && (file.streamed || state_may_replace(path, &failure));
    done = done && (!saved || (atomic_file_narrow(&file, &work->job.audience, &failure) &&
                               atomic_file_write(&file, saved->data, saved->size, 0, &failure) &&
                               atomic_file_sync(&file, &failure)));
    bool approved = !done || !saved || overwrite_approve(work, path, &file, columns);
    interrupt_hold();
    done = done && (!saved || !approved || atomic_file_publish(&file, &failure));
    bool deserted = file.deserted;
    atomic_file_close(&file);
    interrupt_resume(NULL);
    return done ? approved : (!deserted && complain("%s: %s", path, failure.text));
}

bool results_open(struct results *results, size_t input_count)
{
    const struct options *options = results->work->options;
    results->scalars = (struct grid){.columns = 1 + results->args.count, .left_columns = 1};
    // A merge learns its operations later, and has at least one.
    if (!destination_open(&results->destination, results->work, options->output, input_count,
                          results->args.count ? results->args.count : 1))
        return false;
    if (!options->state)
        return true;
    if (options->output && strcmp(options->output, options->state) == 0)
        return complain("%s: the results and the state cannot both go there", options->state);
    bool streamed = strcmp(options->state, "-") == 0;
    if (streamed && (options->given & OPTION_BIT(JSON)))
        return complain("--json and the state cannot both go to standard output");
    struct failure failure;
    if (!streamed && output_check(options->state, 1, &failure))
        return complain("%s: that is a name for tensors; give --save-state one such as total.state",
                        options->state);
    return overwrite_check(results->work, options->state) && state_write(results->work, NULL, 0);
}

// The inputs' own column runs down their rows, and is no part of their data.
static bool column_admit(struct results *results, enum role role)
{
    struct work *work = results->work;
    struct options *options = (struct options *)work->options;
    axf_reduce_options *chosen = &results->args.options;
    const char *name = operand_name(options, role);
    if (options->given & (OPTIONS_VIEW | OPTION_BIT(STACK)))
        return complain("the column '%s' has the table's own rows, so it takes no --slice, "
                        "--reshape or --stack",
                        name);
    if (work->input_count > 1 && !(options->given & OPTION_BIT(CONCAT)))
        return complain("the column '%s' of several tables needs --concat", name);
    if (options->given & OPTION_BIT(AXIS) && (options->axis_count != 1 || options->axes[0] != 0))
        return complain("the column '%s' runs down the rows, so --axis can only be 0", name);
    results->args.axes[0] = 0;
    chosen->axes = results->args.axes;
    chosen->axis_count = 1;
    options->input.table.operands[role == ROLE_LABELS] = name;
    results->by_column = true;
    return true;
}

static bool operand_take(axf_tensor **tensor, struct results *results, enum role role)
{
    struct work *work = results->work;
    const struct options *options = work->options;
    const enum column_kind kind = role == ROLE_LABELS || (role == ROLE_OTHER && options->weights)
                                      ? column_recognise(operand_name(options, role), work)
                                      : COLUMN_NONE;
    if (kind == COLUMN_NONE)
        return operand_open(tensor, &results->operands[role], role, work);
    if (role == ROLE_LABELS && (options->state || options->group_count))
        return complain(
            "a column's groups are the names in it, so %s needs integer labels in a file",
            options->state ? "--save-state" : "--groups");
    return (kind == COLUMN_OF_FILE || column_admit(results, role)) &&
           column_read(tensor, &results->columns_read[role], role, work);
}

bool results_open_operands(struct results *results)
{
    struct reduce_args *args = &results->args;
    struct operands operands = {0};
    bool done = true;
    for (enum role role = ROLE_MASK; done && role < ROLE_COUNT; role++)
        done = operand_take(&operands.of[role], results, role);
    operands_give(&args->options, &operands);
    args->groups = (const char *const *)results->columns_read[ROLE_LABELS].categories.names;
    struct job *job = &results->work->job;
    job_begin(job, results->work->options->by);
    done = done && job_check(job, operands_count_groups(&args->options));
    job_begin(job, NULL);
    return done;
}

int results_close(struct results *results, bool complete)
{
    struct operands operands = operands_of(NULL, &results->args.options);
    operands_release(&operands);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        source_close(&results->operands[role]);
        column_free(&results->columns_read[role]);
    }
    return destination_close(&results->destination, complete) ? EXIT_DONE : EXIT_TROUBLE;
}

enum table_use results_table_use(const struct results *results)
{
    if (results->by_column && !results->args.options.mask)
        return TABLE_BY_COLUMN;
    return options_count_columns(results->work->options) ? TABLE_WHOLE
                                                         : table_use_of(&results->args.options);
}

static bool last_axis_is_kept(const struct reduce_args *args, const axf_view *view)
{
    unsigned kept;
    struct failure failure;
    return view->rank > 0 && args_kept(&kept, args, (int)view->rank, &failure) &&
           kept >> (view->rank - 1) & 1;
}

void results_print(struct results *results, const struct visit *visit,
                   const struct outcome *outcome)
{
    const struct reduce_args *args = &results->args;
    bool labelled = last_axis_is_kept(args, &outcome->input);
    struct report report = {.path = visit->path,
                            .name = visit->name,
                            .args = args,
                            .outcome = outcome,
                            .labels = labelled ? visit->labels : NULL,
                            .joined = results->joined};
    bool among_inputs = results->destination.input_count > 1;
    bool among_tensors = visit->source->count > 1 || (among_inputs && visit->source->many);
    bool scalar = !args->options.axes && !(args->options.flags & AXF_REDUCE_KEEPDIMS) &&
                  !(args_traits(args) & (OP_BINNED | OP_TOP)) && !args->options.group_count;
    if (results->work->options->given & OPTION_BIT(JSON)) {
        report_print_json(&report);
    } else if (among_tensors && scalar) {
        report_add_row(&results->scalars, visit->key, &report);
    } else {
        report_print_title(among_inputs ? visit->path : NULL, among_tensors ? visit->key : NULL);
        report_print_text(&report, among_inputs || among_tensors);
    }
}

bool results_flush(void *context, const struct source *source)
{
    struct results *results = context;
    bool among_inputs = results->destination.input_count > 1;
    if (among_inputs && results->scalars.count > 0)
        report_print_title(source->operand, NULL);
    return grid_print(&results->scalars, among_inputs ? "  " : "");
}

static bool results_are_printed(const struct options *options)
{
    return (options->given & OPTION_BIT(JSON)) || (!options->output && !options->state);
}

static bool outcome_give(struct results *results, struct source *source,
                         const struct outcome *outcome)
{
    const struct options *options = results->work->options;
    struct visit visit = visit_make(source);
    if (results_are_printed(options))
        results_print(results, &visit, outcome);
    // A command that cannot print fails, and must then have replaced nothing.
    if (options->output || options->state)
        streams_flush();
    if (ferror(stdout))
        return false;
    return !options->output ||
           destination_store(&results->destination, source, &results->args, outcome);
}

// Results that are printed must come to this process whole.
static bool tensor_reduce(struct results *results, struct source *source)
{
    const struct reduce_args *args = &results->args;
    if (!results_are_printed(results->work->options))
        return destination_reduce(&results->destination, source, args);
    axf_result *result = NULL;
    bool done = source_attach(source) &&
                source_check(source, axf_reduce(&result, source->tensor, args->ops, args->count,
                                                &args->options, NULL));
    if (done) {
        struct outcome outcome;
        outcome_read(&outcome, result, axf_tensor_view(source->tensor));
        done = outcome_give(results, source, &outcome);
    }
    axf_result_release(result);
    return done;
}

static bool source_find_range(struct source *source, struct reduce_args *args)
{
    struct failure failure;
    return source_make_seekable(source) && source_attach(source) &&
           (range_find(args, source->tensor, source->job->client, &failure) ||
            job_fail(source->job, &failure));
}

bool results_tensor(void *context, struct source *source)
{
    struct results *results = context;
    axf_reduce_options *options = &results->args.options;
    if (operands_are_given(options) && !source_measure(source))
        return false;
    struct operands fitted, whole = operands_of(NULL, options);
    struct failure failure;
    bool done = operands_fit(&fitted, options, &source->view, -1, source->job->client, &failure) ||
                job_fail_misfit(source->job, &failure);
    operands_give(options, &fitted);
    done = done && (!results->ranging || source_find_range(source, &results->args)) &&
           tensor_reduce(results, source);
    operands_give(options, &whole);
    operands_release(&fitted);
    return done;
}

static bool concat_keep(struct results *results, struct concat *concat)
{
    struct work *work = results->work;
    axf_saved_state *saved = NULL;
    bool done =
        job_check(&work->job, axf_state_save(&saved, concat->state, NULL)) &&
        state_write(work, saved, concat->labels ? columns_hash(concat->labels) : results->columns);
    axf_saved_state_release(saved);
    return done;
}

bool results_concat(struct results *results, struct concat *concat, struct source source)
{
    struct work *work = results->work;
    const struct options *options = work->options;
    source.job = &work->job;
    source.count = 1;
    source.key = source.name;
    source.view = concat->whole;
    source.labels = concat->ragged || !concat->kept ? NULL : (const char **)concat->labels;
    struct failure failure;
    results->joined = concat->count;
    if (concat->way == CONCAT_COPY) {
        bool done =
            (concat_attach(&source.resident, concat, &failure) || job_fail(&work->job, &failure)) &&
            results_tensor(results, &source);
        source.labels = NULL;
        source_close(&source);
        return done;
    }
    // The state comes last, since it may replace one that was merged: a command that failed can
    // then be run again without counting anything twice.
    if (options->output || results_are_printed(options)) {
        struct outcome outcome;
        if (!concat_finish(&outcome, concat, &failure))
            return job_fail(&work->job, &failure);
        if (!destination_close(&results->destination, outcome_give(results, &source, &outcome)))
            return false;
    }
    return !options->state || concat_keep(results, concat);
}
