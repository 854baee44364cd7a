// An array that is stored as a grid of chunks, which decode independently and so on all cores. A
// format says only how to load one.
#pragma once

#include "client/common/file.h"
#include "client/formats/arrays/values.h"
#include "client/formats/codecs/filters.h"

// What one thread keeps from chunk to chunk, until the grid rests.
struct worker {
    struct chunk_bytes bytes;
    void *handle; // the format's own, or NULL
};

struct grid;

// Only `load` is needed.
struct grid_calls {
    // Comes before the first load, and again after `end`.
    bool (*begin)(struct grid *grid, struct failure *failure);
    // Leaves the chunk with these numbers in the worker's bytes, or says that it was never written.
    // Several threads call it at once.
    bool (*load)(struct grid *grid, const int64_t *index, struct worker *worker, bool *absent,
                 struct failure *failure);
    void (*dismiss)(void *handle);
    void (*end)(struct grid *grid);
    // Of what the format's structure points to.
    void (*free)(struct grid *grid);
};

// It is the first member of a format's structure, which is from calloc.
struct grid {
    struct array array;
    const struct grid_calls *calls;
    struct values values;
    int64_t strides[AXF_MAX_RANK]; // of a loaded chunk, in bytes
    int64_t chunk_bytes;           // were it packed
    uint64_t fill;                 // the stored element of absent chunks, in this machine's order

    // Private.
    struct worker *workers;
    int worker_count;
    _Atomic uint8_t *absences; // a bit for each chunk that has been counted, or NULL
};

// Of chunks in C order. `shape` has the rank and the extents. The grid must be closed even if this
// fails.
bool grid_init(struct grid *grid, const struct grid_calls *calls, axf_dtype stored, bool big_endian,
               const axf_view *shape, const int64_t *chunk, struct failure *failure);
// Comes once `values` have their last change.
bool grid_settle(struct grid *grid, struct failure *failure);
// Gives a box nothing but the fill value.
void grid_fill(const struct grid *grid, const int64_t *counts, const struct target *target);
// Extents for chunks of about a megabyte that are runs in C order, where a format has none.
void chunk_of_rows(int64_t *chunk, const axf_view *view);

// Over elements that lie in a file as they are, at strides that are not negative. NULL if it fails.
struct grid *strided_grid_create(struct input_file *file, const axf_view *view,
                                 struct failure *failure);
