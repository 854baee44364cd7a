// A format can place a tensor only once it knows all the others. Elements that come before then,
// and those that are to be printed, wait in a spool on the same file system.
#include "client/formats/output.h"

#include "client/common/array.h"
#include "client/common/labels.h"
#include "client/common/shape.h"
#include "client/common/utf8.h"
#include "client/formats/format.h"

#include <errno.h>
#include <libdeflate.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SPOOL_ALIGNMENT = 8, // the widest element's
    COPY_BYTES = 1 << 20
};

// Leaves room for any format's headers below the largest offset.
static const int64_t size_limit = INT64_C(1) << 62;

static bool count_check(const struct writer *writer, size_t count, struct failure *failure)
{
    return !writer->single || count == 1 ||
           failure_set(failure,
                       "a %s file holds exactly one result, not %zu; pick one, or write .npz or "
                       ".safetensors",
                       *writer->extensions, count);
}

static const struct writer *writer_find(const char *path, struct failure *failure)
{
    if (strcmp(path, "-") == 0)
        return &npy_writer;
    failure_set(failure, "the extension names no format that can be written; use");
    for (const struct format *const *format = formats; *format; format++) {
        const struct writer *writer = (*format)->writer;
        if (writer && text_ends_with_any(path, writer->extensions))
            return writer;
        if (writer)
            failure_append(failure, "%s %s", format == formats ? "" : ",", *writer->extensions);
    }
    if (text_ends_with(path, "/"))
        failure_set(failure, "it is a folder; name a file in it, whose extension picks the format");
    return NULL;
}

// ml_dtypes saves these as bytes of no type, or under a code that NumPy itself cannot load.
bool output_accept_numpy(const struct output_tensor *tensor, struct failure *failure)
{
    axf_dtype dtype = tensor->dtype;
    return (dtype != AXF_BF16 && dtype != AXF_F8E4M3 && dtype != AXF_F8E5M2) ||
           failure_set(failure,
                       "'%s' is %s, which NumPy has no type for; write .safetensors, or widen it "
                       "to f32 with reduce max --axis '()'",
                       tensor->key, dtype_word((enum dtype)dtype));
}

bool output_check(const char *path, size_t count, struct failure *failure)
{
    const struct writer *writer = writer_find(path, failure);
    return writer && count_check(writer, count, failure);
}

bool output_open(struct output *output, const char *path, struct failure *failure)
{
    *output = (struct output){.file.descriptor = -1, .spool = -1};
    output->writer = writer_find(path, failure);
    if (!output->writer || !atomic_file_open(&output->file, path, failure))
        return false;
    if (output->writer->single && !output->writer->print)
        return true;
    output->spool = atomic_file_scratch(&output->file, failure);
    return output->spool >= 0;
}

static int key_compare(const void *first, const void *second)
{
    return strcmp(first, second);
}

static void key_keep(void *key)
{
    (void)key;
}

static struct output_tensor *tensor_append(struct output *output, const char *key,
                                           const axf_view *view, const char *const *labels)
{
    struct output_tensor *tensors =
        array_reserve(output->tensors, &output->capacity, output->count, sizeof *tensors);
    if (!tensors)
        return NULL;
    output->tensors = tensors;
    struct output_tensor *tensor = &output->tensors[output->count++];
    *tensor = (struct output_tensor){.key = strdup(key),
                                     .dtype = view->dtype,
                                     .rank = (int)view->rank,
                                     .shape = calloc(view->rank + 1, sizeof *tensor->shape),
                                     .bytes = (int64_t)packed_bytes(view),
                                     .spool_offset = output->size};
    if (!tensor->key || !tensor->shape)
        return NULL;
    memcpy(tensor->shape, view->shape, (size_t)view->rank * sizeof *tensor->shape);
    if (!labels || tensor->rank == 0)
        return tensor;
    tensor->labels = labels_copy(labels, view->shape[view->rank - 1]);
    return tensor->labels ? tensor : NULL;
}

bool output_declare(struct output *output, const char *key, const axf_view *view,
                    const char *const *labels, struct failure *failure)
{
    const struct writer *writer = output->writer;
    if (!count_check(writer, output->count + 1, failure))
        return false;
    if (tfind(key, &output->keys, key_compare))
        return failure_set(failure, "the key '%s' is repeated; write these tensors to two files",
                           key);
    if (writer->unicode && !utf8_is_valid(key))
        return failure_set(failure, "the key '%s' is not UTF-8, which a %s file needs", key,
                           *writer->extensions);
    struct output_tensor *tensor = tensor_append(output, key, view, labels);
    if (!tensor || !tsearch(tensor->key, &output->keys, key_compare))
        return failure_no_memory(failure);
    if (tensor->bytes > size_limit - output->size)
        return failure_set(failure, "cannot write: %s", strerror(EFBIG));
    output->size += (tensor->bytes + SPOOL_ALIGNMENT - 1) & -SPOOL_ALIGNMENT;
    output->sealed = writer->single;
    return !writer->accept || writer->accept(tensor, failure);
}

void output_seal(struct output *output)
{
    output->sealed = true;
}

// Not before the first elements, so that a refusal of the work leaves standard output empty.
static bool output_lay_out(struct output *output, struct failure *failure)
{
    output->laid_out = output->laid_out || output->writer->lay_out(output, failure);
    return output->laid_out;
}

bool output_fill(struct output *output, size_t index, const void *data, size_t size,
                 struct failure *failure)
{
    struct output_tensor *tensor = &output->tensors[index];
    int64_t done = tensor->filled;
    if (size == 0)
        return true;
    tensor->filled += (int64_t)size;
    if (output->writer->checksummed)
        tensor->crc = libdeflate_crc32(tensor->crc, data, size);
    output->spooling = output->spooling || !output->sealed || output->writer->print;
    if (output->spooling)
        return descriptor_write(output->spool, data, size, tensor->spool_offset + done, failure);
    return output_lay_out(output, failure) &&
           atomic_file_write(&output->file, data, size, tensor->offset + done, failure);
}

static bool tensor_unspool(struct output *output, const struct output_tensor *tensor, char *buffer,
                           struct failure *failure)
{
    for (int64_t done = 0; done < tensor->bytes;) {
        size_t size = tensor->bytes - done < COPY_BYTES ? tensor->bytes - done : COPY_BYTES;
        ssize_t count = pread(output->spool, buffer, size, tensor->spool_offset + done);
        if (count <= 0)
            return failure_set(failure, "cannot read back: %s", strerror(count ? errno : EIO));
        if (!atomic_file_write(&output->file, buffer, count, tensor->offset + done, failure))
            return false;
        done += count;
    }
    return true;
}

// From the last tensor back, so that the spool gives up its room as the file takes it.
static bool output_unspool(struct output *output, struct failure *failure)
{
    char *buffer = malloc(COPY_BYTES);
    bool done = buffer || failure_no_memory(failure);
    int64_t size = output->size;
    for (size_t i = output->count; done && i-- > 0;) {
        const struct output_tensor *tensor = &output->tensors[i];
        done = tensor_unspool(output, tensor, buffer, failure);
        if (size - tensor->spool_offset >= COPY_BYTES) {
            size = tensor->spool_offset;
            (void)!ftruncate(output->spool, size);
        }
    }
    free(buffer);
    return done;
}

static bool stream_print(struct output *output, struct failure *failure)
{
    int descriptor = dup(output->file.descriptor);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!stream) {
        failure_set(failure, "cannot write: %s", strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return false;
    }
    bool printed = output->writer->print(stream, output->tensors, output->count, failure);
    bool flushed = !ferror(stream);
    flushed = fclose(stream) == 0 && flushed;
    return printed && (flushed || failure_set(failure, "cannot write: %s", strerror(errno)));
}

// The spool has no name, so nobody can cut it short under the mapping.
static bool output_print(struct output *output, struct failure *failure)
{
    size_t size = (size_t)output->size + 1; // a mapping cannot be empty
    char *spool = mmap(NULL, size, PROT_READ, MAP_PRIVATE, output->spool, 0);
    if (spool == MAP_FAILED)
        return failure_set(failure, "cannot read back: %s", strerror(errno));
    for (size_t i = 0; i < output->count; i++)
        output->tensors[i].data = spool + output->tensors[i].spool_offset;
    bool printed = stream_print(output, failure);
    munmap(spool, size);
    return printed;
}

bool output_complete(struct output *output, struct failure *failure)
{
    const struct writer *writer = output->writer;
    if (!count_check(writer, output->count, failure))
        return false;
    for (size_t i = 0; i < output->count; i++)
        if (output->tensors[i].filled != output->tensors[i].bytes)
            return failure_set(failure, "tensor '%s' is incomplete", output->tensors[i].key);
    bool written = writer->print ? output_print(output, failure)
                                 : output_lay_out(output, failure) &&
                                       (!output->spooling || output_unspool(output, failure)) &&
                                       (!writer->complete || writer->complete(output, failure));
    return written && atomic_file_sync(&output->file, failure);
}

void output_close(struct output *output)
{
    atomic_file_close(&output->file);
    if (output->spool >= 0)
        close(output->spool);
    tdestroy(output->keys, key_keep);
    for (size_t i = 0; i < output->count; i++) {
        struct output_tensor *tensor = &output->tensors[i];
        labels_free(tensor->labels);
        free(tensor->shape);
        free(tensor->key);
    }
    free(output->tensors);
    *output = (struct output){.file.descriptor = -1, .spool = -1};
}
