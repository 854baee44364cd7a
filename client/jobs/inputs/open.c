// Opens an input: its format lists all the tensors, and the options then choose among them.
#include "client/common/name_list.h"
#include "client/common/shape.h"
#include "client/jobs/axes.h"
#include "client/jobs/inputs/folder.h"
#include "client/jobs/inputs/inputs.h"
#include "client/jobs/inputs/selection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// ---- Choosing among them ------------------------------------------------------------------------

static bool tensor_is_in_wanted_file(const struct input_tensor *tensor, const void *selection)
{
    return !tensor->checkpoint ||
           !selection_excludes_file(selection, tensor->file->name, tensor->nameless);
}

static bool tensor_is_chosen(const struct input_tensor *tensor, const void *unused)
{
    (void)unused;
    return tensor->chosen;
}

static bool tensor_is_no_idle_alias(const struct input_tensor *tensor, const void *unused)
{
    (void)unused;
    return tensor->chosen || !tensor->alias_of;
}

static bool tensor_has_axes(const struct input_tensor *tensor, const void *names)
{
    return tensor->cause ||
           axes_find((int[AXF_MAX_RANK]){0}, names, (const char *const *)tensor->axis_names,
                     &(struct failure){0}) >= 0;
}

// A file's coordinates lack most of its axes. If no tensor has them, that is told for each.
static bool axisless_drop(struct input *input, struct failure *failure)
{
    const char *axes = input->options.selection.axes;
    struct name_list names = {0};
    bool others = false;
    for (size_t i = 0; axes && i < input->tensor_count; i++) {
        const bool has = tensor_has_axes(&input->tensors[i], axes);
        others |= has && !input->tensors[i].cause;
        if (!has)
            name_list_add(&names, input->tensors[i].key);
    }
    if (names.count == 0 || !others)
        return true;
    input_drop(input, 0, tensor_has_axes, axes);
    return remarks_add(&input->remarks, REMARK_OMISSION, failure,
                       "%s: left out, for lacking an axis of '%s': %s", input->path, axes,
                       name_list_text(&names));
}

static bool tensor_has_numbers(const struct input_tensor *tensor, const void *unused)
{
    (void)unused;
    return !tensor->numberless;
}

// If nothing else is chosen they stay, and their causes are the error.
static bool numberless_drop(struct input *input, struct failure *failure)
{
    struct name_list names = {0};
    bool others = false;
    for (const struct input_tensor *tensor = input->tensors;
         tensor < input->tensors + input->tensor_count; tensor++) {
        others |= tensor->chosen && !tensor->numberless;
        if (tensor->chosen && tensor->numberless)
            name_list_add(&names, tensor->key);
        tensor->file->passed_over |= tensor->chosen && tensor->numberless;
    }
    if (names.count > 0 && !others)
        return true;
    input_drop(input, 0, tensor_has_numbers, NULL);
    return names.count == 0 || remarks_add(&input->remarks, REMARK_OMISSION, failure,
                                           "%s: left out, for holding no numbers: %s", input->path,
                                           name_list_text(&names));
}

// Beside floats, the integers of a checkpoint are a model's counters, indices or packed codes.
// Other formats hold data of all kinds, so there only a lone integer is taken for one.
static void counters_mark(struct input *input)
{
    bool weights = false;
    for (size_t i = 0; i < input->tensor_count; i++)
        weights |= input->tensors[i].view.dtype && dtype_is_float(input->tensors[i].view.dtype);
    for (size_t i = 0; weights && i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        tensor->counter =
            tensor->view.dtype && !dtype_is_float(tensor->view.dtype) &&
            (tensor->of_model || (view_count_elements(&tensor->view) == 1 && !tensor->declarative));
    }
}

static bool dtypes_check(struct input *input, struct failure *failure)
{
    axf_dtype stated = input->options.dtype;
    for (size_t i = 0; stated && i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        if (tensor->cause || tensor->view.dtype == stated)
            continue;
        failure_set(failure, "{dtype %s} contradicts its header, which says %s",
                    dtype_word((enum dtype)stated), dtype_word((enum dtype)tensor->view.dtype));
        tensor->misfit = true;
        if (!input->many || !input_tensor_refuse(tensor, failure))
            return false;
    }
    return true;
}

static bool tensors_choose(struct input *input, struct failure *failure)
{
    const struct input_options *options = &input->options;
    if (input->tensor_count == 0)
        return failure_set(failure, "it holds no tensors");
    input_drop(input, 0, tensor_is_in_wanted_file, &options->selection);
    if (!scales_apply(input, failure) || !keys_assign(input, failure))
        return false;
    for (size_t i = 0; i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        tensor->chosen = tensor->nameless || selection_takes_tensor(&options->selection, tensor);
        if (tensor->alias_of &&
            selection_takes(&options->selection, tensor->alias_of, tensor->alias_of, &tensor->view))
            tensor->chosen = false;
    }
    input_drop(input, 0, options->pairing ? tensor_is_no_idle_alias : tensor_is_chosen, NULL);
    if (!axisless_drop(input, failure) || !numberless_drop(input, failure) ||
        (input->checkpoints && !options->every && !checkpoint_choose(input, failure)))
        return false;
    counters_mark(input);
    return dtypes_check(input, failure) && ties_mark(input, failure) &&
           (input->tensor_count > 0 || options->may_be_empty ||
            selection_refuse(&options->selection, failure));
}

// ---- Opening ------------------------------------------------------------------------------------

static bool single_read(struct input *input, const char *path, struct failure *failure)
{
    if (!file_open(&input->files, path, true, failure))
        return false;
    struct input_file *file = input->origin = input->files;
    file->progress = input->options.progress;
    file->progress_context = input->options.progress_context;
    file->format = format_choose(file, &input->options, failure);
    // Scales may lie anywhere in a checkpoint.
    bool added = file->format &&
                 (!input->options.dequantize || !file->format->checkpoint ||
                  file_make_seekable(file, INT64_MAX, failure)) &&
                 file->format->read(input, file, failure);
    // The next reader of standard input finds what follows the tensors, as it would in a pipe.
    if (!file->piped && strcmp(path, "-") == 0)
        lseek(file->descriptor, file->start + (file->used < file->size ? file->used : file->size),
              SEEK_SET);
    return added;
}

static void pipe_mark_end(struct input *input)
{
    for (size_t i = input->tensor_count; input->origin && input->origin->piped && i-- > 0;) {
        input->tensors[i].last = input->tensors[i].file == input->origin;
        if (input->tensors[i].bytes != 0)
            break;
    }
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool input_open(struct input *input, const char *path, const struct input_options *options,
                struct failure *failure)
{
    static const struct input_options defaults;
    *input = (struct input){.path = path, .options = options ? *options : defaults};
    char document[PATH_MAX];
    if (!(!path_is_folder(path)                ? single_read(input, path, failure)
          : zarr_document_find(document, path) ? single_read(input, document, failure)
                                               : folder_read(input, failure)) ||
        !tensors_choose(input, failure))
        return false;
    pipe_mark_end(input);
    for (size_t i = 0; input->options.missing && i < input->tensor_count; i++)
        if (!input_mark_missing(&input->tensors[i], input, failure))
            return false;
    return true;
}

bool input_open_spool(struct input *input, const char *name, const axf_view *view,
                      struct failure *failure)
{
    axf_view packed;
    axf_view_init(&packed, view->dtype, (int)view->rank, view->shape);
    if (!input_add(input, input->files, name, &packed, input->files->size, failure))
        return false;
    input->tensors->path = input->path;
    input->tensors->chosen = true;
    return input_mark_missing(input->tensors, input, failure);
}

bool input_open_collection(struct input *input, const char *label,
                           const struct collection *collection, const struct input_options *options,
                           struct failure *failure)
{
    *input = (struct input){.path = label, .many = true, .options = *options};
    if (!(input->tensors = calloc(collection->count + 1, sizeof *input->tensors)))
        return failure_no_memory(failure);
    for (size_t i = 0; i < collection->count; i++) {
        char *name = strdup(collection->names[i]);
        if (!name)
            return failure_no_memory(failure);
        const axf_view *view = axf_tensor_view(collection->tensors[i]);
        input->tensors[input->tensor_count++] =
            (struct input_tensor){.name = name,
                                  .key = name,
                                  .path = label,
                                  .chosen = selection_takes(&options->selection, name, name, view),
                                  .view = *view,
                                  .held = collection->tensors[i]};
    }
    if (options->dequantize && !scales_apply(input, failure))
        return false;
    if (!options->pairing)
        input_drop(input, 0, tensor_is_chosen, NULL);
    return input->tensor_count > 0 || options->may_be_empty ||
           selection_refuse(&options->selection, failure);
}

void input_close(struct input *input)
{
    input_drop(input, 0, NULL, NULL);
    free(input->tensors);
    remarks_free(&input->remarks);
    free(input->metadata);
    checkpoints_free(input->checkpoints);
    axf_tensor_release(input->attached);
    files_close(input->files);
    *input = (struct input){0};
}
