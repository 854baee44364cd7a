#include "client/jobs/source.h"

#include "client/formats/arrays/array.h"
#include "client/jobs/inputs/selection.h"
#include "client/jobs/tiling.h"
#include "client/jobs/view_edit.h"
#include "client/lib/connection/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum table_use table_use_of(const axf_reduce_options *options)
{
    if (operands_are_given(options)) // which count the columns
        return TABLE_WHOLE;
    if (options->axes && options->axis_count == 0)
        return TABLE_WHOLE;
    return options->axes && options->axis_count == 1 && options->axes[0] == 0 ? TABLE_BY_COLUMN
                                                                              : TABLE_POOLED;
}

static bool cause_tell(const struct source *source, const char *cause, bool misfit)
{
    source->job->front_end->fail(source->job, AXF_ERROR_IO, cause, misfit);
    return false;
}

static bool input_fail(const struct source *source, const struct failure *failure)
{
    return failure->status ? job_fail(source->job, failure)
                           : cause_tell(source, failure->text, false);
}

// Missing values are marked as a file's are, so the tensor becomes one, in memory.
static bool resident_mark(struct source *source, struct failure *failure)
{
    struct input *input = &source->input;
    *input = (struct input){.path = source->operand, .options.missing = source->options.missing};
    if (!file_open_spool(&input->files, true, failure) ||
        !tensor_spool(input->files, NULL, source->resident, failure) ||
        !input_open_spool(input, source->name, axf_tensor_view(source->resident), failure))
        return false;
    axf_tensor_release(source->resident);
    source->resident = NULL;
    source->home = NULL;
    return true;
}

static bool options_describe_file(const struct input_options *options)
{
    const struct table_options *table = &options->table;
    return options->shape || options->has_offset || options->endian || table->columns ||
           table->skip_rows || table->skip_footer || table->summary_kept || table->header ||
           table->decimal;
}

static bool resident_open(struct source *source, axf_tensor *own)
{
    struct job *job = source->job;
    const struct input_options *options = &source->options;
    if (options_describe_file(options))
        return job_refuse(job, "the options for tables and raw bytes describe a file; "
                               "use {slice} and {reshape} on a resident tensor");
    if (!job_connect(job) ||
        !job_check(job, own ? axf_tensor_from_view(&source->resident, own, axf_tensor_view(own))
                            : axf_tensor_from_name(&source->resident, job->client,
                                                   source->operand + 1, NULL)))
        return false;
    const char *slash = strchr(source->operand, '/');
    source->key = source->name = own ? source->operand : (slash ? slash : source->operand) + 1;
    source->home = axf_tensor_device(source->resident);

    struct failure failure;
    const axf_view *view = axf_tensor_view(source->resident);
    source->count =
        options->pairing || selection_takes(&options->selection, source->name, source->key, view);
    if (source->count == 0 && !options->may_be_empty)
        selection_refuse(&options->selection, &failure);
    else if (source->count > 0 && options->dtype && options->dtype != view->dtype)
        failure_set(&failure, "it holds %s, but {dtype} says %s",
                    dtype_word((enum dtype)view->dtype), dtype_word((enum dtype)options->dtype));
    else if (source->count == 0 || !options->missing || resident_mark(source, &failure))
        return true;
    return job_fail(job, &failure);
}

static bool tensors_open(struct source *source, const struct collection *collection)
{
    struct failure failure;
    if (!(collection ? input_open_collection(&source->input, source->operand, collection,
                                             &source->options, &failure)
                     : input_open(&source->input, source->operand, &source->options, &failure)))
        return input_fail(source, &failure);
    for (const struct input_file *file = source->input.files; file; file = file->next)
        audience_limit(&source->job->audience, &file->audience);
    source->count = source->input.tensor_count;
    source->many = source->input.many;
    return true;
}

bool source_open(struct source *source, struct job *job, const struct locator *locator,
                 struct reading reading)
{
    *source = (struct source){.job = job, .operand = locator->name, .path = locator->name};
    struct input_options *options = &source->options;
    if (locator->options)
        *options = *locator->options;
    options->every = reading.every || options->stacked;
    options->may_be_empty = reading.may_be_empty;
    options->pairing = reading.pairing;
    options->table.use = reading.use;
    options->table.rounded = reading.rounded;
    job_begin(job, locator->name);
    return locator->resident || locator->tensor ? resident_open(source, locator->tensor)
                                                : tensors_open(source, locator->collection);
}

// A copy that lacks some chunks would otherwise pass for the whole.
static void absences_mention(const struct source *source, const struct input_tensor *tensor)
{
    if (!tensor->array || tensor->array->absent_chunks == 0)
        return;
    struct failure text;
    failure_set(&text,
                "%.200s%s%.200s: chunks that are absent, and were read as its fill value: %" PRId64,
                tensor->path, source->many ? ": " : "", source->many ? tensor->name : "",
                tensor->array->absent_chunks);
    job_mention(source->job, text.text);
}

bool source_report(const struct source *source, unsigned refused)
{
    struct job *job = source->job;
    if (job->front_end->approve && !job->front_end->approve(job, &source->input))
        return false;
    job_blame(job, NULL, NULL); // a remark names its own file
    bool sound = true;
    for (size_t i = 0; i < source->input.remarks.count; i++) {
        const struct remark *remark = &source->input.remarks.items[i];
        if (remark->kind & refused)
            sound = cause_tell(source, remark->text, false);
        else if (remark->kind == REMARK_OMISSION)
            job_mention(job, remark->text);
    }
    for (size_t i = 0; i < source->input.tensor_count; i++)
        absences_mention(source, &source->input.tensors[i]);
    return sound;
}

static void selection_clear(struct source *source)
{
    axf_tensor_release(source->tensor);
    source->tensor = NULL;
    free(source->labels);
    source->labels = NULL;
    memset((void *)source->axes, 0, sizeof source->axes);
}

void source_close(struct source *source)
{
    selection_clear(source);
    axf_tensor_release(source->resident);
    input_close(&source->input);
}

static bool view_apply(axf_view *view, const struct input_options *options, struct failure *failure)
{
    return (!options->slice || view_edit_slice(view, options->slice, failure)) &&
           (!options->reshape ||
            view_edit_reshape(view, options->reshape_rank, options->reshape, failure)) &&
           (!options->stacked || view_edit_stack(view, failure));
}

// A slice of a view whose strides are 0 but for one shows where that axis goes.
static void axes_select(struct source *source)
{
    const struct input_tensor *tensor = &source->input.tensors[source->index];
    const struct input_options *options = &source->options;
    if (!tensor->axis_names || options->reshape)
        return;
    for (int axis = 0; axis < source->view.rank; axis++)
        source->axes[axis] = "";
    for (int own = 0; own < tensor->view.rank; own++) {
        axf_view probe = tensor->view;
        memset(probe.strides, 0, sizeof probe.strides);
        probe.strides[own] = 1;
        view_apply(&probe, options, &(struct failure){0});
        for (int axis = 0; axis < probe.rank; axis++)
            source->axes[axis] = probe.strides[axis] ? tensor->axis_names[own] : source->axes[axis];
    }
}

uint64_t source_bytes(const struct source *source)
{
    if (source->count < 2 || !source->job->progress || !source->job->front_end->advance)
        return 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < source->input.tensor_count; i++) {
        const struct input_tensor *tensor = &source->input.tensors[i];
        axf_view view = tensor->view;
        struct failure failure;
        if (view_is_endless(&view))
            return 0;
        if (tensor->chosen && !tensor->cause && view_apply(&view, &source->options, &failure))
            bytes += packed_bytes(&view);
    }
    return bytes;
}

static bool labels_select(struct source *source)
{
    const struct input_tensor *table = &source->input.tensors[source->index];
    int64_t first, step;
    if (!table->labels || !view_edit_columns(&first, &step, &source->view, &table->view))
        return true;
    int64_t count = source->view.shape[source->view.rank - 1];
    source->labels = calloc((size_t)count, sizeof *source->labels);
    if (!source->labels)
        return job_no_memory(source->job);
    for (int64_t i = 0; i < count; i++)
        source->labels[i] = table->labels[first + i * step];
    return true;
}

const char *source_column(const struct source *source)
{
    const axf_view *view = &source->view;
    if (!source->tabular || view->rank != 1 || view->shape[0] == 0)
        return NULL;
    const struct input_tensor *table = &source->input.tensors[source->index];
    if (table->labels && table->view.rank == 1)
        return table->labels[0];
    if (source->labels)
        return NULL;
    int64_t size = (int64_t)axf_dtype_size(view->dtype);
    int64_t row = table->view.rank == 2 ? table->view.shape[1] * size : size;
    if (!table->labels || view->strides[0] % row != 0)
        return NULL;
    return table->labels[(view->offset - table->view.offset) % row / size];
}

void source_blame(const struct source *source)
{
    bool named =
        source->many && !(source->input.tensors && source->input.tensors[source->index].nameless);
    job_blame(source->job, source->path, named ? source->name : NULL);
}

static bool tensor_select(struct source *source)
{
    const struct input_tensor *tensor = &source->input.tensors[source->index];
    source->path = tensor->path;
    source->name = tensor->name;
    source->key = tensor->key;
    source->counter = tensor->counter;
    source->tabular = tensor->tabular;
    source->tied = tensor->tied;
    source->encoding = tensor->encoding ? tensor->encoding->name : NULL;
    source->model = tensor->of_model
                        ? (tensor->checkpoint ? (const void *)tensor->checkpoint : source->operand)
                        : NULL;
    source->view = tensor->view;
    source_blame(source);
    if (tensor->cause)
        return cause_tell(source, tensor->cause, tensor->misfit);
    // A slice or a new shape may count from the end.
    return !(source->options.slice || source->options.reshape || source->options.stacked) ||
           source_measure(source);
}

bool source_select(struct source *source, size_t index)
{
    selection_clear(source);
    source->index = index;
    if (source->resident)
        source->view = *axf_tensor_view(source->resident);
    else if (!tensor_select(source))
        return false;
    struct failure failure;
    if (!view_apply(&source->view, &source->options, &failure))
        return job_fail_misfit(source->job, &failure);
    if (!source->resident)
        axes_select(source);
    return source->resident || labels_select(source);
}

bool source_make_seekable(struct source *source)
{
    if (source->resident)
        return true;
    struct failure failure;
    if (!input_spool(&source->input, source->index, source->job->progress,
                     source->job->progress_context, &failure))
        return input_fail(source, &failure);
    if (view_is_endless(&source->view))
        source->view = source->input.tensors[source->index].view;
    return true;
}

bool source_measure(struct source *source)
{
    return !view_is_endless(&source->view) || source_make_seekable(source);
}

bool source_is_rereadable(const struct source *source)
{
    const struct input_tensor *tensor =
        source->resident ? NULL : &source->input.tensors[source->index];
    return !tensor || !tensor->streamed || tensor_can_seek(tensor);
}

bool source_attach(struct source *source)
{
    return source->tensor || source_attach_view(source, &source->view);
}

bool source_attach_view(struct source *source, const axf_view *view)
{
    axf_tensor_release(source->tensor);
    source->tensor = NULL;
    if (!job_connect(source->job))
        return false;
    if (source->resident)
        return job_check(source->job,
                         axf_tensor_from_view(&source->tensor, source->resident, view));
    struct failure failure;
    if (input_attach(&source->tensor, &source->input, source->index, view, source->job->client,
                     &failure))
        return true;
    source->job->abandoned = axf_descriptor(source->job->client) < 0;
    return input_fail(source, &failure);
}

bool source_check(const struct source *source, axf_status status)
{
    const char *cause = source->input.tensors ? source->input.tensors[source->index].cause : NULL;
    return cause ? cause_tell(source, cause, false) : job_check(source->job, status);
}
