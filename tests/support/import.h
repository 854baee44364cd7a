// What a client that uses CUDA does: it maps an export, or has memory and streams of its own. A
// call that fails ends the test.
#pragma once

#include "client/include/axfold.h"

struct import {
    unsigned long long address, handle;
    size_t size;
};

struct import import_open(const axf_export *exported);
void import_close(struct import import);
// Both have finished on the GPU when they return.
void import_read(void *bytes, struct import import, size_t offset, size_t size);
void import_write(struct import import, size_t offset, const void *bytes, size_t size);

void *gpu_allocate(size_t size);
void gpu_free(void *data); // once the GPU is idle
void *gpu_stream_create(void);
