// Hands an input's tensors to the library. A stream's last wanted byte is held back until the rest
// has been read too: so a slice leaves a pipe after its tensor, and damage beyond it is still an
// error.
#include "client/common/shape.h"
#include "client/jobs/inputs/inputs.h"
#include "client/jobs/lazy/lazy.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 1 << 16,
    DECODE_BYTES = 1 << 20, // at a time, after which the library can notice a cancellation
    PARALLEL_DECODE_BYTES = 8 << 20,
    // The checksum of so few bytes is worth its time, however few of them are wanted.
    ALWAYS_CHECKED_BYTES = 16 << 20
};

// Leaves the pipe after the last of its tensors, whether that was picked or not.
static bool pipe_pass(struct input_file *file, struct failure *failure)
{
    char byte;
    return file->position >= file->used ||
           file_read_some(&byte, file, file->used - 1, 1, failure) >= 0;
}

bool input_pass(struct input *input)
{
    struct input_file *file = input->origin;
    struct failure ignored;
    return file && file->used > 0 && (!file->piped || pipe_pass(file, &ignored));
}

static bool pipe_finish(struct input_file *file, struct failure *failure)
{
    if (!pipe_pass(file, failure))
        return false;
    char byte;
    ssize_t count = file->exact ? file_read_some(&byte, file, file->used, 1, failure) : 0;
    return count == 0 ||
           (count > 0 &&
            failure_set(
                failure,
                "the stream goes on past the %" PRId64
                " bytes that {shape} and {dtype} describe; give {offset 0} to take only those",
                file->used));
}

static ssize_t stored_read(void *bytes, struct input_tensor *tensor, size_t size,
                           struct failure *failure)
{
    int64_t left = tensor->bytes < 0 ? INT64_MAX : tensor->bytes - tensor->position;
    if (left == 0)
        return !tensor->last || pipe_finish(tensor->file, failure) ? 0 : -1;
    ssize_t count = file_read_some(bytes, tensor->file, tensor->place + tensor->position,
                                   left < (int64_t)size ? (size_t)left : size, failure);
    if (count == 0 && tensor->bytes >= 0)
        truncation_refuse(file_kind(tensor->file), tensor->bytes, tensor->position, failure);
    else if (count == 0 && tensor->file->position < tensor->place)
        failure_set(failure, "{offset} is past its end, at %" PRId64 " bytes",
                    tensor->file->position);
    else
        return count;
    return -1;
}

bool tensor_can_seek(const struct input_tensor *tensor)
{
    return tensor->streamed && tensor->decoder && tensor->decoder->seek;
}

ssize_t input_read(void *bytes, struct input_tensor *tensor, size_t size, struct failure *failure)
{
    const size_t most = tensor_can_seek(tensor) ? PARALLEL_DECODE_BYTES : DECODE_BYTES;
    ssize_t count = tensor->decoder ? tensor->decoder->read(bytes, tensor->decoder,
                                                            size < most ? size : most, failure)
                                    : stored_read(bytes, tensor, size, failure);
    if (count >= 0)
        tensor->position += count;
    else if (!tensor->cause)
        tensor->cause = strdup(failure->text);
    return count;
}

static bool elements_finish(struct input_tensor *tensor, struct failure *failure)
{
    char block[BLOCK_BYTES];
    ssize_t count = 0;
    while (!tensor_can_seek(tensor) &&
           (count = input_read(block, tensor, sizeof block, failure)) > 0) {
    }
    return count == 0;
}

static bool pipe_is_silent(const struct input_tensor *tensor)
{
    const struct input_file *file = tensor->file;
    return !tensor->decoder && tensor->place + tensor->position >= (int64_t)file->kept_size &&
           !pipe_is_ready(file);
}

static ptrdiff_t stream_read(void *context, void *data, size_t size)
{
    struct input_tensor *tensor = context;
    if (pipe_is_silent(tensor)) {
        errno = EAGAIN;
        return -1;
    }
    // The library drops what comes before the view, so that need not be decoded.
    const int64_t gap = tensor->wanted.begin - tensor->position;
    if (gap > 0 && tensor_can_seek(tensor)) {
        const int64_t skipped = gap < (int64_t)size ? gap : (int64_t)size;
        tensor->decoder->seek(tensor->decoder, tensor->position += skipped);
        return skipped;
    }
    struct failure failure;
    ssize_t count = tensor->cause ? -1 : input_read(data, tensor, size, &failure);
    if (count < 0 ||
        (tensor->position >= tensor->wanted.end && !elements_finish(tensor, &failure))) {
        errno = EIO;
        return -1;
    }
    return count;
}

// Of the files that were put aside, only those of one tensor are open again at a time.
static bool file_borrow(struct input *input, struct input_file *file, struct failure *failure)
{
    struct input_file **borrowed = input->borrowed;
    if (file->descriptor >= 0 && file != borrowed[1])
        return true;
    if (borrowed[1] && borrowed[1] != file)
        file_put_aside(borrowed[1]);
    borrowed[1] = borrowed[0] == file ? NULL : borrowed[0];
    borrowed[0] = file;
    return file_take_up(file, failure);
}

static bool tensor_prepare(struct input *input, struct input_tensor *tensor,
                           struct failure *failure)
{
    if (tensor->cause)
        return failure_set(failure, "%s", tensor->cause);
    if (tensor_can_seek(tensor))
        tensor->decoder->seek(tensor->decoder, tensor->position = 0);
    if (tensor->streamed && tensor->position > 0)
        return failure_set(failure, "it is a stream that has been read already");
    return file_borrow(input, tensor->file, failure) &&
           (!tensor->scale_file || file_borrow(input, tensor->scale_file, failure));
}

// The daemon reads such bytes in place, and so cannot check them on the way.
bool checksum_verify(struct input_tensor *tensor, const struct input_options *options,
                     struct failure *failure)
{
    struct checksum *checksum = &tensor->checksum;
    uint32_t crc = 0;
    for (int64_t done = 0; done < checksum->size;) {
        char block[BLOCK_BYTES];
        int64_t left = checksum->size - done;
        ssize_t count = file_read_some(block, tensor->file, checksum->offset + done,
                                       left < BLOCK_BYTES ? (size_t)left : sizeof block, failure);
        if (count <= 0)
            return count == 0 && truncation_refuse("member", checksum->size, done, failure);
        crc = libdeflate_crc32(crc, block, (size_t)count);
        done += count;
        axf_progress progress = {(uint64_t)done, (uint64_t)checksum->size};
        if (done % ALWAYS_CHECKED_BYTES == 0 && options->progress &&
            options->progress(options->progress_context, &progress) != 0)
            return failure_set(failure, "cancelled");
    }
    if (checksum->size > 0 && crc != checksum->crc)
        return failure_set(failure, "its data is damaged: its CRC is wrong");
    checksum->size = 0;
    return true;
}

static bool checksum_is_due(const struct input_tensor *tensor, const axf_view *view)
{
    return tensor->checksum.size <= ALWAYS_CHECKED_BYTES ||
           packed_bytes(view) >= (uint64_t)tensor->bytes / 2;
}

static bool extent_settle(axf_view *view, int64_t size, struct failure *failure)
{
    if (view->rank == 0 || view->shape[0] != AXF_UNKNOWN_EXTENT)
        return true;
    if (size % view->strides[0] != 0)
        return failure_set(failure,
                           "the stream ended early, after %" PRId64
                           " bytes: its last row has %" PRId64 " of %" PRId64,
                           size, size % view->strides[0], view->strides[0]);
    view->shape[0] = size / view->strides[0];
    return true;
}

static void file_detach(struct input *input)
{
    axf_tensor_release(input->attached);
    input->attached = NULL;
    input->attached_file = NULL;
}

bool input_spool(struct input *input, size_t index, axf_progress_function *progress, void *context,
                 struct failure *failure)
{
    struct input_tensor *tensor = &input->tensors[index];
    if (!tensor->held && !tensor_prepare(input, tensor, failure))
        return false;
    if (!tensor->streamed)
        return true;
    if (input->spool) {
        if (input->attached_file == input->spool)
            file_detach(input);
        file_put_aside(input->spool);
    }
    if (!file_open_spool(&input->files, false, failure))
        return false;
    struct input_file *spool = input->spool = input->files;

    int64_t end = view_reach(&tensor->view).end;
    char *block = malloc(DECODE_BYTES);
    bool moved = block || failure_no_memory(failure);
    for (ssize_t count = 1; moved && count > 0;) {
        count = input_read(block, tensor, DECODE_BYTES, failure);
        moved = count >= 0 && file_append(spool, block, (size_t)count, failure);
        axf_progress done = {(uint64_t)spool->size, end == INT64_MAX ? 0 : (uint64_t)end};
        if (moved && progress && progress(context, &done) != 0)
            moved = failure_set(failure, "cancelled");
    }
    free(block);
    if (!moved || !extent_settle(&tensor->view, spool->size, failure))
        return false;
    tensor->file = spool;
    tensor->streamed = false;
    return true;
}

static bool file_attach(struct input *input, struct input_file *file, axf_client *client,
                        struct failure *failure)
{
    if (input->attached_file == file)
        return true;
    file_detach(input);
    axf_view nothing = {.dtype = AXF_U8, .rank = 1, .strides = {1}};
    bool attached = failure_check(
        failure, client,
        axf_tensor_from_file(&input->attached, client, file->descriptor, &nothing, NULL));
    input->attached_file = attached ? file : NULL;
    return attached;
}

bool input_attach(axf_tensor **tensor, struct input *input, size_t index, const axf_view *view,
                  axf_client *client, struct failure *failure)
{
    *tensor = NULL;
    struct input_tensor *source = &input->tensors[index];
    if (source->held)
        return failure_check(failure, client, axf_tensor_from_view(tensor, source->held, view));
    if (!tensor_prepare(input, source, failure) ||
        (checksum_is_due(source, view) && !checksum_verify(source, &input->options, failure)))
        return false;
    if (source->array)
        return failure_check(
            failure, client,
            lazy_tensor_create(tensor, client, source->array, view, &source->cause));
    if (!source->streamed)
        return file_attach(input, source->file, client, failure) &&
               failure_check(failure, client, axf_tensor_from_view(tensor, input->attached, view));
    source->wanted = view_reach(view);
    axf_stream_options options = {
        .size = sizeof options, .read = stream_read, .read_context = source};
    return (source->wanted.end > 0 || elements_finish(source, failure)) &&
           failure_check(failure, client,
                         axf_tensor_from_stream(tensor, client, -1, view, &options));
}
