// Reads a launch's input slice by slice, a slice being the elements of one output. Each comes as a
// run of neighbours, in any order, without the elements that the mask leaves out.
#pragma once

#include "kernels/cpu/path.h"
#include "kernels/devices/launch.h"
#include "kernels/plan/tiling.h"

enum {
    SLICES_TILE_BYTES = 128 * 1024, // a gathered tile stays in the second-level cache
};

struct slices {
    const struct cpu_path *path;
    const struct launch *launch;
    struct plan plan;
    struct tiling tiling;
};

// The most outputs that a tile should have, where each is read at length. Those that lie side by
// side are read together.
int64_t slices_neighbours(const struct launch *launch);
// The most elements of a tile.
int64_t slices_room(const struct launch *launch);

// Cuts the plan, which has outputs, into tiles of at most `outputs` times `length` elements. Those
// fit slices_room, and `length` is at most select_max_length.
void slices_init(struct slices *slices, const struct cpu_path *path, const struct launch *launch,
                 int64_t outputs, int64_t length);

struct slice {
    int64_t output; // as the plan numbers it
    int64_t number; // within its group
    const char *elements;
    int count;

    // The rest is only for a launch with weights or indices. An element's position counts those
    // that the mask leaves out too.
    const uint16_t *positions; // of each element; NULL without a mask
    const char *weights;       // by position
    int64_t index;             // plus the offset at its position, is an element's in the plan
    const int32_t *index_offsets;
    int32_t least_index_offset;
};

static inline int slice_position(const struct slice *slice, int element)
{
    return slice->positions ? slice->positions[element] : element;
}

typedef void slice_receiver(void *context, const struct slice *slice);

// Hands over a slice for each output of each tile, in levels [first_level, end_level) of each group
// in [first_group, end_group).
void slices_read(const struct slices *slices, int64_t first_group, int64_t end_group,
                 int64_t first_level, int64_t end_level, slice_receiver *receiver, void *context);
