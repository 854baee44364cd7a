// A tiling cuts a plan into equal rectangular tiles, smaller only at the far edges. The chunks of a
// request, the tasks of the CPU's threads and the tiles in a GPU's shared memory are all tilings.
// The cut depends on the plan and the limits alone, so that results repeat.
#pragma once

#include "kernels/plan/plan.h"

struct tiling {
    int64_t extents[PLAN_MAX_RANK]; // of a whole tile, for each axis of the plan
    int64_t groups;                 // tiles along the kept axes; 0 for an empty result
    int64_t depth;                  // tiles along the reduced axes, which share outputs; at least 1
    int64_t outputs;                // of a whole tile
    int64_t length;                 // elements for each output in a whole tile
};

struct tiling_limits {
    int64_t bytes; // that a tile takes when it is packed with `gap`: see packing.h
    int64_t gap;
    int64_t outputs;       // of a tile that shares its outputs with others, and so needs states
    int64_t whole_outputs; // of any tile; 0 for no limit
};

// Tiles of at most `outputs` times `length` elements, which take the nearest axes first. At most
// one kept and one reduced axis are taken in part.
void tiling_fill(struct tiling *tiling, const struct plan *plan, int64_t outputs, int64_t length);

// Shrinks the tiles' partial axes so that the last tiles are nearly as large as the others.
void tiling_balance(struct tiling *tiling, const struct plan *plan);

// Large tiles within the limits, in long runs of memory, holding whole reductions where they can.
// The indices within a tile differ by less than 2^31.
void tiling_cut(struct tiling *tiling, const struct plan *plan, const struct tiling_limits *limits);

// The tile at `group` < groups and `level` < depth. Its axes are the plan's, extents of 1 included.
void tiling_tile(struct plan *tile, const struct tiling *tiling, const struct plan *plan,
                 int64_t group, int64_t level);
