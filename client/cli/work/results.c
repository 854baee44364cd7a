#include "client/cli/work/results.h"

#include "client/cli/commands/command.h"
#include "client/cli/terminal/interrupt.h"
#include "client/cli/terminal/streams.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/mask.h"
#include "client/cli/work/overwrite.h"
#include "client/cli/work/provenance.h"
#include "client/common/atomic_file.h"
#include "client/formats/output.h"
#include "client/formats/state_file.h"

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
    struct draft draft;
    struct failure failure;
    interrupt_hold();
    bool done = draft_open(&draft, path, &failure);
    interrupt_resume(draft.name);
    done = done && (draft.streamed || state_may_replace(path, &failure));
    done = done && (!saved || (draft_narrow(&draft, &work->audience, &failure) &&
                               draft_write(&draft, saved->data, saved->size, 0, &failure) &&
                               draft_sync(&draft, &failure)));
    bool approved = !done || !saved || overwrite_approve(work, path, &draft, columns);
    interrupt_hold();
    done = done && (!saved || !approved || draft_publish(&draft, &failure));
    bool deserted = draft.deserted;
    draft_close(&draft);
    interrupt_resume(NULL);
    return done ? approved : (!deserted && complain("%s: %s", path, failure.text));
}

bool answer_open(struct answer *answer, size_t input_count)
{
    const struct options *options = answer->work->options;
    answer->among_inputs = input_count > 1;
    answer->scalars = (struct grid){.columns = 1 + answer->question.count, .left_columns = 1};
    // A merge learns its operations later, and has at least one.
    if (!destination_open(&answer->destination, answer->work, options->output, input_count,
                          answer->question.count ? answer->question.count : 1))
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
    return overwrite_check(answer->work, options->state) && state_write(answer->work, NULL, 0);
}

int answer_close(struct answer *answer, bool complete)
{
    axf_tensor_release(answer->question.options.mask);
    return destination_close(&answer->destination, complete) ? EXIT_DONE : EXIT_TROUBLE;
}

enum table_use answer_table_use(const struct answer *answer)
{
    return options_count_columns(answer->work->options) ? TABLE_WHOLE
                                                        : table_use_of(&answer->question.options);
}

static bool last_axis_is_kept(const struct question *question, const axf_view *view)
{
    unsigned kept;
    struct failure failure;
    return view->rank > 0 && question_kept(&kept, question, (int)view->rank, &failure) &&
           kept >> (view->rank - 1) & 1;
}

void answer_print(struct answer *answer, const struct visit *visit, const struct outcome *outcome)
{
    const struct question *question = &answer->question;
    bool labelled = last_axis_is_kept(question, &outcome->input);
    struct report report = {.path = visit->path,
                            .name = visit->name,
                            .key = visit->key,
                            .question = question,
                            .outcome = outcome,
                            .labels = labelled ? visit->labels : NULL,
                            .joined = answer->joined};
    bool among_inputs = answer->among_inputs;
    bool among_tensors = visit->source->count > 1 || (among_inputs && visit->source->many);
    bool scalar = !question->options.axes && !(question->options.flags & AXF_REDUCE_KEEPDIMS) &&
                  !question_has(question, AXF_HISTOGRAM);
    if (answer->work->options->given & OPTION_BIT(JSON)) {
        report_print_json(&report);
    } else if (among_tensors && scalar) {
        report_add_row(&answer->scalars, &report);
    } else {
        report_print_title(among_inputs ? visit->path : NULL, among_tensors ? visit->key : NULL);
        report_print_text(&report, among_inputs || among_tensors);
    }
}

bool answer_flush(struct answer *answer, const struct source *source)
{
    if (answer->among_inputs && answer->scalars.count > 0)
        report_print_title(source->operand, NULL);
    return grid_print(&answer->scalars, answer->among_inputs ? "  " : "");
}

static bool answer_is_printed(const struct options *options)
{
    return (options->given & OPTION_BIT(JSON)) || (!options->output && !options->state);
}

static bool outcome_give(struct answer *answer, const struct source *source,
                         const struct outcome *outcome)
{
    const struct options *options = answer->work->options;
    struct visit visit = visit_make(source);
    if (answer_is_printed(options))
        answer_print(answer, &visit, outcome);
    // A command that cannot print fails, and must then have replaced nothing.
    if (options->output || options->state)
        streams_flush();
    if (ferror(stdout))
        return false;
    return !options->output ||
           destination_store(&answer->destination, source, &answer->question, outcome);
}

// Results that are printed must come to this process whole.
static bool tensor_reduce(struct answer *answer, struct source *source)
{
    const struct question *question = &answer->question;
    if (!answer_is_printed(answer->work->options))
        return destination_reduce(&answer->destination, source, question);
    axf_result *result = NULL;
    bool done = source_attach(source, answer->work) &&
                source_check(source, answer->work,
                             axf_reduce(&result, source->tensor, question->ops, question->count,
                                        &question->options, NULL));
    if (done) {
        struct outcome outcome;
        outcome_read(&outcome, result, axf_tensor_view(source->tensor));
        done = outcome_give(answer, source, &outcome);
    }
    axf_result_release(result);
    return done;
}

static bool range_find(struct answer *answer, struct source *source)
{
    struct work *work = answer->work;
    struct question *question = &answer->question;
    struct range range = {0};
    struct failure failure;
    return source_make_seekable(source, work) && source_attach(source, work) &&
           work_check(work, range_add(&range, question, source->tensor, question->options.mask)) &&
           (range_apply(question, &range, &failure) || work_fail(work, failure.text));
}

bool answer_tensor(struct answer *answer, struct source *source)
{
    axf_reduce_options *options = &answer->question.options;
    axf_tensor *mask = options->mask;
    if (mask && !source_measure(source, answer->work))
        return false;
    bool done = mask_fit(&options->mask, mask, &source->view, answer->work) &&
                (!answer->ranging || range_find(answer, source)) && tensor_reduce(answer, source);
    axf_tensor_release(options->mask);
    options->mask = mask;
    answer->work->abandoned |= answer->destination.spoilt;
    return done;
}

static bool concat_keep(struct answer *answer, struct concat *concat)
{
    struct work *work = answer->work;
    axf_saved_state *saved = NULL;
    struct failure failure;
    bool done =
        (concat_save(&saved, concat, &failure) || work_fail(work, failure.text)) &&
        state_write(work, saved, concat->labels ? columns_hash(concat->labels) : answer->columns);
    axf_saved_state_release(saved);
    return done;
}

bool answer_concat(struct answer *answer, struct concat *concat, const struct source *first)
{
    struct work *work = answer->work;
    const struct options *options = work->options;
    struct source source = {
        .operand = first->path,
        .count = 1,
        .many = first->many,
        .home = first->home,
        .path = first->path,
        .name = first->name,
        .key = first->name,
        .view = concat->whole,
        .labels = concat->ragged || !concat->kept ? NULL : (const char **)concat->labels};
    struct failure failure;
    answer->joined = concat->count;
    if (concat->way == CONCAT_COPY) {
        bool done =
            (concat_attach(&source.resident, concat, &failure) || work_fail(work, failure.text)) &&
            answer_tensor(answer, &source);
        source.labels = NULL;
        source_close(&source);
        return done;
    }
    // The state comes last, since it may replace one that was merged: a command that failed can
    // then be run again without counting anything twice.
    if (options->output || answer_is_printed(options)) {
        struct outcome outcome;
        if (!concat_finish(&outcome, concat, &failure))
            return work_fail(work, failure.text);
        if (!destination_close(&answer->destination, outcome_give(answer, &source, &outcome)))
            return false;
    }
    return !options->state || concat_keep(answer, concat);
}
