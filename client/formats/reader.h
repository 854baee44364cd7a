// What the readers of the formats share. A format to read is a `struct reader` and a line in
// input.c.
#pragma once

#include "client/formats/input.h"

#include <sys/types.h>

// Offsets count from `start`.
struct input_file {
    struct input_file *next;
    char *path;
    char *stem;     // the name without its folder and extension
    int descriptor; // -1 while a shard is put aside
    bool piped;
    int64_t start; // where the input begins in its file: standard input may have been read from
    int64_t size;  // from there on; for a pipe, as far as its reader has learnt
    uint64_t inode;
    int64_t position; // of a pipe's next byte
    char *kept;       // a pipe's first bytes
    size_t kept_size;
};

// Yields a tensor's elements in order, from the view's offset 0. It is the first member of a
// format's own structure.
struct decoder {
    // Returns how many bytes it stored, of any `size` above 0: none only at the end, -1 on failure.
    ssize_t (*read)(void *bytes, struct decoder *decoder, size_t size, struct failure *failure);
    void (*close)(struct decoder *decoder);
};

struct reader {
    const char *name; // as in "it is NAME"
    // `head` is the file's first bytes: HEAD_BYTES, TEXT_HEAD_BYTES for a table, or all of a
    // shorter file.
    bool (*recognise)(const unsigned char *head, size_t size);
    // Adds each tensor.
    bool (*read)(struct input *input, struct input_file *file, struct failure *failure);
};

enum {
    HEAD_BYTES = 10, // no tensor file is shorter, so no byte is taken of what follows it in a pipe
    TEXT_HEAD_BYTES = 4096,
    TENSOR_LIMIT = 1000000 // in one input; the largest checkpoints have some 200,000
};

// table_reader is also chosen by a name such as x.csv. It heeds options.dtype and options.columns.
extern const struct reader npy_reader, npz_reader, safetensors_reader, table_reader;

// ---- Reading bytes ------------------------------------------------------------------------------

// Returns fewer than `size` only at the end, and -1 on failure. What this takes from a pipe is kept
// in memory, and may be read again.
ssize_t file_peek(void *bytes, struct input_file *file, int64_t offset, size_t size,
                  struct failure *failure);
// As file_peek, but fewer than `size` is a truncated header.
bool file_peek_all(void *bytes, struct input_file *file, int64_t offset, size_t size,
                   struct failure *failure);
// As file_peek, but nothing is kept: past what was peeked at, a pipe only goes forward.
ssize_t file_read(void *bytes, struct input_file *file, int64_t offset, size_t size,
                  struct failure *failure);

// ---- Adding tensors -----------------------------------------------------------------------------
// These leave out a tensor that does not match, and fail only if the whole input must.

// The elements are the `bytes` from the view's offset in the file.
bool input_add(struct input *input, struct input_file *file, const char *name, const axf_view *view,
               int64_t bytes, struct failure *failure);
// The input closes the decoder, even if this fails. `labels` is NULL or lasts as long as the
// decoder. The view is packed, and its shape[0] may be AXF_UNKNOWN_EXTENT.
bool input_add_decoded(struct input *input, struct input_file *file, const char *name,
                       const axf_view *view, struct decoder *decoder, const char *const *labels,
                       struct failure *failure);
bool input_add_unreadable(struct input *input, struct input_file *file, const char *name,
                          const char *cause, struct failure *failure);
