// Cuts a view into tiles along its kept axes. Each tile has the other axes whole, and the tiles'
// kept elements, one tile after another, are the view's in C order.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

struct tiling {
    axf_view whole;
    unsigned kept; // a bit for each axis
    int cut;       // the last axis that tiles do not have whole, or -1 if there is one tile
    int64_t step;  // a tile's extent along it
    int64_t origin[AXF_MAX_RANK];
    bool ended;
};

// No tile has more than `limit` elements over the kept axes. There is always at least one tile.
void tiling_init(struct tiling *tiling, const axf_view *whole, unsigned kept, int64_t limit);
// Gives the next tile, and sets `ended` with the last.
void tiling_next(axf_view *tile, struct tiling *tiling);
// Whether each tile's bytes lie past those of the tile before, so that a pipe can supply them.
bool tiling_ascends(const struct tiling *tiling);
