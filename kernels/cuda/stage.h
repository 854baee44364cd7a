// How a tile lies in a stage of shared memory, and how a block's threads read it there.
#pragma once

#include "kernels/cuda/shape.h"

// Sets the shape's runs and strides from its tiling. A run takes at most `max_run_rank` axes. With
// a `skew` that is not 0, runs lie about that many bytes apart within the 128 that the banks cover.
void stage_lay_out(struct tiles_shape *tiles, const struct plan *plan, int max_run_rank, int skew);

// The widest way to read the shape's lines.
enum reading stage_reading(const struct tiles_shape *tiles, const struct plan *plan);

// The cycles that shared memory takes to give each thread of a warp one element, word or unit.
int stage_read_cycles(const struct tiles_shape *tiles, const struct plan *plan);
