// How a tile lies in a stage of shared memory, and how a block's threads read it there.
#pragma once

#include "kernels/cuda/shape.h"

// Sets the shape's runs and strides from its tiling. A run takes at most `max_run_rank` axes. With
// a `skew` that is not 0, runs lie about that many bytes apart within the 128 that the banks cover.
void stage_lay_out(struct tiles_shape *tiles, const struct plan *plan, int max_run_rank, int skew);

// Whether every line in the stage is contiguous and starts on a unit.
bool stage_lines_are_units(const struct tiles_shape *tiles, const struct plan *plan);

// The cycles that shared memory takes to give each thread of a warp one element, or one unit if the
// shape is packed.
int stage_read_cycles(const struct tiles_shape *tiles, const struct plan *plan);
