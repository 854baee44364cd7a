// A buffer's last reference may go while a reply is handled, when nothing can be sent. So it joins
// the client's list of released buffers, which the end of every call empties.
#include "client/lib/connection/buffer.h"

#include "client/lib/connection/request.h"
#include "client/lib/connection/view.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct buffer *buffer_create(axf_client *client, enum buffer_kind kind, int64_t size,
                             size_t storage)
{
    struct buffer *buffer = malloc(sizeof *buffer + storage);
    if (!buffer) {
        error_format(&client->error, STATUS_NO_MEMORY, "out of memory");
        return NULL;
    }
    *buffer = (struct buffer){.client = client,
                              .references = 1,
                              .kind = kind,
                              .size = size,
                              .generation = client->generation};
    client->references++;
    return buffer;
}

struct buffer *buffer_borrow(axf_client *client, const void *data, int64_t size)
{
    struct buffer *buffer = buffer_create(client, BUFFER_LOCAL, size, 0);
    if (buffer)
        buffer->data = (unsigned char *)data;
    return buffer;
}

struct buffer *buffer_create_local(axf_client *client, size_t size)
{
    struct buffer *buffer = buffer_create(client, BUFFER_LOCAL, (int64_t)size, size);
    if (buffer)
        buffer->data = buffer->storage;
    return buffer;
}

struct buffer *buffer_announce(struct buffer *buffer, Axfold__Request *message, int descriptor,
                               axf_request **request)
{
    if (!buffer)
        return NULL;
    buffer->pending = true;
    struct completion completion = {.created = buffer};
    if (request_submit(buffer->client, message, descriptor, &completion, request))
        return buffer;
    buffer_unreference(buffer);
    return NULL;
}

static struct buffer *buffer_attach(struct buffer *buffer, int descriptor, axf_request **request)
{
    Axfold__Attach attach = AXFOLD__ATTACH__INIT;
    attach.shared = buffer && buffer->kind == BUFFER_SHARED;
    Axfold__Request message = REQUEST_OF(ATTACH, attach, &attach);
    return buffer_announce(buffer, &message, descriptor, request);
}

// mmap refuses a length of 0, and even an empty tensor should have an address.
static size_t mapping_size(const struct buffer *buffer)
{
    return buffer->size > 0 ? (size_t)buffer->size : 1;
}

bool file_size_is_allowed(int64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || (rlim_t)size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

static bool buffer_map(struct buffer *buffer, int descriptor)
{
    void *data = MAP_FAILED;
    if (descriptor >= 0 && file_size_is_allowed(buffer->size) &&
        ftruncate(descriptor, buffer->size) == 0 &&
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, mapping_size(buffer), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED)
        return error_set_errno(&buffer->client->error, errno,
                               "cannot make %" PRId64 " bytes of shared memory", buffer->size);
    buffer->data = data;
    return true;
}

struct buffer *buffer_create_shared(axf_client *client, int64_t size, axf_request **request)
{
    struct buffer *buffer = buffer_create(client, BUFFER_SHARED, size, 0);
    if (!buffer)
        return NULL;
    int descriptor = memfd_create("axfold", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (buffer_map(buffer, descriptor)) {
        buffer = buffer_attach(buffer, descriptor, request);
    } else {
        buffer_unreference(buffer);
        buffer = NULL;
    }
    if (descriptor >= 0)
        close(descriptor);
    return buffer;
}

struct buffer *buffer_create_on_device(axf_client *client, int64_t size, const char *device,
                                       bool exportable, axf_request **request)
{
    Axfold__Allocate allocate = AXFOLD__ALLOCATE__INIT;
    allocate.device = (char *)device;
    allocate.exportable = exportable;
    allocate.bytes = (uint64_t)size;
    Axfold__Request message = REQUEST_OF(ALLOCATE, allocate, &allocate);
    return buffer_announce(buffer_create(client, BUFFER_DEVICE, size, 0), &message, -1, request);
}

struct buffer *buffer_create_over_file(axf_client *client, int64_t size, int descriptor,
                                       axf_request **request)
{
    return buffer_attach(buffer_create(client, BUFFER_FILE, size, 0), descriptor, request);
}

struct buffer *buffer_reference(struct buffer *buffer)
{
    if (buffer)
        buffer->references++;
    return buffer;
}

void buffer_unreference(struct buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    axf_client *client = buffer->client;
    if (buffer->dispose)
        buffer->dispose(buffer);
    client->references--;
    if (buffer->kind == BUFFER_SHARED && buffer->data)
        munmap(buffer->data, mapping_size(buffer));
    if (buffer->handle == 0) {
        free(buffer);
        return;
    }
    buffer->next_released = client->released;
    client->released = buffer;
}

bool view_decode(axf_view *view, const Axfold__Tensor *message, struct error *error)
{
    if (message && message->dtype >= DTYPE_END)
        return error_set(error, STATUS_UNSUPPORTED,
                         "the tensor has dtype %" PRIu32 ", which libaxfold %s does not know",
                         message->dtype, axf_version());
    struct view decoded;
    if (!message || (message->n_strides > 0 && message->n_strides != message->n_shape) ||
        !view_init(&decoded, message->dtype, (int64_t)message->n_shape, message->shape, error))
        return error_set(error, STATUS_PROTOCOL, "the daemon sent a view that cannot be read");
    decoded.swapped = message->big_endian;
    decoded.offset = message->offset;
    for (size_t axis = 0; axis < message->n_strides; axis++)
        decoded.strides[axis] = message->strides[axis];
    view_export(view, &decoded);
    return true;
}

static bool entry_read(struct buffer *buffer, const Axfold__Reply *reply, struct error *error)
{
    if (reply->n_entries != 1 || reply->entries[0]->bytes > INT64_MAX)
        return error_set(error, STATUS_PROTOCOL, "the daemon did not describe the tensor");
    const Axfold__Entry *entry = reply->entries[0];
    buffer->size = (int64_t)entry->bytes;
    snprintf(buffer->device, sizeof buffer->device, "%s", entry->device);
    return view_decode(buffer->unknown_view, entry->tensor, error);
}

// A newer daemon may know more parts, but they are empty for the operations that this library has.
// An older one knows fewer, and no operation that needs the others.
static void part_words_read(struct buffer *state, const Axfold__Reply *reply, struct error *outcome)
{
    bool sound = reply->n_part_words > AXFOLD__STATE_PART__STATE_PART_QUANTILES;
    for (size_t part = 0; sound && part < reply->n_part_words; part++) {
        int64_t words = reply->part_words[part];
        sound = words >= 0 && words <= (part < STATE_PARTS ? INT32_MAX : 0);
        if (part < STATE_PARTS)
            state->part_words[part] = words;
    }
    for (size_t tag = 0; tag < reply->n_field_words && tag < OP_END; tag++)
        state->field_words[tag] = (uint8_t)reply->field_words[tag];
    if (!sound)
        error_format(outcome, STATUS_PROTOCOL, "the daemon did not give the state's layout");
}

void buffer_spoil(struct buffer *state, uint64_t call)
{
    if (state->spoilt_by == 0 || call < state->spoilt_by)
        state->spoilt_by = call;
}

bool buffer_check_sound(const struct buffer *state, uint64_t call, struct error *error)
{
    return state->spoilt_by == 0 || state->spoilt_by >= call ||
           error_set(error, STATUS_INVALID, "the state is spoilt, because a batch failed midway");
}

void buffer_settle(struct buffer *buffer, const Axfold__Reply *reply, struct error *outcome)
{
    buffer->pending = false;
    buffer->handle = reply ? reply->handle : 0;
    if (reply && outcome->status == STATUS_OK) {
        if (buffer->unknown_view)
            entry_read(buffer, reply, outcome);
        else if (buffer->kind == BUFFER_DEVICE || buffer->kind == BUFFER_STATE)
            snprintf(buffer->device, sizeof buffer->device, "%s", reply->device);
        if (buffer->kind == BUFFER_STATE)
            part_words_read(buffer, reply, outcome);
    }
    buffer->unknown_view = NULL;
    buffer->refusal = *outcome;
}

bool buffer_await(struct buffer *buffer)
{
    axf_client *client = buffer->client;
    if (buffer->generation != client->generation && !buffer->is_embedded)
        return error_set(&client->error, STATUS_STALE,
                         "the %s was made before the client reconnected, and went with that "
                         "connection; make it again",
                         buffer->kind == BUFFER_STATE ? "state" : "tensor");
    while (buffer->pending)
        if (!connection_receive(client))
            return false;
    if (buffer->refusal.status == STATUS_OK)
        return true;
    client->error = buffer->refusal;
    error_prefix(&client->error, buffer->kind == BUFFER_STATE ? "the state could not be made"
                                                              : "the tensor could not be made");
    return false;
}

static bool release_post(axf_client *client, uint64_t handle)
{
    Axfold__Release release = AXFOLD__RELEASE__INIT;
    release.handle = handle;
    Axfold__Request message = REQUEST_OF(RELEASE, release, &release);

    struct error kept = client->error;
    bool posted = request_post(client, &message, &(struct completion){0});
    client->error = kept;
    return posted;
}

void buffer_flush_released(axf_client *client)
{
    while (client->released) {
        struct buffer *buffer = client->released;
        client->released = buffer->next_released;
        bool held = !client_is_forked(client) && buffer->generation == client->generation;
        if (held && !release_post(client, buffer->handle) && client->socket >= 0) {
            // The time ran out: the next call tries again.
            buffer->next_released = client->released;
            client->released = buffer;
            return;
        }
        free(buffer);
    }
}
