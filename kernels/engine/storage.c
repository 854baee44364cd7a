#include "kernels/engine/storage.h"

enum {
    // Each run of a chunk is a system call if it lies in a file, and else perhaps a cache miss.
    CHUNK_FILE_RUNS = 64 << 10,
    CHUNK_MEMORY_RUNS = 8 << 20,
};

struct memory storage_memory(const struct storage *storage, const struct device *device)
{
    struct device *holder = storage_holder(storage);
    return (struct memory){.data = storage->data,
                           .descriptor = storage->descriptor,
                           .resident = holder != NULL,
                           .pinned = device->class->pin && storage->pinned,
                           .settled = holder && !storage->borrowed && storage->writers == 0,
                           .peer = holder && holder->index != device->index ? holder : NULL};
}

int64_t storage_limit_chunk(const struct storage *storage, const struct packing *packing,
                            int64_t bytes)
{
    int64_t runs = storage->is_file ? CHUNK_FILE_RUNS : CHUNK_MEMORY_RUNS;
    // A stride of 0 can make many visits to a few runs of memory.
    int64_t few = storage->is_file ? runs : 1;
    bool scattered = packing->bytes / packing->run_bytes > few && packing->run_bytes < bytes / runs;
    return scattered && !storage_holder(storage) ? packing->run_bytes * runs : bytes;
}
