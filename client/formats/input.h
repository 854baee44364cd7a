// An input is a file that yields named tensors, each a descriptor and a view. Only headers are read
// here, with the user's own rights; the daemon reads the elements.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

struct input_tensor {
    char *name;
    int descriptor; // the input's to close
    axf_view view;  // lies inside the descriptor's file
};

struct input {
    int descriptor;
    int64_t size;
    char *stem; // the file's name without its folder and extension
    struct input_tensor *tensors;
    size_t tensor_count;
    size_t tensor_capacity;
};

// "-" is standard input. The input must be closed even if this fails.
bool input_open(struct input *input, const char *path, struct failure *failure);
void input_close(struct input *input);

// A format to read is one of these, and a line in input.c.
struct reader {
    // `head` is the file's first INPUT_HEAD_BYTES, or all of a shorter file.
    bool (*recognise)(const unsigned char *head, size_t size);
    // Calls input_add for each tensor.
    bool (*read)(struct input *input, struct failure *failure);
};

enum {
    INPUT_HEAD_BYTES = 64
};

extern const struct reader npy_reader;

// For readers: exactly `size` bytes of a header.
bool input_read(void *bytes, const struct input *input, int64_t offset, size_t size,
                struct failure *failure);
bool input_add(struct input *input, const char *name, const axf_view *view,
               struct failure *failure);
