#include "client/cli/join.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct join {
    struct work *work;
    struct concat concat;
    // Of the first tensor, whose source is gone by the end.
    char *path, *name;
    char **labels;
    int64_t label_count;
};

static bool names_keep(struct join *join, const struct source *source)
{
    join->path = strdup(source->path);
    join->name = strdup(source->name);
    bool kept = join->path && join->name;
    if (kept && source->labels) {
        int64_t count = source->view.shape[source->view.rank - 1];
        kept = (join->labels = calloc((size_t)count, sizeof *join->labels)) != NULL;
        for (; kept && join->label_count < count; join->label_count++)
            kept = (join->labels[join->label_count] = strdup(source->labels[join->label_count]));
    }
    return kept || work_fail(join->work, "out of memory");
}

// Tables whose columns stand in different orders would otherwise be mixed up in silence.
static bool labels_check(const struct join *join, const struct source *source)
{
    const axf_view *view = &source->view;
    if (!source->labels || !join->concat.kept || view->shape[view->rank - 1] != join->label_count)
        return true;
    for (int64_t i = 0; i < join->label_count; i++) {
        if (strcmp(source->labels[i], join->labels[i]) != 0) {
            struct failure failure;
            failure_set(&failure,
                        "it has the column '%.200s' where the first table has '%.200s'; "
                        "pick them by name with --columns",
                        source->labels[i], join->labels[i]);
            return work_fail(join->work, failure.text);
        }
    }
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
    concat->client = work->client;
    struct failure failure;
    if (!concat_admit(concat, &source->view, &failure))
        return work_fail(work, failure.text);
    if (!labels_check(join, source) ||
        !(concat_takes_streams(concat) || source_make_seekable(source, work)) ||
        !source_attach(source, work))
        return false;
    // A decoder knows best why it failed.
    return concat_add(concat, source->tensor, &failure) ||
           (source_check(source, work, AXF_OK) && work_fail(work, failure.text));
}

static bool pass_run(struct join *join, const char *const *operands, int count)
{
    struct walker walker = {.handle = tensor_add, .context = join, .strict = true};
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

static bool range_find(struct join *join, struct answer *answer, const char *const *operands,
                       int count)
{
    if (!operands_can_be_reread(operands, count)) {
        join->concat.way = CONCAT_COPY;
        return true;
    }
    struct concat fresh = join->concat;
    struct failure failure;
    join->concat.way = CONCAT_RANGE;
    answer->ranging = false;
    bool found = pass_run(join, operands, count) &&
                 (range_apply(&answer->question, &join->concat.range, &failure) ||
                  work_fail(join->work, failure.text));
    concat_close(&join->concat);
    join->concat = fresh;
    return found;
}

bool join_run(struct answer *answer, const char *const *operands, int count)
{
    struct join join = {.work = answer->work,
                        .concat = {.question = &answer->question,
                                   .saving = answer->work->options->state,
                                   .alone = !(answer->work->options->given & OPTION_BIT(CONCAT))}};
    bool done = (!answer->ranging || range_find(&join, answer, operands, count)) &&
                pass_run(&join, operands, count) &&
                answer_concat(answer, &join.concat, join.path, join.name,
                              join.concat.kept ? (const char **)join.labels : NULL);
    work_begin(answer->work, NULL);
    concat_close(&join.concat);
    for (int64_t i = 0; i < join.label_count; i++)
        free(join.labels[i]);
    free(join.labels);
    free(join.path);
    free(join.name);
    return done;
}
