// A sweep reduces tiles that share their outputs, on one thread. It sees every tile as rows of
// columns, with one run for each column, so that one vectorised loop serves all shapes:
//
// - Rows follow one reduced axis, the line. The other reduced axes repeat the sweep.
// - Columns come in strips of outputs that are neighbours in memory. Where outputs have no such
//   neighbours, all form one strip that is gathered element by element.
// - A strip too narrow for a vector takes several steps of the line as one row. Each output then
//   has several columns, its folds, which are merged at the end.
#pragma once

#include "kernels/cpu/path.h"
#include "kernels/packing.h"
#include "kernels/tiling.h"

#include <string.h>

enum {
    SWEEP_TILE_BYTES = 256 * 1024, // a file's tile stays in the second-level cache until reduced
    SWEEP_TILE_GAP = 1024,         // copying this much costs about as much as a system call
};

// What all sweeps of one chunk share.
struct sweep_plan {
    const struct cpu_path *path;
    const struct cpu_accumulator *accumulators;
    const struct reduction *reduction;
    const struct source *source;
    struct plan chunk;
    struct tiling tiling;
    int line;       // the axis
    bool gathered;  // rather than read in strips
    int strip_axes; // the first axes, whose kept ones make up a strip
    int folds;
    int64_t max_levels; // for one sweep, so that no run grows too long
};

void sweep_plan_init(struct sweep_plan *plan, const struct cpu_path *path,
                     const struct reduction *reduction, const struct plan *chunk,
                     const struct source *source);

// Receives the states of a group's outputs, in the order of the tile's axes, and may change them.
typedef void sweep_receiver(void *context, int64_t group, struct states states, int outputs);

// Reduces levels [first_level, end_level) of each group in [first_group, end_group).
// Returns 0 or packing_read's error.
int sweep_run(const struct sweep_plan *plan, int64_t first_group, int64_t end_group,
              int64_t first_level, int64_t end_level, sweep_receiver *receiver, void *context);

// A pass's share of the states of all passes.
static inline struct states states_of_pass(struct states states, const struct pass *pass)
{
    return (struct states){states.words + pass->first_word * states.pitch, states.pitch};
}

// Zeroes the columns that a vector may reach beyond the last, so that they hold valid states.
static inline void states_pad(struct states states, int words, int columns)
{
    for (int word = 0; word < words; word++)
        memset(states.words + word * states.pitch + columns, 0, CPU_MAX_LANES * sizeof(int64_t));
}

// Room for the states of all passes, on a thread's stack.
enum {
#define X(name, words) +(words) // NOLINT(bugprone-macro-parentheses)
    STATES_MAX_WORDS = ACCUMULATOR_LIST(X),
#undef X
    STATES_PITCH = CPU_MAX_COLUMNS + CPU_MAX_LANES,
};

// For each output of a tile over axes [first_axis, end_axis), the sum of its steps or its strides.
// Returns their number.
int outputs_list(int64_t *places, const struct plan *tile, int first_axis, int end_axis,
                 bool steps);
