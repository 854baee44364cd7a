// A sweep reduces tiles that share their outputs, on one thread. It sees every tile as rows of
// columns, with one run for each column, so that one vectorised loop serves all shapes:
//
// - Rows follow one reduced axis, the line.
// - A row holds the nearest axes, and several steps of the line where that fills whole vectors. An
//   output thus may have several columns, its folds, which are merged at the end.
// - The other kept axes add further strips of columns. The other reduced axes repeat the sweep.
// - Vectors are read in place. Where the folds would cost more to merge than they save, or memory
//   holds no whole vectors, a row has one column for each output and is gathered.
// - A mask and a second input follow the same rows and columns. Each is read in place if its own
//   memory holds whole vectors, and is gathered if not.
#pragma once

#include "kernels/cpu/path.h"
#include "kernels/devices/launch.h"
#include "kernels/plan/packing.h"
#include "kernels/plan/tiling.h"

#include <string.h>

enum {
    SWEEP_TILE_BYTES = 256 * 1024, // a file's tile stays in the second-level cache until reduced
    SWEEP_TILE_GAP = 1024,         // copying this much costs about as much as a system call
};

// The mask or the second input.
struct sweep_operand {
    const char *data; // NULL if there is none
    const char *end;
    int size; // of an element
};

// What all sweeps of one chunk share.
struct sweep_plan {
    const struct cpu_path *path;
    const struct cpu_accumulator *accumulators;
    const struct cpu_merger *mergers;
    const struct cpu_merger *finishers;
    int lanes;
    const struct reduction *reduction;
    struct source source;
    struct plan chunk;
    const struct index_list *index_list;
    struct tiling tiling;
    int line;           // the axis
    int line_steps;     // in one row
    uint32_t row_axes;  // a bit for each; the reduced ones lie whole in every tile
    int64_t bytes;      // of the chunk's elements
    int64_t max_levels; // for one sweep, so that no run grows too long
    // If one block holds all of its columns' elements, and their results are neighbours that a
    // sweep can finish by itself: those of the target. Otherwise NULL.
    const struct ref *short_results;
    bool has_operands; // a mask or a second input
    struct sweep_operand operands[ELEMENT_ROLES];
    enum dtype other_dtype;
};

void sweep_plan_init(struct sweep_plan *plan, const struct cpu_path *path,
                     const struct launch *launch);

// Receives the states of a group's outputs, in the order of the tile's axes, and may change them.
typedef void sweep_receiver(void *context, int64_t group, struct states states, int outputs);

// Reduces levels [first_level, end_level) of each group in [first_group, end_group). The
// receiver gets no short group that has been finished without trouble.
// Returns 0 or packing_read's error.
int sweep_run(const struct sweep_plan *plan, int64_t first_group, int64_t end_group,
              int64_t first_level, int64_t end_level, sweep_receiver *receiver, void *context);

// A pass's share of the states of all passes.
static inline struct states states_of_pass(struct states states, const struct pass *pass)
{
    return (struct states){states.words + pass->first_word * states.pitch, states.pitch};
}

static inline void states_merge(const struct sweep_plan *plan, struct states states,
                                struct states others, int outputs)
{
    for (int i = 0; i < plan->reduction->pass_count; i++) {
        const struct pass *pass = &plan->reduction->passes[i];
        plan->mergers[pass->accumulator].merge(states_of_pass(states, pass),
                                               states_of_pass(others, pass), outputs);
    }
}

static inline int sweep_result_size(const struct sweep_plan *plan, enum op op)
{
    const enum dtype dtype = finishing_dtype(&plan->reduction->passes->options, plan->chunk.dtype);
    return dtype_size(op_result_dtype(op, dtype));
}

static inline bool pass_finish(void *results, int size, const struct sweep_plan *plan,
                               const struct pass *pass, enum op op, struct states states,
                               int outputs)
{
    const struct reduction_options *options = &pass->options;
    const struct wanted wanted = {op,
                                  finishing_dtype(options, plan->chunk.dtype),
                                  options->ddof,
                                  options->widened,
                                  options->unread,
                                  NULL};
    return plan->finishers[pass->accumulator].finish(results, size, states, outputs, wanted);
}

// Whether a tile's outputs are neighbours in the result, in the order of its axes.
static inline bool outputs_are_consecutive(const struct plan *tile)
{
    int64_t step = 1;
    for (const struct plan_axis *axis = tile->axes; axis < tile->axes + tile->rank; axis++) {
        if (axis->reduced || axis->extent == 1)
            continue;
        if (axis->step != step)
            return false;
        step *= axis->extent;
    }
    return true;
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
