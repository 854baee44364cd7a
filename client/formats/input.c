// Opens an input, and keeps the list of tensors that its reader finds.
#include "client/formats/array.h"
#include "client/formats/reader.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool single_read(struct input *input, const char *path, struct failure *failure)
{
    if (!file_open(&input->files, path, true, failure))
        return false;
    struct input_file *file = input->origin = input->files;
    file->progress = input->options.progress;
    file->progress_context = input->options.progress_context;
    const struct reader *reader = reader_choose(file, &input->options, failure);
    bool added = reader && reader->read(input, file, failure);
    // The next reader of standard input finds what follows the tensors, as it would in a pipe.
    if (!file->piped && strcmp(path, "-") == 0)
        lseek(file->descriptor, file->start + (file->used < file->size ? file->used : file->size),
              SEEK_SET);
    for (size_t i = input->tensor_count; file->piped && i-- > 0;) {
        input->tensors[i].last = true;
        if (input->tensors[i].bytes != 0)
            break;
    }
    return added;
}

bool input_open(struct input *input, const char *path, const struct input_options *options,
                struct failure *failure)
{
    *input = (struct input){.options = options ? *options : (struct input_options){0}};
    struct stat status;
    bool folder = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!(folder ? folder_read(input, path, failure) : single_read(input, path, failure)))
        return false;
    if (input->tensor_count == 0 && !input->options.match)
        return failure_set(failure, "it holds no tensors");
    return input->tensor_count > 0 || input->options.pairing ||
           failure_set(failure, "no tensor matches '%s'; describe lists their names",
                       input->options.match);
}

void input_close(struct input *input)
{
    for (size_t i = 0; i < input->tensor_count; i++) {
        struct input_tensor *tensor = &input->tensors[i];
        free(tensor->name);
        free(tensor->cause);
        if (tensor->decoder)
            tensor->decoder->close(tensor->decoder);
    }
    free(input->tensors);
    free(input->metadata);
    axf_tensor_release(input->attached);
    files_close(input->files);
    *input = (struct input){0};
}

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

bool input_matches(const struct input *input, const char *name)
{
    // A name such as "a[0]" matches itself, though as a glob it would not.
    const char *match = input->options.match;
    return !match || (input->options.pairing && !input->many) || strcmp(match, name) == 0 ||
           fnmatch(match, name, 0) == 0;
}

// `*tensor` is NULL if it is left out.
static bool tensor_append(struct input_tensor **tensor, struct input *input,
                          struct input_file *file, const char *name, struct failure *failure)
{
    *tensor = NULL;
    if (++input->seen_count > TENSOR_LIMIT)
        return tensor_count_refuse(failure);
    if (name && !input_matches(input, name))
        return true;
    struct input_tensor *tensors = array_reserve(input->tensors, &input->tensor_capacity,
                                                 input->tensor_count, sizeof *tensors);
    if (!tensors)
        return failure_set(failure, "out of memory");
    input->tensors = tensors;
    char *copy = strdup(name ? name : file->stem);
    if (!copy)
        return failure_set(failure, "out of memory");
    *tensor = &input->tensors[input->tensor_count++];
    **tensor = (struct input_tensor){.name = copy, .path = file->path, .file = file};
    return true;
}

bool input_add_unreadable(struct input *input, struct input_file *file, const char *name,
                          struct failure *failure)
{
    struct input_tensor *tensor;
    if (!input->many || !tensor_append(&tensor, input, file, name, failure))
        return false;
    return !tensor || (tensor->cause = strdup(failure->text)) ||
           failure_set(failure, "out of memory");
}

static bool dtype_fits(const struct input *input, axf_dtype dtype)
{
    return !input->options.dtype || input->options.dtype == dtype;
}

static bool misfit_add(struct input *input, struct input_file *file, const char *name,
                       axf_dtype dtype, struct failure *failure)
{
    failure_set(failure, "--dtype %s contradicts its header, which says %s",
                axf_dtype_name(input->options.dtype), axf_dtype_name(dtype));
    size_t index = input->tensor_count;
    if (!input_add_unreadable(input, file, name, failure))
        return false;
    if (index < input->tensor_count)
        input->tensors[index].misfit = true;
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
    if (!dtype_fits(input, view->dtype))
        return misfit_add(input, file, name, view->dtype, failure);
    struct input_tensor *tensor;
    if (!tensor_append(&tensor, input, file, name, failure))
        return false;
    if (tensor) {
        tensor->view = *view;
        tensor->view.offset = file->piped || bytes == 0 ? 0 : file->start + view->offset;
        tensor->streamed = file->piped;
        tensor->place = view->offset;
        tensor->bytes = bytes;
    }
    return true;
}

bool input_add_decoded(struct input *input, struct input_file *file, const char *name,
                       const axf_view *view, struct decoder *decoder, const char *const *labels,
                       struct failure *failure)
{
    struct input_tensor *tensor = NULL;
    bool added = dtype_fits(input, view->dtype)
                     ? tensor_append(&tensor, input, file, name, failure)
                     : misfit_add(input, file, name, view->dtype, failure);
    if (!tensor) {
        decoder->close(decoder);
        return added;
    }
    tensor->view = *view;
    tensor->view.offset = 0;
    tensor->labels = labels;
    tensor->streamed = true;
    tensor->decoder = decoder;
    return true;
}
