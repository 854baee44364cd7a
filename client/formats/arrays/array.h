// An array whose elements are made on demand, any box of them at a time: because they lie in
// compressed chunks, or are not their true values as they are stored.
#pragma once

#include "client/common/failure.h"
#include "client/common/shape.h"

// On each axis, `count` places from `start`, `step` apart. Both are at least 1.
struct box {
    int64_t start[AXF_MAX_RANK], count[AXF_MAX_RANK], step[AXF_MAX_RANK];
};

// Where a box's elements go, and a byte for each that is 0 if it is missing.
struct target {
    unsigned char *elements;
    unsigned char *valid;          // NULL if that is not wanted
    int64_t strides[AXF_MAX_RANK]; // of both, in elements
};

// It is the first member of a structure of its own kind.
struct array {
    axf_view whole;              // packed, in this machine's byte order
    int64_t chunk[AXF_MAX_RANK]; // a box is cheapest if it begins and ends on multiples of these
    bool gapped;                 // some elements may be missing. A missing float is read as NaN
    int64_t absent_chunks;       // that were read as a fill value which is data

    bool (*read)(struct array *array, const struct box *box, const struct target *target,
                 struct failure *failure);
    // Lets go of whatever reading took.
    void (*rest)(struct array *array);
    void (*close)(struct array *array);
};

// The part of a target that lies so many elements on.
static inline struct target target_advance(struct target target, int64_t elements, size_t size)
{
    target.elements += elements * (int64_t)size;
    target.valid = target.valid ? target.valid + elements : NULL;
    return target;
}

// Reads any view over `whole` that has elements. The target's strides are for the view's axes.
bool array_read_view(struct array *array, const axf_view *view, const struct target *target,
                     struct failure *failure);
