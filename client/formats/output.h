// Writes tensors to a file, in the format that its extension names. The file is replaced only once
// the new one is complete and on disk. "-" is standard output, which takes a .npy stream.
//
// Tensors are declared, then filled, each from its start to its end but in any interleaving. So one
// pass over an input can fill several, and none need be in memory as a whole.
#pragma once

#include "client/common/atomic_file.h"
#include "client/include/axfold.h"

#include <stdio.h>

struct output_tensor {
    char *key;
    axf_dtype dtype;
    int rank;
    int64_t *shape;
    char **labels; // one for each index of the last axis, or NULL
    int64_t bytes;
    const void *data; // for `print` alone: packed, aligned, in C order and native byte order

    int64_t filled;       // bytes
    int64_t offset;       // of the elements, in the file
    int64_t spool_offset; // and in the spool, if they wait there
    uint32_t crc;         // of the bytes filled, if the writer wants it
};

struct output {
    const struct writer *writer;
    struct atomic_file file;
    int spool;     // holds the elements until their places are known; -1 if it is not needed
    int64_t size;  // of the spool, were all the elements to go there
    bool sealed;   // all tensors are declared
    bool spooling; // elements have gone to the spool
    bool laid_out;
    struct output_tensor *tensors;
    size_t count, capacity;
    void *keys;           // a search tree of them
    const char *metadata; // a JSON object for a format that has room for one, or NULL. Not owned
};

// How a format is written.
struct writer {
    const char *extensions[3]; // the last is NULL
    bool tabular;              // it is a text table
    bool single;               // it holds exactly one tensor
    bool checksummed;          // it needs each tensor's `crc`
    bool unicode;              // its keys must be UTF-8
    // Refuses a key or a dtype that the format cannot hold. May be NULL.
    bool (*accept)(const struct output_tensor *tensor, struct failure *failure);

    // A format that holds the elements as they are sets each `offset`, and writes what precedes the
    // first. Once all are filled it writes the rest, unless `complete` is NULL.
    bool (*lay_out)(struct output *output, struct failure *failure);
    bool (*complete)(struct output *output, struct failure *failure);

    // Any other has this instead. The stream's own errors are left for the caller to find.
    bool (*print)(FILE *stream, const struct output_tensor *tensors, size_t count,
                  struct failure *failure);
};

// For a writer's `accept`: refuses the dtypes that NumPy lacks.
bool output_accept_numpy(const struct output_tensor *tensor, struct failure *failure);

// Whether `path` names a format that can hold `count` tensors: for asking before the work is done.
bool output_check(const char *path, size_t count, struct failure *failure);

// The output must be closed even if this fails.
bool output_open(struct output *output, const char *path, struct failure *failure);
// Adds tensor number `output->count`, of the view's dtype and shape. `labels` may be NULL. All is
// copied. A repeated key is refused.
bool output_declare(struct output *output, const char *key, const axf_view *view,
                    const char *const *labels, struct failure *failure);
// Says that all are declared. If this comes before the first fill, the elements go straight to
// their places; otherwise they wait in a spool beside the file, and are written twice.
void output_seal(struct output *output);
// Gives a tensor's next bytes: packed, in C order and native byte order.
bool output_fill(struct output *output, size_t index, const void *data, size_t size,
                 struct failure *failure);
// Completes the file, which atomic_file_publish can then put in place.
bool output_complete(struct output *output, struct failure *failure);
// Removes the file, unless it has been put in place.
void output_close(struct output *output);
