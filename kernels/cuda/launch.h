// What the host tells the kernels. Shapes are data, so each accumulator and dtype has just three:
//
// - rows:  long contiguous lines of reduced elements, read straight into registers
// - tiles: any other shape, copied to shared memory as it lies and picked apart there
// - merge: the partial states of blocks that shared an output, and of earlier chunks
#pragma once

#include "kernels/divider.h"
#include "kernels/reduction.h"

#include <stdint.h>

enum {
    BLOCK_THREADS = 256,
    UNIT_BYTES = 16,       // every read of device memory is one of these, aligned
    ROWS_UNITS = 4,        // in flight for each thread
    TILE_BATCH = 16,       // elements
    TILE_STAGES = 2,       // one is reduced while the next arrives
    TILE_BLOCKS = 3,       // on one multiprocessor; while one waits at a barrier the others work
    SINK_MAX_RESULTS = 13, // the summary's operations
    WALK_POOL_AXES = 32,
};

struct walk_axis {
    int64_t stride;
    int64_t step;
    struct divider extent;
};

// Turns a number into a place in a box, by the sums of its coordinates' strides and steps. The last
// axis needs no division and is the only one in most walks. The others lie in the kernel's pool.
struct walk {
    int64_t stride;
    int64_t step;
    int32_t first_axis;
    int32_t end_axis;
};

// Where the states of a block's outputs go.
struct sink {
    // If set, word w of output o is partials[(split × words + w) × outputs + o], and nothing
    // finishes.
    int64_t *partials;
    uint32_t outputs;
    int64_t first_output;
    int64_t first_index;
    struct reduction_options options;
    int result_count;
    struct {
        void *data;
        enum op op;
        int size;
    } results[SINK_MAX_RESULTS];
};

// A block takes BLOCK_THREADS / lanes outputs. In one step the lanes of each read ROWS_UNITS units
// apiece, which make a segment of a line.
struct rows_launch {
    const char *data;
    struct sink sink;
    uint32_t lane_bits;
    uint32_t length; // of a line
    int32_t index_step;
    struct divider segments; // of a line
    struct divider groups;   // of outputs
    uint32_t steps;          // for each output
    uint32_t split_steps;
    struct walk outputs;
    struct walk lines;
    struct walk_axis pool[WALK_POOL_AXES];
};

// How much of a tile is there, which is less for the last of every `period` tiles.
struct tile_edge {
    struct divider period;
    uint32_t whole[2];
    uint32_t last[2];
};

// A block takes either some levels of one group, or all levels of some groups. In a stage of shared
// memory, every byte lies at the same place within 16 as in device memory.
struct tiles_launch {
    const char *data;
    const char *data_end;
    struct sink sink;

    struct divider group_blocks; // blocks for one split
    uint32_t groups;
    uint32_t block_groups;
    uint32_t depth;
    uint32_t block_levels;
    struct walk group_walk;
    struct walk level_walk;
    struct tile_edge group_edge; // outputs
    struct tile_edge level_edge; // the line's length; lines

    uint32_t stage_bytes;
    uint32_t runs;
    uint32_t run_bytes;
    uint32_t run_thread_bits; // the threads that copy one run
    struct walk run_walk;     // its steps are strides in the stage

    // Threads are numbered by `near` outputs, then lanes along the line and across lines, then the
    // other outputs. Where there is one lane, a thread takes every BLOCK_THREADS-th output.
    struct divider near;
    struct divider along;
    struct divider across;
    int32_t line_stride;
    int32_t index_step;
    struct walk output_walk;
    struct walk line_walk;
    struct walk_axis pool[WALK_POOL_AXES];
};

// A block takes `block_outputs` outputs, each with as many lanes as there are threads for.
struct merge_launch {
    const int64_t *partials;
    uint32_t splits;
    uint32_t lanes;
    struct divider block_outputs;
    struct sink sink;

    int64_t *states; // this pass's first word, or NULL
    int64_t first_slot;
    int slot_words;
    bool first;
    bool last;
    struct walk outputs; // its strides count slots
    struct walk_axis pool[WALK_POOL_AXES];
};

struct cuda_kernels {
    const void *rows;
    const void *tiles;
    const void *merge;
};

#ifdef __cplusplus
extern "C" {
#endif
// By accumulator.
#define X(constant, ...) \
    extern const struct cuda_kernels cuda_kernels_##constant[ACCUMULATOR_COUNT];
DTYPE_LIST(X)
#undef X
#ifdef __cplusplus
}
#endif
