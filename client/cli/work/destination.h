// Where tensors go: a file, "-" or @NAME. A file or a name changes in one step, once all that it is
// to hold is complete, so a failure or an interruption leaves what was there. Once the
// destination itself refuses something, the job is abandoned.
#pragma once

#include "client/cli/work/output_spec.h"
#include "client/cli/work/save.h"

struct destination {
    struct work *work;
    const char *to; // NULL if results are only printed
    size_t input_count;
    struct save *save;              // for a file, from the first tensor on
    char device[DEVICE_NAME_BYTES]; // that holds the name, once it is stored
};

// Checks, before any work is done, that `to` suits the options and can take op_count results of
// each input. `to` may be NULL. The destination must be closed even if this fails.
bool destination_open(struct destination *destination, struct work *work, const char *to,
                      size_t input_count, size_t op_count);

// Reduces the source's selected tensor, which is read once, and stores the results in bounded
// memory. The key is OP if there is one input, of a kind that holds one tensor, and otherwise
// TENSOR/OP. A histogram's edges follow the results, where the format has room for them.
bool destination_reduce(struct destination *destination, struct source *source,
                        const struct reduce_args *args);
// The same for results of that tensor that are already in host memory.
bool destination_store(struct destination *destination, const struct source *source,
                       const struct reduce_args *args, const struct outcome *outcome);

// If `complete`, puts the file in place. Returns whether all is stored.
bool destination_close(struct destination *destination, bool complete);

// All that cp, put and get do.
bool destination_copy(struct work *work, const char *to, const char *from);
