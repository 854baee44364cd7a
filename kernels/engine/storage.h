// Storage is the bytes that a tensor views, as the engine sees them. Its owner keeps it for as long
// as a pipeline uses it.
#pragma once

#include "kernels/devices/device.h"
#include "kernels/plan/packing.h"

#include <stdatomic.h>

struct storage {
    void *data; // a host address, or its device's buffer; NULL for a file
    int64_t bytes;
    bool is_file;
    int descriptor;             // of a file
    struct remote_file *remote; // if only readers may touch that: see readers.h
    struct device *device;      // that has allocated it, or NULL
    bool borrowed;      // from the program that embeds the engine, whose kernels may be writing it
    bool suits_dma;     // host memory that could be pinned
    atomic_bool pinned; // any thread may set it

    _Atomic int writers; // pipelines that have begun to write it, if it is on a discrete device

    // Of a running state's words.
    bool fed;     // it has had an element
    bool spoiled; // it has taken only a part of a batch
};

// The discrete device whose memory it is, or NULL.
static inline struct device *storage_holder(const struct storage *storage)
{
    return storage->device && storage->device->discrete ? storage->device : NULL;
}

// As `device` is to read or write it now.
struct memory storage_memory(const struct storage *storage, const struct device *device);

// Narrows the `bytes` of a chunk that is packed so, lest a scattered view make one chunk slow.
int64_t storage_limit_chunk(const struct storage *storage, const struct packing *packing,
                            int64_t bytes);
