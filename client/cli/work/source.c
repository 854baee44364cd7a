#include "client/cli/work/source.h"

#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/overwrite.h"
#include "client/common/file.h"
#include "client/jobs/reduce_args.h"
#include "client/jobs/view_edit.h"

#include <stdlib.h>
#include <string.h>

static struct selection selection_of(const struct options *options)
{
    return (struct selection){.match = options->given & OPTION_BIT(MATCH) ? options->match : NULL,
                              .exclude =
                                  options->given & OPTION_BIT(EXCLUDE) ? options->exclude : NULL,
                              .floats = options->given & OPTION_BIT(FLOATS),
                              .has_rank = options->given & OPTION_BIT(RANK),
                              .rank = options->rank};
}

// Missing values are marked as a file's are, so the tensor becomes one, in memory.
static bool resident_mark(struct source *source, const struct work *work, struct failure *failure)
{
    if (!input_open_tensor(&source->input, source->operand, source->name, source->resident,
                           work->client, work->options->missing, failure))
        return false;
    axf_tensor_release(source->resident);
    source->resident = NULL;
    source->home = NULL;
    return true;
}

static bool name_open(struct source *source, struct work *work, struct reading reading)
{
    if (work->options->given & (OPTIONS_TABLE | OPTIONS_RAW) & ~OPTION_BIT(DTYPE))
        return work_fail(work, "the options for tables and raw bytes describe a file; "
                               "use --slice and --reshape on a resident tensor");
    if (!work_connect(work) ||
        !work_check(
            work, axf_tensor_from_name(&source->resident, work->client, source->operand + 1, NULL)))
        return false;
    const char *slash = strchr(source->operand, '/');
    source->key = source->name = (slash ? slash : source->operand) + 1;
    source->home = axf_tensor_device(source->resident);

    const struct options *options = work->options;
    struct failure failure;
    const axf_view *view = axf_tensor_view(source->resident);
    struct selection selection = selection_of(options);
    source->count = reading.pairing || selection_takes(&selection, source->name, source->key, view);
    if (source->count == 0 && !reading.may_be_empty)
        selection_refuse(&selection, &failure);
    else if (source->count > 0 && options->dtype && options->dtype != view->dtype)
        failure_set(&failure, "it holds %s, but --dtype says %s", axf_dtype_name(view->dtype),
                    axf_dtype_name(options->dtype));
    else if (source->count == 0 || !options->missing || resident_mark(source, work, &failure))
        return true;
    return work_fail(work, failure.text);
}

static bool path_open(struct source *source, struct work *work, struct reading reading)
{
    const struct options *options = work->options;
    axf_byte_order endian = options->big_endian ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
    struct input_options chosen = {
        .selection = selection_of(options),
        .every = reading.every,
        .may_be_empty = reading.may_be_empty,
        .pairing = reading.pairing,
        .table = options->table,
        .missing = options->missing,
        .dtype = options->dtype,
        .shape = options->shape_rank < 0 ? NULL : options->shape,
        .rank = options->shape_rank < 0 ? 0 : options->shape_rank,
        .has_offset = options->given & OPTION_BIT(OFFSET),
        .offset = options->offset,
        .endian = options->given & OPTION_BIT(ENDIAN) ? endian : AXF_NATIVE_ENDIAN,
    };
    chosen.table.use = reading.use;
    chosen.table.rounded = reading.rounded;
    struct failure failure;
    if (!input_open(&source->input, source->operand, &chosen, &failure))
        return work_fail(work, failure.text);
    for (const struct input_file *file = source->input.files; file; file = file->next)
        audience_limit(&work->audience, &file->audience);
    source->count = source->input.tensor_count;
    source->many = source->input.many;
    return true;
}

bool source_open(struct source *source, struct work *work, const char *operand,
                 struct reading reading)
{
    *source = (struct source){.operand = operand, .path = operand};
    work_begin(work, operand);
    return operand[0] == '@' ? name_open(source, work, reading) : path_open(source, work, reading);
}

bool source_report(const struct source *source, const struct work *work, unsigned refused)
{
    if (!overwrite_check_input(work, &source->input))
        return false;
    bool sound = true;
    for (size_t i = 0; i < source->input.remarks.count; i++) {
        const struct remark *remark = &source->input.remarks.items[i];
        if (remark->kind & refused)
            sound = complain("%s", remark->text);
        else if (remark->kind == REMARK_OMISSION)
            mention(remark->text);
    }
    return sound;
}

static void selection_clear(struct source *source)
{
    axf_tensor_release(source->tensor);
    source->tensor = NULL;
    free(source->labels);
    source->labels = NULL;
}

void source_close(struct source *source)
{
    selection_clear(source);
    axf_tensor_release(source->resident);
    input_close(&source->input);
}

static bool view_is_endless(const axf_view *view)
{
    return view->rank > 0 && view->shape[0] == AXF_UNKNOWN_EXTENT;
}

static bool view_apply(axf_view *view, const struct options *options, struct failure *failure)
{
    return (!options->slice || view_edit_slice(view, options->slice, failure)) &&
           (!(options->given & OPTION_BIT(RESHAPE)) ||
            view_edit_reshape(view, options->reshape_rank, options->reshape, failure));
}

uint64_t source_bytes(const struct source *source, const struct options *options)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < source->input.tensor_count; i++) {
        const struct input_tensor *tensor = &source->input.tensors[i];
        axf_view view = tensor->view;
        struct failure failure;
        if (view_is_endless(&view))
            return 0;
        if (tensor->chosen && !tensor->cause && view_apply(&view, options, &failure))
            bytes += packed_bytes(&view);
    }
    return bytes;
}

static bool labels_select(struct source *source, struct work *work)
{
    const struct input_tensor *table = &source->input.tensors[source->index];
    int64_t first, step;
    if (!table->labels || !view_edit_columns(&first, &step, &source->view, &table->view))
        return true;
    int64_t count = source->view.shape[source->view.rank - 1];
    source->labels = calloc((size_t)count, sizeof *source->labels);
    if (!source->labels)
        return work_fail(work, "out of memory");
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

void source_blame(const struct source *source, struct work *work)
{
    bool named =
        source->many && !(source->input.tensors && source->input.tensors[source->index].nameless);
    work_blame(work, source->path, named ? source->name : NULL);
}

static bool tensor_select(struct source *source, struct work *work)
{
    const struct input_tensor *tensor = &source->input.tensors[source->index];
    source->path = tensor->path;
    source->name = tensor->name;
    source->key = tensor->key;
    source->counter = tensor->counter;
    source->tabular = tensor->tabular;
    source->view = tensor->view;
    source_blame(source, work);
    if (tensor->cause)
        return tensor->misfit ? work_fail_misfit(work, tensor->cause)
                              : work_fail(work, tensor->cause);
    // A slice or a new shape may count from the end.
    return !(work->options->given & OPTIONS_VIEW) || source_measure(source, work);
}

bool source_select(struct source *source, struct work *work, size_t index)
{
    selection_clear(source);
    source->index = index;
    if (source->resident)
        source->view = *axf_tensor_view(source->resident);
    else if (!tensor_select(source, work))
        return false;
    struct failure failure;
    if (!view_apply(&source->view, work->options, &failure))
        return work_fail_misfit(work, failure.text);
    return source->resident || labels_select(source, work);
}

bool source_make_seekable(struct source *source, struct work *work)
{
    if (source->resident)
        return true;
    struct failure failure;
    if (!input_spool(&source->input, source->index, progress_show, NULL, &failure))
        return work_fail(work, failure.text);
    if (view_is_endless(&source->view))
        source->view = source->input.tensors[source->index].view;
    return true;
}

bool source_measure(struct source *source, struct work *work)
{
    return !view_is_endless(&source->view) || source_make_seekable(source, work);
}

bool source_attach(struct source *source, struct work *work)
{
    if (source->tensor)
        return true;
    if (!work_connect(work))
        return false;
    if (source->resident)
        return work_check(work,
                          axf_tensor_from_view(&source->tensor, source->resident, &source->view));
    struct failure failure;
    if (input_attach(&source->tensor, &source->input, source->index, &source->view, work->client,
                     &failure))
        return true;
    work->abandoned = axf_descriptor(work->client) < 0;
    return work_fail(work, failure.text);
}

bool source_check(const struct source *source, struct work *work, axf_status status)
{
    const char *cause = source->input.tensors ? source->input.tensors[source->index].cause : NULL;
    return cause ? work_fail(work, cause) : work_check(work, status);
}
