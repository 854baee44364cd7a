#include "daemon/memory/buffer.h"

#include "daemon/memory/mounts.h"
#include "kernels/engine/readers.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    // Pinning touches every page, so a region is pinned once a quarter of its size has moved.
    PIN_SHARE = 4,
    // The units in which allocators hand out memory.
    SMALL_BYTES = 1 << 20,
    SMALL_UNIT = 512,
    HOST_PAGE = 4096,
    GPU_PAGE = 2 << 20,
    UNMAP_STEP_BYTES = 8 << 20, // a fraction of a millisecond
};

static void buffer_note(const struct buffer *buffer, const char *action)
{
    const struct device *device = buffer->storage.device;
    if (buffer->store && buffer->account)
        events_note(buffer->store->events,
                    (struct event){.kind = "buffer",
                                   .action = action,
                                   .device = device ? device->name : NULL,
                                   .bytes = buffer->storage.bytes,
                                   .user = buffer->account->user},
                    buffer->kind == BUFFER_SHARED ? "shared memory" : NULL);
}

// Puts `model` on the heap, with `extra` bytes after it.
static bool buffer_create(struct buffer **buffer, const struct buffer *model, size_t extra,
                          struct error *error)
{
    struct buffer *made = malloc(sizeof *made + extra);
    if (!made)
        return host_memory_refuse(error);
    *made = *model;
    made->references = 1;
    if (made->account)
        account_hold(made->account);
    buffer_note(made, "create");
    *buffer = made;
    return true;
}

bool buffer_create_inline(struct buffer **buffer, const void *contents, int64_t bytes,
                          struct error *error)
{
    const size_t alignment = 64; // always the same, so that results repeat
    struct buffer model = {.kind = BUFFER_INLINE, .storage.bytes = bytes};
    if (!buffer_create(buffer, &model, (size_t)bytes + alignment, error))
        return false;
    char *after = (char *)(*buffer + 1);
    (*buffer)->storage.data = after + -(uintptr_t)after % alignment;
    if (contents)
        memcpy((*buffer)->storage.data, contents, (size_t)bytes);
    else
        memset((*buffer)->storage.data, 0, (size_t)bytes);
    return true;
}

// Cached attributes only: asking a network or FUSE file system would block the loop.
static bool file_examine(struct statx *facts, int descriptor, struct error *error)
{
    if (statx(descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_SIZE | STATX_MNT_ID, facts) == 0)
        return S_ISREG(facts->stx_mode) ||
               error_set(error, STATUS_INVALID, "the descriptor is not a regular file");
    // A user's own FUSE mount tells others nothing, but they can read a file that is open already.
    *facts = (struct statx){.stx_size = INT64_MAX / 2};
    return errno == EACCES || error_set_errno(error, errno, "cannot examine the file");
}

bool buffer_create_file(struct buffer **buffer, struct account *account, int descriptor,
                        struct error *error)
{
    struct statx facts;
    if (!file_examine(&facts, descriptor, error))
        return false;
    int flags = fcntl(descriptor, F_GETFL);
    if (flags < 0 || flags & O_PATH || (flags & O_ACCMODE) == O_WRONLY)
        return error_set(error, STATUS_INVALID, "the file is not open for reading");

    struct buffer model = {
        .kind = BUFFER_FILE,
        .account = account,
        .storage = {.bytes = (int64_t)facts.stx_size, .is_file = true, .descriptor = descriptor}};
    struct meter *descriptors = &account->meters[QUOTA_DESCRIPTORS];
    if (!meter_check(descriptors, 1, error) || !buffer_create(buffer, &model, 0, error))
        return false;
    if (!file_is_local(descriptor, &facts) &&
        !remote_file_open(&(*buffer)->storage.remote, descriptor, account->user, error)) {
        account_drop(account);
        free(*buffer);
        *buffer = NULL;
        return false;
    }
    charge_force(&(*buffer)->count_charge, descriptors, 1);
    return true;
}

// The size is read after the seal, because only then can it no longer shrink.
static bool shared_examine(struct buffer *model, int descriptor, struct error *error)
{
    int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return error_set(error, STATUS_INVALID,
                         "shared memory must be a memfd sealed with F_SEAL_SHRINK");
    struct statfs system;
    struct stat facts;
    if (fstatfs(descriptor, &system) != 0 || fstat(descriptor, &facts) != 0)
        return error_set_errno(error, errno, "cannot examine the shared memory");
    if (system.f_type != TMPFS_MAGIC)
        return error_set(error, STATUS_INVALID, "shared memory must be made without MFD_HUGETLB");
    model->storage.bytes = facts.st_size;
    model->writable = !(seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) &&
                      (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDWR;
    model->storage.suits_dma = model->writable;
    return true;
}

// An empty region is mapped too, so that `data` is not NULL. Nothing reads that page.
static size_t shared_mapped_bytes(const struct buffer *buffer)
{
    return buffer->storage.bytes > 0 ? (size_t)buffer->storage.bytes : 1;
}

// Holes are charged too, since any job may fill them, and the client may punch new ones.
bool buffer_create_shared(struct buffer **buffer, struct store *store, struct account *account,
                          int descriptor, struct error *error)
{
    struct buffer model = {.kind = BUFFER_SHARED, .store = store, .account = account};
    if (!shared_examine(&model, descriptor, error))
        return false;
    struct meter *memory = &account->meters[QUOTA_SHARED_MEMORY];
    struct meter *regions = &account->meters[QUOTA_SHARED_REGIONS];
    uint64_t paged_bytes = (shared_mapped_bytes(&model) + HOST_PAGE - 1) / HOST_PAGE * HOST_PAGE;
    if (!meter_check(memory, paged_bytes, error) || !meter_check(regions, 1, error))
        return false;
    // Before Linux 6.7, memory sealed against writing can only be mapped privately. Nothing writes
    // to that mapping, so it goes on showing the client's pages.
    model.storage.data =
        mmap(NULL, shared_mapped_bytes(&model), model.writable ? PROT_READ | PROT_WRITE : PROT_READ,
             model.writable ? MAP_SHARED : MAP_PRIVATE, descriptor, 0);
    if (model.storage.data == MAP_FAILED)
        return error_set_errno(error, errno, "cannot map %" PRId64 " bytes of shared memory",
                               model.storage.bytes);
    if (!buffer_create(buffer, &model, 0, error)) {
        munmap(model.storage.data, shared_mapped_bytes(&model));
        return false;
    }
    charge_force(&(*buffer)->charge, memory, (int64_t)paged_bytes);
    charge_force(&(*buffer)->count_charge, regions, 1);
    defer_close(account, descriptor);
    return true;
}

int64_t buffer_footprint(const struct buffer *buffer)
{
    int64_t unit = buffer->storage.device->discrete ? GPU_PAGE : HOST_PAGE;
    if (buffer->storage.bytes < SMALL_BYTES && buffer->allocation != ALLOCATION_EXPORTABLE)
        unit = SMALL_UNIT;
    return round_up(greater(buffer->storage.bytes, 1), unit);
}

// What its device counts as used. Other small buffers share pages, but an exportable one cannot.
static int64_t buffer_used_bytes(const struct buffer *buffer)
{
    return buffer->allocation == ALLOCATION_EXPORTABLE ? buffer_footprint(buffer)
                                                       : buffer->storage.bytes;
}

bool buffer_create_device(struct buffer **buffer, struct store *store, struct account *account,
                          struct device *device, uint64_t bytes, bool exportable,
                          struct error *error)
{
    struct usage *usage = &store->usage[device->index];
    int64_t left = device->total_bytes - usage->bytes;
    if (bytes > (uint64_t)left)
        return error_set(error, STATUS_NO_MEMORY,
                         "%s is out of memory: %" PRIu64 " bytes were asked for, and %" PRId64
                         " are left",
                         device->name, bytes, left);
    struct buffer model = {.kind = BUFFER_DEVICE,
                           .store = store,
                           .account = account,
                           .storage = {.bytes = (int64_t)bytes, .device = device},
                           .writable = true,
                           .allocation = exportable ? ALLOCATION_EXPORTABLE : ALLOCATION_PLAIN};
    struct meter *memory = account_device_meter(account, device);
    int64_t footprint = buffer_footprint(&model);
    if (!meter_check(memory, (uint64_t)footprint, error) ||
        !buffer_create(buffer, &model, 0, error))
        return false;
    charge_force(&(*buffer)->charge, memory, footprint);
    usage->bytes += buffer_used_bytes(&model);
    usage->buffer_count++;
    return true;
}

struct buffer *buffer_hold(struct buffer *buffer)
{
    buffer->references++;
    return buffer;
}

void buffer_dispose(struct buffer *buffer)
{
    if (buffer->storage.data)
        buffer->storage.device->class->release(buffer->storage.device, buffer->storage.data,
                                               buffer->storage.bytes, buffer->allocation);
    free(buffer);
}

static void shared_unmap(struct deferred_work *item)
{
    struct buffer *buffer = (struct buffer *)item;
    struct device *pinner = buffer->pinned_by;
    if (buffer->storage.pinned)
        pinner->class->unpin(pinner, buffer->storage.data);
    if (pinner)
        buffer->store->usage[pinner->index].unpinning_count--;
    // One long munmap would hold the address space's lock, which the loop needs to map anything.
    for (int64_t done = 0; buffer->storage.bytes - done > UNMAP_STEP_BYTES;
         done += UNMAP_STEP_BYTES)
        madvise((char *)buffer->storage.data + done, UNMAP_STEP_BYTES, MADV_DONTNEED);
    munmap(buffer->storage.data, shared_mapped_bytes(buffer));
}

static void pin_refund(struct buffer *buffer)
{
    LIST_REMOVE(buffer, pin_link);
    buffer->store->pinned_bytes -= buffer->pin_charge.amount;
    charge_refund(&buffer->pin_charge);
}

void buffer_drop(struct buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;

    struct account *account = buffer->account;
    buffer_note(buffer, "free");
    charge_refund(&buffer->charge);
    charge_refund(&buffer->count_charge);
    switch (buffer->kind) {
    case BUFFER_INLINE:
        free(buffer);
        break;
    case BUFFER_FILE:
        if (buffer->storage.remote)
            remote_file_close(buffer->storage.remote);
        else
            defer_close(account, buffer->storage.descriptor);
        free(buffer);
        break;
    case BUFFER_SHARED:
        if (buffer->pinned_by) {
            buffer->store->usage[buffer->pinned_by->index].unpinning_count++;
            pin_refund(buffer);
        }
        buffer->unmapping =
            (struct deferred_work){.run = shared_unmap, .shared_bytes = buffer->storage.bytes};
        defer(account, &buffer->unmapping);
        break;
    case BUFFER_DEVICE:
        buffer->store->usage[buffer->storage.device->index].bytes -= buffer_used_bytes(buffer);
        buffer->store->usage[buffer->storage.device->index].buffer_count--;
        buffer->store->dispose(buffer);
        break;
    }
    account_drop(account);
}

bool buffer_claim_pin(struct buffer *buffer, struct device *device, int64_t bytes)
{
    struct store *store = buffer->store;
    if (!buffer->storage.suits_dma || buffer->pin_charge.meter ||
        buffer->storage.bytes < DEVICE_PIN_MIN_BYTES ||
        buffer->storage.bytes > store->pinned_limit - store->pinned_bytes)
        return false;
    struct meter *pinned = &buffer->account->meters[QUOTA_PINNED_MEMORY];
    if (!meter_has_room(pinned, (uint64_t)buffer->storage.bytes))
        return false;
    buffer->moved_bytes += bytes < buffer->storage.bytes ? bytes : buffer->storage.bytes;
    if (buffer->moved_bytes < buffer->storage.bytes / PIN_SHARE)
        return false;
    charge_force(&buffer->pin_charge, pinned, buffer->storage.bytes);
    store->pinned_bytes += buffer->storage.bytes;
    buffer->pinned_by = device;
    LIST_INSERT_HEAD(&store->pinned, buffer, pin_link);
    return true;
}

void buffer_pin(struct buffer *buffer)
{
    struct device *device = buffer->pinned_by;
    buffer->storage.pinned =
        device->class->pin(device, buffer->storage.data, buffer->storage.bytes);
}

bool store_has_pins(const struct store *store, const struct device *device)
{
    const struct buffer *buffer = LIST_FIRST(&store->pinned);
    while (buffer && buffer->pinned_by != device)
        buffer = LIST_NEXT(buffer, pin_link);
    return buffer;
}

void store_forget_pins(struct store *store, const struct device *device)
{
    for (struct buffer *buffer = LIST_FIRST(&store->pinned), *next; buffer; buffer = next) {
        next = LIST_NEXT(buffer, pin_link);
        if (buffer->pinned_by != device)
            continue;
        pin_refund(buffer);
        buffer->pinned_by = NULL;
        buffer->storage.pinned = false;
        buffer->moved_bytes = 0;
    }
}
