// A launch with labels sorts its chunk's positions (kernels/plan/grouping.h), and lists where each
// operand's element lies. No element is moved: the usual kernels gather each group's run through
// those lists, in pieces (struct run_cut), so that a large group is shared out like any other work.
#pragma once

#include "kernels/cuda/reducer.h"

struct run_limits {
    int64_t least_piece; // in elements, powers of two
    int64_t most_piece;
    int64_t piece_bytes; // of scratch memory, for each piece of each output
};

enum {
    UNCUT_PIECE = 1 << 30 // longer than any run
};

// `plan` has an output for each group, and one reduced axis that is as long as a usual piece.
typedef cudaError_t run_taker(void *context, const struct plan *plan, const struct run_cut *runs);

// Sorts the chunk, unless it has been, and calls `take` for parts that fit the scratch memory.
cudaError_t runs_take(struct cuda_reducer *reducer, const struct launch *launch,
                      struct run_limits limits, run_taker *take, void *context);
