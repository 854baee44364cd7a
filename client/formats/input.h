// An input is a file or a pipe that yields named tensors, each a descriptor and a view. Only
// headers are read here, with the user's own rights. Of a pipe not one byte more is taken, so that
// the elements are the next thing in it.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

struct input_tensor {
    char *name;
    int descriptor; // the input's to close
    bool piped;     // the descriptor cannot seek, and the view counts from its next byte
    axf_view view;  // in a file, lies inside it
};

struct input {
    int descriptor;
    bool piped;
    int64_t start; // where the input begins in its file: standard input may have been read from
    int64_t size;  // from there on; for a pipe, as far as its reader has learnt
    char *header;  // all that has been taken from a pipe
    size_t header_size;
    char *stem; // the file's name without its folder and extension
    struct input_tensor *tensors;
    size_t tensor_count;
    size_t tensor_capacity;
};

// "-" is standard input. The input must be closed even if this fails.
bool input_open(struct input *input, const char *path, struct failure *failure);
void input_close(struct input *input);

// For a pipe whose elements are needed out of order: moves them to an unlinked file in $TMPDIR.
// The views stay as they are. `progress` may be NULL, and its answer is not heeded.
bool input_spool(struct input *input, axf_progress_function *progress, struct failure *failure);

// A format to read is one of these, and a line in input.c.
struct reader {
    // `head` is the file's first INPUT_HEAD_BYTES, or all of a shorter file.
    bool (*recognise)(const unsigned char *head, size_t size);
    // Calls input_add for each tensor.
    bool (*read)(struct input *input, struct failure *failure);
};

enum {
    INPUT_HEAD_BYTES = 16 // fewer than any header has
};

extern const struct reader npy_reader;

// For readers: exactly `size` bytes of a header.
bool input_read(void *bytes, struct input *input, int64_t offset, size_t size,
                struct failure *failure);
// The tensor's elements are the `bytes` from the view's offset, which counts from the input's
// start.
bool input_add(struct input *input, const char *name, const axf_view *view, int64_t bytes,
               struct failure *failure);
