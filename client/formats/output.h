// Writes tensors to a file, in the format that its extension names. The file is replaced only once
// the new one is complete and on disk.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

#include <stdio.h>

struct output_tensor {
    const char *key;
    const axf_view *view; // packed, in C order and native byte order
    const void *data;
    size_t size;
};

// A format to write is one of these, and a line in output.c.
struct writer {
    const char *extension;
    bool single; // it holds exactly one tensor
    // The stream's own errors are left for the caller to find.
    bool (*write)(FILE *stream, const struct output_tensor *tensors, size_t count,
                  struct failure *failure);
};

extern const struct writer npy_writer;

// Whether `path` names a format that can hold `count` tensors: for asking before the work is done.
bool output_check(const char *path, size_t count, struct failure *failure);
bool output_write(const char *path, const struct output_tensor *tensors, size_t count,
                  struct failure *failure);
