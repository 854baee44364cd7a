// Writes safetensors: the header's size, a JSON header, then the elements with no gaps. Wider
// elements come first, so that every tensor is aligned for readers that map the file.
#include "client/common/utf8.h"
#include "client/formats/output.h"
#include "client/formats/safetensors/json_walk.h"
#include "client/formats/safetensors/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDEST_BYTES = 8
};

static bool safetensors_accept(const struct output_tensor *tensor, struct failure *failure)
{
    return strcmp(tensor->key, "__metadata__") != 0 ||
           failure_set(failure, "safetensors reserves the key '__metadata__'; write .npz");
}

static void entry_print(FILE *stream, const struct output_tensor *tensor)
{
    putc('"', stream);
    for (const unsigned char *next = (const unsigned char *)tensor->key; *next; next++) {
        if (*next < ' ' || *next == '"' || *next == '\\')
            fprintf(stream, "\\u%04x", *next);
        else
            putc(*next, stream);
    }
    fprintf(stream, "\":{\"dtype\":\"%s\",\"shape\":[", safetensors_types[tensor->dtype]);
    for (int axis = 0; axis < tensor->rank; axis++)
        fprintf(stream, "%s%" PRId64, axis ? "," : "", tensor->shape[axis]);
    fprintf(stream, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", tensor->offset,
            tensor->offset + tensor->bytes);
}

// The caller frees the header even if this fails.
static bool header_make(char **header, size_t *size, const struct output *output)
{
    FILE *stream = open_memstream(header, size);
    if (!stream)
        return false;
    putc('{', stream);
    if (output->metadata)
        fprintf(stream, "\"__metadata__\":%s", output->metadata);
    for (size_t i = 0; i < output->count; i++) {
        if (i > 0 || output->metadata)
            putc(',', stream);
        entry_print(stream, &output->tensors[i]);
    }
    putc('}', stream);
    fprintf(stream, "%*s", (int)(-ftell(stream) & (WIDEST_BYTES - 1)), "");
    bool printed = !ferror(stream);
    return fclose(stream) == 0 && printed;
}

static bool header_write(struct output *output, const char *header, size_t size,
                         struct failure *failure)
{
    if (size > JSON_TEXT_LIMIT)
        return failure_set(failure,
                           "the header would have %zu bytes, past the limit of %d; write .npz",
                           size, JSON_TEXT_LIMIT);
    uint64_t prefix = size;
    for (size_t i = 0; i < output->count; i++)
        output->tensors[i].offset += (int64_t)(sizeof prefix + size);
    return atomic_file_write(&output->file, &prefix, sizeof prefix, 0, failure) &&
           atomic_file_write(&output->file, header, size, sizeof prefix, failure);
}

static bool safetensors_lay_out(struct output *output, struct failure *failure)
{
    if (output->metadata && !utf8_is_valid(output->metadata))
        return failure_set(failure, "the source's metadata is not UTF-8, which a .safetensors file "
                                    "needs; write .npz");
    int64_t offset = 0; // from the header's end, until its size is known
    for (size_t width = WIDEST_BYTES; width > 0; width /= 2) {
        for (size_t i = 0; i < output->count; i++) {
            struct output_tensor *tensor = &output->tensors[i];
            if (axf_dtype_size(tensor->dtype) == width) {
                tensor->offset = offset;
                offset += tensor->bytes;
            }
        }
    }
    char *header = NULL;
    size_t size = 0;
    bool written = header_make(&header, &size, output) ? header_write(output, header, size, failure)
                                                       : failure_no_memory(failure);
    free(header);
    return written;
}

const struct writer safetensors_writer = {.extensions = {".safetensors"},
                                          .unicode = true,
                                          .accept = safetensors_accept,
                                          .lay_out = safetensors_lay_out};
