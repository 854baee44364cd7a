// axfold merge. One state's file is open at a time, and the first that is refused ends the work.
#include "client/cli/commands/command.h"
#include "client/cli/work/provenance.h"
#include "client/cli/work/results.h"
#include "client/formats/state_file.h"
#include "client/terminal/text.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Leaves the file's stem in `stem`, unless that is NULL.
static bool state_take(char *stem, struct concat *concat, struct work *work, const char *path)
{
    job_begin(&work->job, path);
    struct input_file *file = NULL;
    struct failure failure;
    const char *bytes = NULL;
    bool done =
        (file_open(&file, path, true, &failure) && (bytes = state_file_map(file, &failure))) ||
        job_fail(&work->job, &failure);
    if (done)
        audience_limit(&work->job.audience, &file->audience);
    done = done && job_connect(&work->job);
    concat->client = work->job.client;
    done = done && (concat_merge(concat, bytes, (size_t)file->size, &failure) ||
                    job_fail(&work->job, &failure));
    if (done && stem)
        snprintf(stem, NAME_MAX + 1, "%s", file->stem);
    files_close(file);
    return done;
}

static bool states_settle(struct concat *concat, struct work *work)
{
    struct failure failure;
    job_begin(&work->job, NULL);
    if (concat_settle(concat, &failure))
        return true;
    job_blame(&work->job, work->options->operands[concat->culprit], NULL);
    return job_fail(&work->job, &failure);
}

static bool operands_check(const struct options *options)
{
    if (options->operand_count == 0)
        return complain("merge needs the states that 'axfold reduce --save-state' wrote, as in "
                        "'axfold merge a.state b.state'");
    return options->dash_count < 2 || complain("only one of the states can be standard input");
}

// A state that an operand is, or that went into it.
struct part {
    uint64_t version;
    int operand;
    bool inherited;
};

static int part_compare(const void *first, const void *second)
{
    const struct part *a = first, *b = second;
    return a->version != b->version ? (a->version < b->version ? -1 : 1) : a->operand - b->operand;
}

static bool parts_add(struct part **parts, size_t *count, int operand, const char *path,
                      const struct provenance *provenance)
{
    struct origin origin;
    if (!origin_of(&origin, path))
        return true;
    struct part *more = reallocarray(*parts, *count + 1 + provenance->count, sizeof *more);
    if (!more)
        return complain("out of memory");
    *parts = more;
    more[(*count)++] = (struct part){origin.version, operand, false};
    for (size_t i = 0; provenance->merged && i < provenance->count; i++)
        more[(*count)++] = (struct part){provenance->sources[i].version, operand, true};
    return true;
}

// A state's own bytes say neither which states went into it nor what its columns were called.
static bool provenances_check(uint64_t *columns, const struct options *options)
{
    const char *const *paths = options->operands;
    struct part *parts = NULL;
    size_t count = 0;
    bool sound = true;
    for (int i = 0; sound && i < options->operand_count; i++) {
        struct provenance provenance;
        provenance_read(&provenance, paths[i]);
        *columns = *columns ? *columns : provenance.columns;
        sound = !provenance.columns || provenance.columns == *columns
                    ? parts_add(&parts, &count, i, paths[i], &provenance)
                    : complain("%s: its table had other columns than those before it; save each "
                               "state with the same --columns",
                               paths[i]);
    }
    if (count > 0)
        qsort(parts, count, sizeof *parts, part_compare);
    for (size_t i = 1; sound && i < count; i++) {
        const struct part *a = &parts[i - 1], *b = &parts[i];
        if (a->version == b->version && (a->inherited || b->inherited) &&
            strcmp(paths[a->operand], paths[b->operand]) != 0)
            sound =
                complain("%s and %s hold the same state, which would count twice; leave one out",
                         paths[a->operand], paths[b->operand]);
    }
    free(parts);
    return sound;
}

static int merge_run(struct work *work)
{
    const struct options *options = work->options;
    struct results results = {.work = work};
    args_init(&results.args,
              &(axf_reduce_options){
                  .flags = options->given & OPTION_BIT(KEEPDIMS) ? AXF_REDUCE_KEEPDIMS : 0,
                  .ddof = options->given & OPTION_BIT(DDOF) ? options->ddof : NAN,
                  .device = options->device});
    struct concat concat = {
        .args = &results.args, .saving = options->state, .alone = options->operand_count == 1};
    char stem[NAME_MAX + 1];
    work->merging = true;
    work->inputs = options->operands;
    work->input_count = options->operand_count;
    bool done = operands_check(options) && results_open(&results, 1) &&
                provenances_check(&results.columns, options);
    for (int i = 0; done && i < options->operand_count; i++)
        done = state_take(i == 0 ? stem : NULL, &concat, work, options->operands[i]);
    done = done && states_settle(&concat, work) &&
           results_concat(&results, &concat,
                          (struct source){.path = options->operands[0], .name = stem});
    concat_close(&concat);
    return results_close(&results, done);
}

const struct command merge_command = {
    .name = "merge",
    .operands = "STATE...",
    .summary = "Combine saved states into their results, or a further state",
    .details = "The states may come from any device or machine. Indices count through them in\n"
               "the order given. The operations and their options are those of the states,\n"
               "which must agree.\n\n"
               "Examples:\n"
               "  axfold reduce mean,std shard-0.npy --axis 0 --save-state 0.state\n"
               "  axfold merge 0.state 1.state\n"
               "  axfold merge node-*.state --ddof 1 -o statistics.npz\n"
               "  axfold merge total.state today.state --save-state total.state\n",
    .options = OPTIONS_COMMON | OPTION_BIT(KEEPDIMS) | OPTION_BIT(DDOF) | OPTION_BIT(OUTPUT) |
               OPTION_BIT(SAVE_STATE) | OPTIONS_NAMING | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = merge_run,
};
