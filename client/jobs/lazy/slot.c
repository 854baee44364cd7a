#include "client/jobs/lazy/slot.h"

#include "kernels/devices/host_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    // Less is copied sooner than it is shared.
    SHARED_MIN_BYTES = 4 << 20
};

// ---- Rooms

// A column of chunks, for exact quantiles. It takes none of the user's quota, and goes to a disk
// only if memory could not hold it.
static bool room_map_file(struct room *room, axf_client *client, const axf_view *bytes,
                          bool in_process)
{
    const int64_t size = bytes->shape[0];
    struct failure failure;
    if (!file_open_spool(&room->file, size <= host_memory_available() / 2, &failure))
        return error_set(&client->error, STATUS_IO, "%.250s", failure.text);
    const int descriptor = room->file->descriptor;
    const int number = file_size_is_allowed(size) ? posix_fallocate(descriptor, 0, size) : errno;
    void *data = number
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED)
        return error_set(
            &client->error, STATUS_IO,
            "neither memory nor $TMPDIR has room for a column of chunks, of %lld MiB: %s",
            (long long)(size >> 20), strerror(number ? number : errno));
    room->file->mapping = data;
    room->file->size = size;
    return (room->mapping = buffer_borrow(client, data, size)) &&
           (in_process
                ? axf_tensor_from_memory(&room->tensor, client, data, (size_t)size, bytes)
                : axf_tensor_from_file(&room->tensor, client, descriptor, bytes, NULL)) == AXF_OK;
}

static bool room_reserve(struct room *room, const struct filling *filling, int64_t size)
{
    axf_client *client = filling->call.client;
    const axf_view bytes = {.dtype = AXF_U8, .rank = 1, .shape = {size}, .strides = {1}};
    if (room->tensor)
        return true;
    if (size > BLOCK_MAX_BYTES)
        return room_map_file(room, client, &bytes, filling->in_process);
    // A quota may leave no room for so much, and the library then stages it in pieces.
    axf_status status =
        filling->in_process || size < SHARED_MIN_BYTES
            ? AXF_ERROR_LIMIT
            : axf_tensor_create(&room->tensor, client, AXF_U8, 1, &size, NULL, NULL);
    if (status == AXF_ERROR_LIMIT)
        status = tensor_call_end(&room->tensor, client, buffer_create_local(client, (size_t)size),
                                 &bytes, NULL);
    room->mapping = status == AXF_OK ? buffer_reference(room->tensor->buffer) : NULL;
    return status == AXF_OK;
}

// Makes the operand a packed block in its room. Returns this process's way to that.
static bool operand_place(axf_tensor *place, struct slot *slot, const struct filling *filling,
                          enum role role, axf_dtype dtype)
{
    struct room *room = &slot->rooms[role];
    if (!room_reserve(room, filling, filling->blocks.elements * (int64_t)axf_dtype_size(dtype)))
        return false;
    axf_view_init(&place->view, dtype, filling->blocks.rank, filling->blocks.shape);
    place->buffer = room->mapping;
    slot->tensors[role] = (axf_tensor){room->tensor->buffer, place->view};
    return true;
}

// ---- Blocks

static unsigned char *flags_take(struct slot *slot, const struct filling *filling)
{
    if (!slot->flags && !(slot->flags = malloc((size_t)filling->blocks.elements + 1)))
        error_format(&filling->call.client->error, STATUS_NO_MEMORY, "out of memory");
    return slot->flags;
}

static bool operand_decode(struct slot *slot, struct filling *filling, enum role role,
                           unsigned char *valid)
{
    const axf_tensor block = slot->tensors[role];
    axf_tensor place;
    return !tensor_array(&block) ||
           (operand_place(&place, slot, filling, role, block.view.dtype) &&
            tensor_decode(&place, valid, &block, &filling->call, role == ROLE_INPUT));
}

static void flags_combine(unsigned char *restrict valid, const unsigned char *restrict flags,
                          int64_t count, bool either)
{
    for (int64_t i = 0; i < count; i++)
        valid[i] = either ? valid[i] | flags[i] : valid[i] & (flags[i] != 0);
}

// An element whose label is missing is left out, and gets a label that is not too large.
static bool labels_decode(struct slot *slot, struct filling *filling, unsigned char *valid,
                          int64_t count)
{
    const bool gapped = tensor_has_gaps(&slot->tensors[ROLE_LABELS]);
    if (!operand_decode(slot, filling, ROLE_LABELS, gapped ? slot->flags : NULL))
        return false;
    for (int64_t i = 0; gapped && i < count; i++) {
        if (slot->flags[i])
            continue;
        const size_t size = axf_dtype_size(slot->tensors[ROLE_LABELS].view.dtype);
        memset(slot->rooms[ROLE_LABELS].mapping->data + (size_t)i * size, 0, size);
        valid[i] = 0;
    }
    return true;
}

bool slot_fill(struct slot *slot, struct filling *filling)
{
    axf_tensor *tensors = slot->tensors;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        tensors[role] = blocks_cut(&filling->blocks, &filling->inputs->tensors[role]);
    memcpy(slot->origin, filling->blocks.origin, sizeof slot->origin);
    const bool first = tensor_has_gaps(&tensors[ROLE_INPUT]),
               second = tensor_has_gaps(&tensors[ROLE_OTHER]);
    if (!(filling->pairs_differ ? first && second : first || second) &&
        !tensor_has_gaps(&tensors[ROLE_LABELS]))
        return operand_decode(slot, filling, ROLE_INPUT, NULL) &&
               operand_decode(slot, filling, ROLE_OTHER, NULL) &&
               operand_decode(slot, filling, ROLE_LABELS, NULL) &&
               operand_decode(slot, filling, ROLE_MASK, NULL);

    axf_tensor given = tensors[ROLE_MASK], mask;
    if (!operand_place(&mask, slot, filling, ROLE_MASK, AXF_BOOL) || !flags_take(slot, filling))
        return false;
    unsigned char *valid = mask.buffer->data;
    const int64_t count = view_count_elements(&mask.view);
    if (!operand_decode(slot, filling, ROLE_INPUT, first ? valid : NULL) ||
        !operand_decode(slot, filling, ROLE_OTHER,
                        !second ? NULL
                        : first ? slot->flags
                                : valid))
        return false;
    if (first && second)
        flags_combine(valid, slot->flags, count, filling->pairs_differ);
    if (!first && !second)
        memset(valid, 1, (size_t)count);
    if (!labels_decode(slot, filling, valid, count))
        return false;
    if (!memchr(valid, 0, (size_t)count)) { // the kernels are quicker without
        tensors[ROLE_MASK] = given;
        return operand_decode(slot, filling, ROLE_MASK, NULL);
    }
    if (given.buffer && axf_download(slot->flags, (size_t)count, &given, NULL) != AXF_OK)
        return false;
    if (given.buffer)
        flags_combine(valid, slot->flags, count, false);
    return true;
}

bool slot_await(struct slot *slot)
{
    const bool done = !slot->request || axf_wait(slot->request, -1) == AXF_OK;
    axf_request_release(slot->request);
    slot->request = NULL;
    return done;
}

void slot_release(struct slot *slot)
{
    axf_request_release(slot->request);
    axf_result_release(slot->result);
    for (struct room *room = slot->rooms; room < slot->rooms + ROLE_COUNT; room++) {
        buffer_unreference(room->mapping);
        axf_tensor_release(room->tensor);
        files_close(room->file);
    }
    free(slot->flags);
}
