// Cuts a view into tiles along its kept axes. Each tile has the other axes whole, and the tiles'
// kept elements, one tile after another, are the view's in C order.
#pragma once

#include "client/common/file.h"
#include "client/jobs/operands.h"

enum {
    // Large enough that a request's own cost vanishes, and small enough to be touched and pinned in
    // a few milliseconds. It is fixed because the last bits of a result may depend on the tiles.
    TILE_BYTES = 16 << 20
};

struct tiling {
    axf_view whole;
    unsigned kept; // a bit for each axis
    int cut;       // the last axis that tiles do not have whole, or -1 if there is one tile
    int64_t step;  // a tile's extent along it
    int64_t origin[AXF_MAX_RANK];
    bool ended;
};

// A tile gives about TILE_BYTES at most, at `width` bytes for each element over the kept axes.
// There is always at least one tile.
void tiling_init(struct tiling *tiling, const axf_view *whole, unsigned kept, int64_t width);
// Before the first tile: makes them larger for a lazy tensor, so that no chunk is decoded for many.
void tiling_fit_chunks(struct tiling *tiling, const axf_tensor *tensor, int64_t width);
// Gives the next tile of each operand, which all have the tiling's shape. They must be released
// even if it fails. Sets `ended` with the last.
axf_status tiling_take(struct operands *tile, struct tiling *tiling, const struct operands *whole);
// Whether each tile's bytes lie past those of the tile before, so that a pipe can supply them.
bool tiling_ascends(const struct tiling *tiling);

// Appends a tensor's elements to a spool, packed, a tile at a time. `validity`, which may be NULL,
// gets a byte for each that is 0 if it is missing.
bool tensor_spool(struct input_file *spool, struct input_file *validity, axf_tensor *tensor,
                  struct failure *failure);
