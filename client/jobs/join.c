#include "client/jobs/join.h"

#include "client/common/labels.h"
#include "client/jobs/axes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool names_keep(struct join *join, const struct source *source)
{
    join->path = strdup(source->path);
    join->name = strdup(source->name);
    join->many = source->many;
    join->axes = *source->axes ? labels_copy(source->axes, source->view.rank) : NULL;
    return (join->path && join->name && (join->axes || !*source->axes)) || job_no_memory(join->job);
}

// Where all the elements are pooled, their axes do not matter.
static bool axes_admit(const struct join *join, const struct source *source,
                       struct failure *failure)
{
    const axf_reduce_options *options = &join->concat.args->options;
    return (!options->axes && !operands_are_given(options)) ||
           axes_check_pairing(source->axes, (const char *const *)join->axes, "the first tensor's",
                              failure);
}

// Frames come one to a file, or all in one. Otherwise they are likely of several kinds.
static void mixture_mention(struct join *join, const struct source *source)
{
    const struct input_tensor *tensor =
        source->index > 0 ? &source->input.tensors[source->index] : NULL;
    if (join->mixed || !join->concat.stacked || !tensor || tensor->path != tensor[-1].path ||
        strcmp(tensor->path, join->path) == 0)
        return;
    struct failure text;
    failure_set(&text, "%.300s: several tensors of each file are stacked; {match} picks one",
                tensor->path);
    job_mention(join->job, text.text);
    join->mixed = true;
}

static bool dtypes_note(void *context, const struct source *source)
{
    struct join *join = context;
    if (!join->floats)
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
    struct job *job = join->job;
    struct concat *concat = &join->concat;
    if (source->count > 1 && concat->alone) {
        job_blame(job, source->operand, NULL);
        return job_refuse(job, "one state of several tensors needs {concat}; {match} picks one");
    }
    if ((join->admit && !join->admit(join->context, source)) || !job_connect(job) ||
        !(join->path || names_keep(join, source)))
        return false;
    if (source->home && !join->home[0])
        snprintf(join->home, sizeof join->home, "%s", source->home);
    concat->client = job->client;
    concat->stacked = source->options.stacked;
    if (!concat->begun)
        dtypes_note(join, source);
    struct failure failure;
    mixture_mention(join, source);
    if (!axes_admit(join, source, &failure) ||
        !concat_admit(concat, &source->view, source->labels, &failure))
        return job_fail(job, &failure);
    if (!(concat_takes_stream(concat, source->view.dtype) || source_make_seekable(source)) ||
        !source_attach(source))
        return false;
    // A decoder knows best why it failed.
    return concat_add(concat, source->tensor, &failure) ||
           (source_check(source, AXF_OK) && job_fail(job, &failure));
}

static bool pass_run(struct join *join, const struct locator *inputs, int count)
{
    struct walker walker = {.handle = tensor_add,
                            .context = join,
                            .strict = true,
                            .reading.use = join->use,
                            .quiet = join->concat.way == CONCAT_RANGE};
    struct failure failure;
    return walk_run(join->job, inputs, count, &walker) &&
           (concat_settle(&join->concat, &failure) || job_fail(join->job, &failure));
}

static bool inputs_can_be_reread(const struct locator *inputs, int count)
{
    for (int i = 0; i < count; i++) {
        struct stat status;
        if (!inputs[i].tensor && (strcmp(inputs[i].name, "-") == 0 ||
                                  (stat(inputs[i].name, &status) == 0 && !S_ISREG(status.st_mode) &&
                                   !S_ISDIR(status.st_mode))))
            return false;
    }
    return true;
}

static bool inputs_are_in_memory(const struct locator *inputs, int count)
{
    while (count > 0 && (inputs[count - 1].resident || inputs[count - 1].tensor))
        count--;
    return count == 0;
}

// The first input's own dtypes are noted when it comes. Those of later pipes cannot be.
static bool dtypes_find(struct join *join, const struct locator *inputs, int count)
{
    struct walker walker = {.leave = dtypes_note,
                            .context = join,
                            .strict = true,
                            .reading.use = join->use,
                            .quiet = true};
    return count == 1 || !join->floats || !inputs_can_be_reread(inputs, count) ||
           walk_run(join->job, inputs, count, &walker);
}

static bool range_pass(struct join *join, const struct locator *inputs, int count)
{
    if (!inputs_can_be_reread(inputs, count)) {
        join->concat.way = CONCAT_COPY;
        return true;
    }
    struct concat fresh = join->concat;
    struct failure failure;
    join->concat.way = CONCAT_RANGE;
    join->ranging = false;
    bool found = pass_run(join, inputs, count) &&
                 (range_apply(join->concat.args, &join->concat.range, &failure) ||
                  job_fail(join->job, &failure));
    concat_close(&join->concat);
    join->concat = fresh;
    return found;
}

bool join_run(struct join *join, const struct locator *inputs, int count)
{
    join->concat.in_memory = inputs_are_in_memory(inputs, count);
    return dtypes_find(join, inputs, count) &&
           (!join->ranging || range_pass(join, inputs, count)) && pass_run(join, inputs, count);
}

void join_close(struct join *join)
{
    concat_close(&join->concat);
    free(join->path);
    free(join->name);
    labels_free(join->axes);
}
