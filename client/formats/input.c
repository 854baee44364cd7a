// The list of an input's tensors, as a format's reader makes it.
#include "client/common/array.h"
#include "client/common/labels.h"
#include "client/common/shape.h"
#include "client/formats/arrays/array.h"
#include "client/formats/codecs/parallel.h"

#include <inttypes.h>
#include <string.h>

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

bool name_length_refuse(struct failure *failure)
{
    return failure_set(failure, "a tensor's name is past the limit of %d bytes", NAME_LIMIT);
}

bool view_from_header(axf_view *view, axf_dtype dtype, uint64_t rank, const int64_t *shape,
                      struct failure *failure)
{
    if (rank > AXF_MAX_RANK)
        return failure_set(failure, "it has more than %d axes", AXF_MAX_RANK);
    for (uint64_t axis = 0; axis < rank; axis++)
        if (shape[axis] < 0)
            return failure_set(failure, "its shape is not a list of sizes");
    if (axf_view_init(view, dtype, (int)rank, shape) != AXF_OK)
        return failure_set(failure, "its shape is too large for any file");
    view->byte_order = AXF_LITTLE_ENDIAN;
    return true;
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
        failure_no_memory(failure);
        return NULL;
    }
    struct input_tensor *tensor = &input->tensors[input->tensor_count++];
    *tensor = (struct input_tensor){.name = copy,
                                    .key = copy,
                                    .path = file->path,
                                    .checkpoint = input->checkpoints,
                                    .nameless = !name,
                                    .of_model = file->format && file->format->checkpoint,
                                    .file = file};
    return tensor;
}

bool input_tensor_refuse(struct input_tensor *tensor, struct failure *failure)
{
    tensor->view = (axf_view){0};
    return (tensor->cause = strdup(failure->text)) || failure_no_memory(failure);
}

bool input_add_unreadable(struct input *input, struct input_file *file, const char *name,
                          struct failure *failure)
{
    struct input_tensor *tensor = input->many ? tensor_append(input, file, name, failure) : NULL;
    return tensor && input_tensor_refuse(tensor, failure);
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

bool input_add_stored(struct input *input, struct input_file *file, const char *name,
                      const axf_view *view, const struct encoding *encoding,
                      struct failure *failure)
{
    axf_view decoded = *view;
    decoded.offset = 0;
    decoded.byte_order = AXF_NATIVE_ENDIAN;
    const int64_t span = view_reach(&decoded).end;
    if (!encoding)
        return input_add(input, file, name, view, span, failure);
    const int64_t count = span / (int64_t)axf_dtype_size(view->dtype);
    if (!input_add(input, file, name, view, encoding_bytes(encoding, count), failure))
        return false;
    struct input_tensor *tensor = &input->tensors[input->tensor_count - 1];
    if (tensor->cause)
        return true;
    const struct encoded encoded = {file, view->offset, encoding,
                                    view->byte_order == AXF_BIG_ENDIAN};
    tensor->view = decoded;
    tensor->encoding = encoding;
    tensor->streamed = true;
    return (tensor->decoder = encoded_decoder_create(&encoded, count)) ||
           failure_no_memory(failure);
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
        free(tensor->alias_of);
        free(tensor->title);
        free(tensor->conversion.source);
        if (tensor->decoder)
            tensor->decoder->close(tensor->decoder);
        if (tensor->array)
            tensor->array->close(tensor->array);
        labels_free(tensor->axis_names);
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
