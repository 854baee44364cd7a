// Writes tensors to a file, in the format that its extension names. The file is replaced only once
// the new one is complete and on disk. "-" is standard output, which takes a .npy stream.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

#include <limits.h>
#include <stdio.h>

// Some of a tensor's elements, valid until the next piece is asked for.
struct output_piece {
    const void *data;
    size_t size;
    bool last;
};

struct output_tensor {
    const char *key;
    const axf_view *view; // packed, in C order and native byte order
    // Gives the elements in order, so that no tensor need be in memory as a whole.
    bool (*read)(struct output_piece *piece, void *source, struct failure *failure);
    void *source;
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

struct output {
    const struct writer *writer;
    FILE *stream;
    char path[PATH_MAX];  // with links resolved
    char draft[PATH_MAX]; // the new file until it is complete; empty if there is none
};

// The output must be closed even if this fails.
bool output_open(struct output *output, const char *path, size_t count, struct failure *failure);
// Writes the tensors and puts the file in place.
bool output_write(struct output *output, const struct output_tensor *tensors, size_t count,
                  struct failure *failure);
// Removes the draft, unless it has been put in place.
void output_close(struct output *output);
