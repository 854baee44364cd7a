// The layouts of DLPack 1.3, which is newer than the header that distributions have.
#pragma once

#include "client/python/core/python.h"

enum {
    DL_MAJOR = 1,
    DL_MINOR = 1,
    DL_CPU = 1,
    DL_CUDA = 2,
    DL_CUDA_HOST = 3,
    DL_CUDA_MANAGED = 13,
    DL_IS_COPIED = 1 << 1
};

struct dl_tensor {
    char *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; // in elements; NULL for C order
    uint64_t byte_offset;
};

struct dl_managed {
    struct dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_managed *self);
};

struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    struct dl_tensor tensor;
};

// What a library offers so that C can borrow its tensors with no capsule. Its calls return 0 or -1.
struct dl_exchange {
    uint32_t major, minor;
    void *previous;
    void *allocate, *export_managed, *import_managed;
    int (*describe)(void *object, struct dl_tensor *tensor); // may be NULL
    int (*current_stream)(int device_type, int32_t device_id, void **stream);
};

#define DL_CAPSULE "dltensor"
#define DL_VERSIONED_CAPSULE "dltensor_versioned"
#define DL_EXCHANGE_CAPSULE "dlpack_exchange_api"

uint8_t dl_code(axf_dtype dtype);
// The tensor in a capsule that has not been taken.
struct dl_tensor *dl_capsule_tensor(PyObject *capsule);
