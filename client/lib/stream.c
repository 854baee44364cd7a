// Every read of a descriptor is preceded by a poll, so that a silent writer holds up neither the
// deadline nor the progress function, and descriptors that do not block work too. A read function
// gets the same by failing with EAGAIN now and then.
#include "client/lib/stream.h"

#include "client/lib/connection/progress.h"
#include "client/lib/pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    // Of a pipe, and of the scratch that skipped and spooled bytes pass through. It is the most
    // that Linux gives a pipe by default; with its usual 64 KiB the writer stalls at every read.
    TRANSIT_BYTES = 1024 * 1024
};

axf_status axf_tensor_from_stream(axf_tensor **tensor, axf_client *client, int descriptor,
                                  const axf_view *view, const axf_stream_options *options)
{
    axf_stream_options chosen;
    if (!call_begin_making((void *)tensor, client, NULL) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !view_check_given(view, ENDLESS, &client->error))
        return call_end(client, false);
    int mode = chosen.read ? O_RDONLY : fcntl(descriptor, F_GETFL);
    if (mode < 0 || (mode & O_ACCMODE) == O_WRONLY || (mode & O_PATH))
        return CALL_REFUSE(client, STATUS_INVALID, "descriptor %d is not open for reading",
                           descriptor);
    if ((!chosen.head && chosen.head_size > 0) || chosen.head_size >= ENDLESS)
        return CALL_REFUSE(client, STATUS_INVALID,
                           "there cannot be %zu bytes at the head's address", chosen.head_size);

    int capacity = chosen.read ? 0 : fcntl(descriptor, F_GETPIPE_SZ);
    if (capacity > 0 && capacity < TRANSIT_BYTES)
        fcntl(descriptor, F_SETPIPE_SZ, TRANSIT_BYTES);
    struct buffer *buffer =
        buffer_create(client, BUFFER_STREAM, ENDLESS, sizeof(struct stream) + chosen.head_size);
    if (buffer) {
        struct stream *stream = stream_of(buffer);
        *stream = (struct stream){.descriptor = descriptor,
                                  .read = chosen.read,
                                  .read_context = chosen.read_context,
                                  .head_size = (int64_t)chosen.head_size};
        if (chosen.head_size > 0)
            memcpy(stream->head, chosen.head, chosen.head_size);
    }
    return tensor_call_end(tensor, client, buffer, view, NULL);
}

// Waits until the stream can be read. A read function does its own waiting, so then this only takes
// the replies that have come.
static bool stream_await(axf_client *client, const struct stream *stream)
{
    if (!stream->read)
        return connection_await_input(client, stream->descriptor);
    struct pollfd watch = {.fd = client->socket, .events = POLLIN};
    while (client->socket < 0 || poll(&watch, 1, 0) > 0)
        if (!connection_receive(client))
            return false;
    return progress_report(client) && call_check_pieces(client);
}

// Reads up to the place `end`, or to the stream's.
static bool stream_read(unsigned char *to, struct buffer *buffer, int64_t end)
{
    axf_client *client = buffer->client;
    struct stream *stream = stream_of(buffer);
    if (stream->position < stream->head_size && stream->position < end) {
        int64_t size = (end < stream->head_size ? end : stream->head_size) - stream->position;
        to = mempcpy(to, stream->head + stream->position, (size_t)size);
        stream->position += size;
    }
    while (stream->position < end && !stream->ended) {
        if (!stream_await(client, stream))
            return false;
        if (deadline_remaining_ms(client->call.deadline) == 0)
            return error_set(&client->error, STATUS_TIMEOUT, "timed out reading the stream");
        size_t room = (size_t)(end - stream->position);
        ssize_t size = stream->read ? stream->read(stream->read_context, to, room)
                                    : read(stream->descriptor, to, room);
        if (size < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        if (size < 0) {
            error_format_errno(&client->error, errno, "cannot read the stream");
            client->error.status = STATUS_IO;
            return false;
        }
        stream->ended = size == 0;
        stream->position += size;
        to += size;
    }
    return true;
}

static const char *spool_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder && folder[0] ? folder : "/tmp";
}

static bool spool_fail(struct error *error, int number)
{
    error_format_errno(error, number, "cannot keep the input in a file in %s; see $TMPDIR",
                       spool_folder());
    error->status = STATUS_IO;
    return false;
}

// Returns a file that has no name, or -1 and an errno.
static int spool_open(void)
{
    int file = open(spool_folder(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (file >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return file;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/axfold-XXXXXX", spool_folder());
    file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        unlink(path);
    return file;
}

// Leaves a failure in errno.
static bool file_write(int file, const unsigned char *bytes, int64_t size, int64_t place)
{
    if (!file_size_is_allowed(place + size))
        return false;
    for (int64_t done = 0; done < size;) {
        ssize_t written = pwrite(file, bytes + done, (size_t)(size - done), place + done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? written : 0;
    }
    return true;
}

// Moves the bytes up to the place `end` into `file`, or drops them if that is -1.
static bool stream_drain(struct buffer *buffer, int64_t end, int file)
{
    axf_client *client = buffer->client;
    struct stream *stream = stream_of(buffer);
    if (stream->position >= end)
        return true;
    unsigned char *scratch = malloc(TRANSIT_BYTES);
    bool moved = scratch || error_set(&client->error, STATUS_NO_MEMORY, "out of memory");
    for (int64_t begin = stream->position; moved && stream->position < end && !stream->ended;) {
        int64_t from = stream->position;
        moved =
            stream_read(scratch, buffer, end - from < TRANSIT_BYTES ? end : from + TRANSIT_BYTES);
        if (moved && file >= 0) {
            moved = file_write(file, scratch, stream->position - from, from - begin) ||
                    spool_fail(&client->error, errno);
            client->call.progress.done = (uint64_t)(stream->position - begin);
        }
    }
    free(scratch);
    return moved;
}

static struct buffer *stream_spool(struct buffer *buffer, int64_t begin, int64_t end)
{
    axf_client *client = buffer->client;
    int file = spool_open();
    if (file < 0) {
        spool_fail(&client->error, errno);
        return NULL;
    }
    client->call.progress = (axf_progress){.total = end == ENDLESS ? 0 : (uint64_t)(end - begin)};
    struct buffer *spooled = NULL;
    if (stream_drain(buffer, end, file)) {
        int64_t size = stream_of(buffer)->position - begin;
        spooled = buffer_create_over_file(client, size > 0 ? size : 0, file, NULL);
    }
    close(file);
    return spooled;
}

struct buffer *stream_take(struct buffer *buffer, int64_t begin, int64_t end)
{
    axf_client *client = buffer->client;
    if (begin < end && begin < stream_of(buffer)->position) {
        error_format(&client->error, STATUS_INVALID,
                     "the stream has been read up to byte %" PRId64 ", so byte %" PRId64 " is gone",
                     stream_of(buffer)->position, begin);
        return NULL;
    }
    if (!stream_drain(buffer, begin, -1))
        return NULL;
    int64_t size = end - begin;
    if (size > PIECE_BYTES)
        return stream_spool(buffer, begin, end);
    struct buffer *taken = size <= PACKET_MAX_INLINE_BYTES
                               ? buffer_create_local(client, (size_t)size)
                               : staging_borrow(client, size);
    if (taken && stream_read(taken->data, buffer, end))
        return taken;
    buffer_unreference(taken);
    return NULL;
}

static bool stream_fail_early(struct buffer *buffer, int64_t needed)
{
    return error_set(&buffer->client->error, STATUS_IO,
                     "the stream ended early, after %" PRId64 " of %" PRId64 " bytes",
                     stream_of(buffer)->position, needed);
}

bool stream_check_reached(struct buffer *buffer, int64_t end)
{
    const struct stream *stream = stream_of(buffer);
    return stream->position >= end ||
           stream_fail_early(buffer, stream->expected > end ? stream->expected : end);
}

bool stream_settle_extent(axf_tensor *tensor)
{
    struct byte_range span = view_known_span(&tensor->view);
    int64_t length = stream_of(tensor->buffer)->position;
    if (length < span.begin)
        return stream_fail_early(tensor->buffer, span.begin);
    int64_t pitch = tensor->view.strides[0];
    int64_t rows = length < span.end ? 0 : (length - span.end) / pitch + 1;
    int64_t left_over = length - span.begin - rows * pitch;
    struct error *error = &tensor_client(tensor)->error;
    if (left_over > 0)
        return error_set(error, STATUS_IO,
                         "the stream ended early, after %" PRId64
                         " bytes: its last row has %" PRId64 " of %" PRId64,
                         length, left_over, span.end - span.begin);
    axf_view settled = tensor->view;
    settled.shape[0] = rows;
    if (!view_check_given(&settled, length, error))
        return false;
    tensor->view = settled;
    return true;
}

static bool memory_write(int file, const unsigned char *bytes, int64_t size, axf_client *client)
{
    for (int64_t done = 0; done < size; done += PIECE_BYTES) {
        client->call.progress = (axf_progress){(uint64_t)done, (uint64_t)size};
        if (!pieces_check_time(client))
            return false;
        if (!file_write(file, bytes + done, size - done < PIECE_BYTES ? size - done : PIECE_BYTES,
                        done))
            return error_set_errno(&client->error, errno, "cannot copy the input");
    }
    return true;
}

bool tensor_copy_whole(axf_tensor *tensor)
{
    axf_client *client = tensor_client(tensor);
    int file = memfd_create("axfold-input", MFD_CLOEXEC);
    if (file < 0)
        return error_set_errno(&client->error, errno, "cannot copy the input");
    struct byte_range span = view_known_span(&tensor->view);
    struct buffer *copy =
        memory_write(file, tensor->buffer->data + span.begin, span.end - span.begin, client)
            ? buffer_create_over_file(client, span.end - span.begin, file, NULL)
            : NULL;
    close(file);
    if (copy)
        tensor_move(tensor, copy, span.begin);
    return copy != NULL;
}
