// How a GPU runs one pass over one chunk: which kernel, and how its threads and blocks share the
// work. It follows from the plan's geometry and the card's properties alone. Plain C, with no CUDA.
#pragma once

#include "kernels/cuda/params.h"
#include "kernels/plan/tiling.h"

enum {
    BULK_RUN_BYTES = 128,     // for shorter runs, threads that copy units beat the copy engine
    TILES_STATIC_BYTES = 256, // of shared memory
    STAGE_SPARE_BYTES = 32,   // after the last stage, which the reading of words may touch
};

struct card {
    int multiprocessors;
    int shared_bytes;      // the most that a block may ask for
    int stage_bytes;       // the most that one stage of the tiles kernel may take
    int tile_blocks;       // of that kernel, which one multiprocessor's shared memory holds
    int64_t scratch_bytes; // for partial states
};

// Sets a card's stages and blocks, given the shared memory of a multiprocessor and what the driver
// takes of it for each block.
void card_fit_tiles(struct card *card, int64_t shared_bytes, int64_t reserved_bytes);

// The plan is trimmed and native, and has between 1 and 2^31 elements.
struct task {
    const struct card *card;
    const struct plan *plan;
    int state_bytes;
    bool crowded; // see words_crowd
    bool careful; // NaNs are omitted, or indices descend: elements are read one by one
    bool indexed; // the order of a batch's elements matters
    bool direct;  // results are finished at once, by an accumulator other than the summary
};

struct rows_shape {
    int lanes; // for each output
    int64_t segments;
    int64_t steps;
    int64_t split_steps;
};

struct tiles_shape {
    int width; // outputs in a word; if above 1, all else is of the plan that plan_widen gives
    struct tiling tiling;
    int line; // the reduced axis along which a thread makes its batches
    int near;
    int along;
    int across;
    enum reading reading;
    int shuffle;   // see tiles_params
    bool is_short; // outputs are taken several at a time

    int run_rank; // the first axes, which are copied as one run
    bool aligned; // every run starts on a unit
    int64_t run_bytes;
    int64_t runs;
    int64_t stage_strides[PLAN_MAX_RANK];
    int64_t stage_bytes;
    int64_t stages;

    struct taper taper;
    int64_t block_levels;
};

struct shape {
    bool by_rows;
    int64_t splits; // blocks that share each output
    int64_t blocks;
    int64_t shared_bytes; // for each block
    struct rows_shape rows;
    struct tiles_shape tiles;
};

// Returns false for a plan that the tiles kernel serves better.
bool shape_by_rows(struct shape *shape, const struct task *task);
void shape_by_tiles(struct shape *shape, const struct task *task);

// The plan whose elements are words, each of `width` neighbours on its nearest axis, which is kept.
void plan_widen(struct plan *wide, const struct plan *plan, int width);

// These fill in all but the data and the sink. The plan may number its outputs differently from the
// plan that the shape was made for.
void rows_params_init(struct rows_params *params, const struct shape *shape,
                      const struct plan *plan);
void tiles_params_init(struct tiles_params *params, const struct shape *shape,
                       const struct plan *narrow);

// The length of each split of `units` of work, in a grid of `groups` blocks for each split. Splits
// are near `ideal` and at most `most`, and fill the card's `resident` blocks a whole number of
// times.
int64_t split_length(const struct task *task, int64_t units, int64_t groups, int64_t resident,
                     int64_t ideal, int64_t most);

// Builds walks, one after the other, out of a kernel's pool of axes.
struct walk_builder {
    struct walk_axis *pool;
    int used;
    struct walk *walk;
    int64_t last_extent;
};

void walk_begin(struct walk_builder *builder, struct walk *walk);
// Axes come nearest first. One of extent 1 is ignored.
void walk_add(struct walk_builder *builder, int64_t extent, int64_t stride, int64_t step);
