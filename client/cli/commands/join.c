#include "client/cli/commands/join.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct join {
    struct work *work;
    enum table_use use;
    struct concat concat;
    // Of the first tensor, whose source is gone by the end.
    char *path, *name;
    bool many;
    char home[DEVICE_NAME_BYTES]; // of the first that is resident
};

static bool names_keep(struct join *join, const struct source *source)
{
    join->path = strdup(source->path);
    join->name = strdup(source->name);
    join->many = source->many;
    return (join->path && join->name) || work_fail(join->work, "out of memory");
}

static bool dtypes_note(void *context, const struct source *source)
{
    struct join *join = context;
    if (!(join->work->options->given & OPTION_BIT(FLOATS)))
        return true;
    if (source->resident && source->count > 0)
        concat_widen_for(&join->concat, axf_tensor_view(source->resident)->dtype);
    for (size_t i = 0; i < source->input.tensor_count; i++)
        concat_widen_for(&join->concat, source->input.tensors[i].view.dtype);
    return true;
}

static bool tensor_add(void *context, struct source *source)
{
    struct join *join = context;
    struct work *work = join->work;
    struct concat *concat = &join->concat;
    if (source->count > 1 && !(work->options->given & OPTION_BIT(CONCAT))) {
        work_blame(work, source->operand, NULL);
        return work_fail(work, "one state of several tensors needs --concat; --match picks one");
    }
    if (!work_connect(work) || !(join->path || names_keep(join, source)))
        return false;
    if (source->home && !join->home[0])
        snprintf(join->home, sizeof join->home, "%s", source->home);
    concat->client = work->client;
    if (!concat->begun)
        dtypes_note(join, source);
    struct failure failure;
    if (!concat_admit(concat, &source->view, source->labels, &failure))
        return work_fail(work, failure.text);
    if (!(concat_takes_stream(concat, source->view.dtype) || source_make_seekable(source, work)) ||
        !source_attach(source, work))
        return false;
    // A decoder knows best why it failed.
    return concat_add(concat, source->tensor, &failure) ||
           (source_check(source, work, AXF_OK) && work_fail(work, failure.text));
}

static bool pass_run(struct join *join, const char *const *operands, int count)
{
    struct walker walker = {.handle = tensor_add,
                            .context = join,
                            .strict = true,
                            .reading.use = join->use,
                            .quiet = join->concat.way == CONCAT_RANGE};
    struct failure failure;
    return walk_run(join->work, operands, count, &walker) &&
           (concat_settle(&join->concat, &failure) || work_fail(join->work, failure.text));
}

static bool operands_can_be_reread(const char *const *operands, int count)
{
    for (int i = 0; i < count; i++) {
        struct stat status;
        if (strcmp(operands[i], "-") == 0 || (stat(operands[i], &status) == 0 &&
                                              !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
            return false;
    }
    return true;
}

static bool operands_are_resident(const char *const *operands, int count)
{
    while (count > 0 && operands[count - 1][0] == '@')
        count--;
    return count == 0;
}

static bool tensor_pass(void *context, struct source *source)
{
    (void)context;
    (void)source;
    return true;
}

// The first operand's own dtypes are noted when it comes. Those of later pipes cannot be.
static bool dtypes_find(struct join *join, const char *const *operands, int count)
{
    struct walker walker = {.handle = tensor_pass,
                            .leave = dtypes_note,
                            .context = join,
                            .strict = true,
                            .reading.use = join->use,
                            .quiet = true};
    return count == 1 || !(join->work->options->given & OPTION_BIT(FLOATS)) ||
           !operands_can_be_reread(operands, count) ||
           walk_run(join->work, operands, count, &walker);
}

static bool range_find(struct join *join, struct results *results, const char *const *operands,
                       int count)
{
    if (!operands_can_be_reread(operands, count)) {
        join->concat.way = CONCAT_COPY;
        return true;
    }
    struct concat fresh = join->concat;
    struct failure failure;
    join->concat.way = CONCAT_RANGE;
    results->ranging = false;
    bool found = pass_run(join, operands, count) &&
                 (range_apply(&results->args, &join->concat.range, &failure) ||
                  work_fail(join->work, failure.text));
    concat_close(&join->concat);
    join->concat = fresh;
    return found;
}

bool join_run(struct results *results, const char *const *operands, int count)
{
    struct join join = {.work = results->work,
                        .use = results_table_use(results),
                        .concat = {.args = &results->args,
                                   .saving = results->work->options->state,
                                   .alone = !(results->work->options->given & OPTION_BIT(CONCAT)),
                                   .in_memory = operands_are_resident(operands, count)}};
    bool done = dtypes_find(&join, operands, count) &&
                (!results->ranging || range_find(&join, results, operands, count)) &&
                pass_run(&join, operands, count) &&
                results_concat(results, &join.concat,
                               &(struct source){.path = join.path,
                                                .name = join.name,
                                                .home = join.home[0] ? join.home : NULL,
                                                .many = join.many && join.concat.alone});
    work_begin(results->work, NULL);
    concat_close(&join.concat);
    free(join.path);
    free(join.name);
    return done;
}
