// Opens an input: its reader lists all the tensors, and the options then choose among them.
#include "client/common/array.h"
#include "client/common/name_list.h"
#include "client/common/shape.h"
#include "client/formats/format.h"
#include "client/jobs/inputs/folder.h"
#include "client/jobs/tiling.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// ---- The list of tensors ------------------------------------------------------------------------

bool truncation_refuse(const char *kind, int64_t needed, int64_t present, struct failure *failure)
{
    return failure_set(failure,
                       "the %s is truncated: its shape needs %" PRId64
                       " bytes of data, and it has %" PRId64,
                       kind, needed, present > 0 ? present : 0);
}

bool tensor_count_refuse(struct failure *failure)
{
    return failure_set(failure, "it has more tensors than the limit of %d", TENSOR_LIMIT);
}

static struct input_tensor *tensor_append(struct input *input, struct input_file *file,
                                          const char *name, struct failure *failure)
{
    if (input->tensor_count == TENSOR_LIMIT) {
        tensor_count_refuse(failure);
        return NULL;
    }
    struct input_tensor *tensors = array_reserve(input->tensors, &input->tensor_capacity,
                                                 input->tensor_count, sizeof *tensors);
    input->tensors = tensors ? tensors : input->tensors;
    char *copy = tensors ? strdup(name ? name : file->name) : NULL;
    if (!copy) {
        failure_set(failure, "out of memory");
        return NULL;
    }
    struct input_tensor *tensor = &input->tensors[input->tensor_count++];
    *tensor = (struct input_tensor){.name = copy,
                                    .key = copy,
                                    .path = file->path,
                                    .checkpoint = input->checkpoints,
                                    .nameless = !name,
                                    .file = file};
    return tensor;
}

static bool cause_set(struct input_tensor *tensor, struct failure *failure)
{
    tensor->view = (axf_view){0};
    return (tensor->cause = strdup(failure->text)) || failure_set(failure, "out of memory");
}

bool input_add_unreadable(struct input *input, struct input_file *file, const char *name,
                          struct failure *failure)
{
    struct input_tensor *tensor = input->many ? tensor_append(input, file, name, failure) : NULL;
    return tensor && cause_set(tensor, failure);
}

bool input_add_numberless(struct input *input, struct input_file *file, const char *name,
                          struct failure *failure)
{
    if (!input_add_unreadable(input, file, name, failure))
        return false;
    input->tensors[input->tensor_count - 1].numberless = true;
    return true;
}

static bool place_check(struct input_file *file, int64_t offset, int64_t bytes,
                        struct failure *failure)
{
    if (bytes > INT64_MAX - offset)
        return failure_set(failure, "its shape is too large");
    if (bytes >= 0 && offset + bytes > file->used)
        file->used = offset + bytes;
    return file->piped || bytes == 0 || offset + bytes <= file->size ||
           truncation_refuse("file", bytes, file->size - offset, failure);
}

bool input_add(struct input *input, struct input_file *file, const char *name, const axf_view *view,
               int64_t bytes, struct failure *failure)
{
    if (!place_check(file, view->offset, bytes, failure))
        return input_add_unreadable(input, file, name, failure);
    struct input_tensor *tensor = tensor_append(input, file, name, failure);
    if (!tensor)
        return false;
    tensor->view = *view;
    tensor->view.offset = file->piped || bytes == 0 ? 0 : file->start + view->offset;
    tensor->streamed = file->piped;
    tensor->place = view->offset;
    tensor->bytes = bytes;
    return true;
}

bool input_add_decoded(struct input *input, struct input_file *file, const char *name,
                       const axf_view *view, struct decoder *decoder, const char *const *labels,
                       struct failure *failure)
{
    struct input_tensor *tensor = tensor_append(input, file, name, failure);
    if (!tensor) {
        decoder->close(decoder);
        return false;
    }
    tensor->view = *view;
    tensor->view.offset = 0;
    tensor->labels = labels;
    tensor->streamed = true;
    tensor->decoder = decoder;
    return true;
}

void input_drop(struct input *input, size_t first,
                bool (*keep)(const struct input_tensor *tensor, const void *context),
                const void *context)
{
    size_t count = first;
    for (size_t i = first; i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        if (keep && keep(tensor, context)) {
            input->tensors[count++] = *tensor;
            continue;
        }
        if (tensor->key != tensor->name)
            free(tensor->key);
        free(tensor->name);
        free(tensor->cause);
        if (tensor->decoder)
            tensor->decoder->close(tensor->decoder);
    }
    input->tensor_count = count;
}

bool input_remark_tail(struct input *input, struct input_file *file, struct failure *failure)
{
    file->passed_over = file_is_whole(file) && file->used < file->size;
    return !file->passed_over ||
           remarks_add(&input->remarks, REMARK_FLAW, failure,
                       "%s: %" PRId64 " trailing bytes follow the tensors that its header declares",
                       file->path, file->size - file->used);
}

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

// Beside floats, the integers of safetensors are a model's counters, indices or packed codes. Other
// formats hold data of all kinds, so there only a lone integer is taken for one.
static void counters_mark(struct input *input)
{
    bool weights = false;
    for (size_t i = 0; i < input->tensor_count; i++)
        weights |= input->tensors[i].view.dtype && dtype_is_float(input->tensors[i].view.dtype);
    for (size_t i = 0; weights && i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        tensor->counter = tensor->view.dtype && !dtype_is_float(tensor->view.dtype) &&
                          (tensor->file->format == &safetensors_format ||
                           view_count_elements(&tensor->view) == 1);
    }
}

static bool dtypes_check(struct input *input, struct failure *failure)
{
    axf_dtype stated = input->options.dtype;
    for (size_t i = 0; stated && i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        if (tensor->cause || tensor->view.dtype == stated)
            continue;
        failure_set(failure, "--dtype %s contradicts its header, which says %s",
                    axf_dtype_name(stated), axf_dtype_name(tensor->view.dtype));
        tensor->misfit = true;
        if (!input->many || !cause_set(tensor, failure))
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
    if (!keys_assign(input, failure))
        return false;
    for (size_t i = 0; i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        tensor->chosen = tensor->nameless || selection_takes(&options->selection, tensor->name,
                                                             tensor->key, &tensor->view);
    }
    if (!options->pairing)
        input_drop(input, 0, tensor_is_chosen, NULL);
    if (!numberless_drop(input, failure) ||
        (input->checkpoints && !options->every && !checkpoint_choose(input, failure)))
        return false;
    counters_mark(input);
    return dtypes_check(input, failure) && (input->tensor_count > 0 || options->may_be_empty ||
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
    bool added = file->format && file->format->read(input, file, failure);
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
    if (!(path_is_folder(path) ? folder_read(input, failure) : single_read(input, path, failure)) ||
        !tensors_choose(input, failure))
        return false;
    pipe_mark_end(input);
    for (size_t i = 0; input->options.missing && i < input->tensor_count; i++)
        if (!input_mark_missing(&input->tensors[i], input, failure))
            return false;
    return true;
}

bool input_open_tensor(struct input *input, const char *path, const char *name, axf_tensor *tensor,
                       axf_client *client, const char *missing, struct failure *failure)
{
    *input = (struct input){.path = path, .options.missing = missing};
    axf_view view = *axf_tensor_view(tensor);
    axf_view_init(&view, view.dtype, (int)view.rank, axf_tensor_view(tensor)->shape);
    if (!file_open_spool(&input->files, true, failure) ||
        !tensor_spool(input->files, tensor, client, failure) ||
        !input_add(input, input->files, name, &view, input->files->size, failure))
        return false;
    input->tensors->path = path;
    input->tensors->chosen = true;
    return input_mark_missing(input->tensors, input, failure);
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
