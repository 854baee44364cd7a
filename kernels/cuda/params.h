// What the host tells the kernels. Shapes are data, so each accumulator and dtype has three kinds:
//
// - rows:  long contiguous lines of reduced elements, read straight into registers
// - tiles: any other shape, copied to shared memory as it lies and picked apart there
// - merge: the partial states of blocks that shared an output, and of earlier chunks
//
// One more, repair, follows every pass whose float sums could be in doubt, and mostly ends at once.
#pragma once

#include "kernels/cuda/alarm.h"
#include "kernels/cuda/taper.h"
#include "kernels/ops/slot.h"
#include "kernels/plan/divider.h"
#include "proto/spec.h"

#include <stdint.h>

enum {
    WARP_THREADS = 32,
    BLOCK_THREADS = 256, // that reduce; the tiles kernel has one more warp, which copies
    UNIT_BYTES = 16,     // every read of the input is one of these, aligned
    ROWS_UNITS = 4,      // in flight for each thread
    PIECE_STEP_BYTES = BLOCK_THREADS * ROWS_UNITS * UNIT_BYTES,
    TILE_BATCH = 16,         // elements
    TILE_LOOSE_ELEMENTS = 4, // take less time singly than as a masked batch
    TILE_MIN_STAGES = 2,     // one is reduced while the next arrives
    TILE_MAX_STAGES = 4,     // for small tiles
    TILE_BLOCKS = 3,         // on one multiprocessor; while one waits at a barrier the others work
    WALK_POOL_AXES = 32,
    TILE_POOL_AXES = 14,
    SHORT_MAX_LENGTH = 64,
    SHORT_BATCH = 4,
    SHORT_MAX_OUTPUTS = 4, // that a thread works on side by side
};

// No pass has more results than the summary has operations.
// NOLINTBEGIN(bugprone-macro-parentheses)
enum {
#define X(name) | 1 << ACCUMULATOR_##name
    SUMMARY_PART_BITS = 0 SUMMARY_PARTS(X),
#undef X
#define X(constant, number, name, result, owner, traits) \
    +(SUMMARY_PART_BITS >> ACCUMULATOR_##owner & 1)
    SINK_MAX_RESULTS = OP_LIST(X),
#undef X
};
// NOLINTEND(bugprone-macro-parentheses)

// The blocks on one multiprocessor. Fewer leave more registers for larger states.
#define rows_blocks(state_words) ((state_words) > 6 ? 2 : (state_words) > 4 ? 3 : 4)
#define tiles_blocks(state_words, width, crowded) \
    (((width) == 1 ? (state_words) > 6 : (crowded)) ? 2 : TILE_BLOCKS)
// Whether a run for each output of a word needs those registers.
#define words_crowd(accumulator, state_words, floats)                             \
    ((state_words) > 4 ||                                                         \
     ((floats) && ((state_words) > 3 || (accumulator) == ACCUMULATOR_logsumexp || \
                   (accumulator) == ACCUMULATOR_argmin || (accumulator) == ACCUMULATOR_argmax)))

// A whole batch of 8-byte elements would not fit the tiles kernel's registers.
#define tile_batch(element_bytes) ((element_bytes) == 8 ? TILE_BATCH / 2 : TILE_BATCH)
// The neighbouring outputs that a thread can take from one word, with a run for each.
#define tile_width(element_bytes, state_words) ((element_bytes) == 1 && (state_words) <= 6 ? 4 : 1)
// The elements in a batch that the tiles kernel reads as whole words or units.
#define tile_packed_batch(element_bytes) ((element_bytes) == 1 ? 32 : (element_bytes) == 8 ? 8 : 16)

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

// A walk within a tile. Its numbers are below 2^16, so one multiplication divides them, and each
// quotient then adds what its axis's stride has beyond the span of the axes within it.
struct tile_walk_axis {
    uint32_t reciprocal; // of the product of the extents within it, times 2^32; or 0 for no axis
    int32_t stride;
    int32_t step;
};

struct tile_walk {
    int32_t stride;
    int32_t step;
    struct tile_walk_axis second;
    int32_t first_axis; // of the further ones, in the kernel's pool
    int32_t end_axis;
};

struct sink_result {
    void *data;
    enum op op;
    int size;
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
    struct alarm *alarm; // NULL if nothing can go wrong
    uint64_t ticket;
    int result_count;
    struct sink_result results[SINK_MAX_RESULTS];
};

// One block's share of a segment (launch.h).
struct piece {
    const char *data;
    uint32_t length;
    uint32_t index; // of its first element
};

// Some outputs of a chunk that is sorted by label (runs.h): `shared` for each of `keys` keys. The
// sorted list is cut where a key's run begins and at each multiple of 2^piece_bits, so that no
// piece is long. Kernels take each piece of each shared output as they would a whole output.
struct run_cut {
    const uint32_t *starts; // in the list, of each key's run and of the next; NULL without labels
    // For each place in the list.
    const int64_t *offsets[ELEMENT_ROLES];
    const int32_t *indices;
    struct divider shared;
    uint32_t keys;
    uint32_t pieces; // at most; the rest are empty
    uint32_t piece_bits;
    bool finishes_uncut; // a run of one piece is finished where it is read, and needs no merge
};

// A block takes BLOCK_THREADS / lanes outputs. In one step the lanes of each read ROWS_UNITS units
// apiece, which make a segment of a line.
struct rows_params {
    const char *data;
    bool settled; // no kernel that may still run writes the data
    struct sink sink;
    // If set, the grid is one block, which raises it last of all, unless a repair must follow.
    uint32_t *flag;
    // If set, each block takes its own as the one line of one output.
    const struct piece *pieces;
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

// How the threads of the tiles kernel read a line.
enum reading {
    READ_ELEMENTS,
    READ_WORDS, // its narrow elements adjoin
    READ_UNITS, // its elements adjoin, and it starts on a unit
};

// A block takes either some levels of one group, or all levels of some groups. In a stage of shared
// memory, every byte lies at the same place within 16 as in device memory.
struct tiles_params {
    const char *data;
    const char *data_end;
    bool settled;
    struct sink sink;

    struct divider group_blocks; // blocks for one split
    uint32_t groups;
    struct taper taper;
    uint32_t depth;
    uint32_t block_levels;
    struct walk group_walk;
    struct walk level_walk;
    struct tile_edge group_edge; // outputs; the tile's last_word
    struct tile_edge level_edge; // the line's length; lines

    uint32_t stages;
    uint32_t stage_bytes;
    uint32_t runs;
    uint32_t run_bytes;
    uint32_t run_thread_bits; // the threads that copy one run
    // Unless 0, the copy engine takes the runs, so many at a time that lie evenly apart.
    uint32_t bulk_runs;
    uint32_t bulk_stride;
    uint32_t bulk_stage_stride;
    uint32_t bulk_period_bits; // after so many of those, a run lies within its units as before
    struct walk run_walk;      // its steps are strides in the stage

    // Threads are numbered by `near` outputs, then lanes along the line and across lines, then the
    // other outputs. Where there is one lane, a thread takes every BLOCK_THREADS-th output.
    struct divider near;
    struct divider along;
    struct divider across;
    int32_t line_stride;
    int32_t index_step;
    enum reading reading;
    // Masks an output's number, by which it shuffles its units to spread them over the banks.
    uint32_t shuffle;
    struct tile_walk output_walk;
    struct tile_walk line_walk;

    // For a width above 1, where all the above takes a word of the nearest axis for one output.
    bool words_are_aligned;
    struct divider row_words;   // along that axis, in a whole tile
    uint32_t last_word_outputs; // that the axis has in its last word
    int64_t column_step;        // from one to the next

    // Unless 0, the length of reductions so short that they go by this list, in order of index.
    uint32_t short_length;
    struct {
        int32_t offset;
        int32_t index;
    } short_positions[SHORT_MAX_LENGTH];

    struct tile_walk_axis tile_pool[TILE_POOL_AXES];
    struct walk_axis pool[WALK_POOL_AXES];
};

// A block takes `block_outputs` outputs, each with as many lanes as there are threads for.
struct merge_params {
    // Word w of split s of output o is partials[s × split_pitch + w × word_pitch + o].
    const int64_t *partials;
    uint32_t splits;
    uint32_t split_pitch;
    uint32_t word_pitch;
    // If set, output o has starts[o] in the place of o, and its splits end at starts[o + 1].
    const uint32_t *starts;
    struct run_cut runs; // if it has starts, an output's splits are its pieces
    uint32_t lanes;
    struct divider block_outputs;
    struct sink sink;

    int64_t *states; // the slots
    struct slot_map map;
    int64_t first_slot;
    int slot_words;
    bool first;
    bool last;
    struct walk outputs; // its strides count slots
    struct walk_axis pool[WALK_POOL_AXES];
};

// The repair kernel's blocks take items in turn: a split of a group of outputs, or else a piece.
struct repair_params {
    const char *data;
    const char *mask; // or NULL
    enum dtype dtype;
    struct sink sink;
    uint32_t *flag;      // to raise at the end, or NULL
    bool flag_is_shared; // with the kernel before, which has raised it if all was well

    uint32_t items;
    struct divider groups;
    uint32_t length;
    uint32_t splits;
    struct run_cut runs;
    uint32_t lane_bits;
    bool lanes_adjoin; // an output's threads are neighbours
    const struct piece *pieces;
    const uint32_t *starts; // of each output's pieces
    // A total for each output, where several items add to one; or NULL.
    int64_t *ledger;

    int64_t *totals; // that of the first slot, or NULL if none are kept
    int slot_words;
    bool last;
    // Strides are the input's and steps the mask's; but of `places`, slots' and results'.
    struct walk outputs;
    struct walk elements;
    struct walk places;
    struct walk_axis pool[WALK_POOL_AXES];
};

enum tiles_kind {
    TILES_NARROW,
    TILES_WIDE, // by tile_width
    TILES_SHORT,
    TILES_KINDS
};

struct cuda_kernels {
    const void *rows;
    const void *tiles[TILES_KINDS];
    const void *merge;
};

#ifdef __cplusplus
extern "C" {
#endif
extern const void *const cuda_signal_kernel;
extern const void *const cuda_repair_kernel;
// By accumulator.
#define X(constant, ...) \
    extern const struct cuda_kernels cuda_kernels_##constant[ACCUMULATOR_COUNT];
DTYPE_LIST(X)
#undef X
#ifdef __cplusplus
}
#endif
