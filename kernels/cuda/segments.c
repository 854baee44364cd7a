// Reduces many small tensors with two kernels in all. They are cut into pieces of about one size,
// the rows kernel takes a piece with each block, and the merge kernel joins each output's pieces.
#include "kernels/cuda/reducer.h"
#include "kernels/plan/arithmetic.h"

#include <stdlib.h>

enum {
    // For each word of the state. Longer pieces leave the card half idle at the end, and with
    // shorter ones the merging of a block's lanes begins to count.
    PIECE_STEPS_PER_WORD = 2,
    // One more step may cover a piece's ragged ends.
    PIECE_MAX_STEPS = LANE_MAX_BYTES / (ROWS_UNITS * UNIT_BYTES) - 1,
};

// What the kernels read, as one block of memory: the pieces, then where each output's begin.
struct table {
    struct piece *pieces;
    int64_t piece_count;
    int64_t bytes;
};

// In elements. Pieces fill the card a whole number of times, as far as the segments' ends allow.
static int64_t piece_length(const struct card *card, const struct segment_arguments *all)
{
    const int64_t step = PIECE_STEP_BYTES / dtype_size(all->dtype);
    const int64_t words = all->reduction->passes[all->reduction->pass_count - 1].state_words;
    const int64_t resident = (int64_t)card->multiprocessors * rows_blocks(words);
    int64_t steps = 0;
    for (int i = 0; i < all->count; i++)
        steps += divide_up(all->segments[i].length, step);
    int64_t waves = greater(steps / (PIECE_STEPS_PER_WORD * words * resident), 1);
    return lesser(divide_up(steps, waves * resident), PIECE_MAX_STEPS) * step;
}

static bool table_build(struct table *table, const struct segment_arguments *all, int64_t length)
{
    int64_t count = 0;
    for (int i = 0; i < all->count; i++)
        count += divide_up(all->segments[i].length, length);
    if (count == 0)
        __builtin_unreachable(); // no segment is empty
    table->piece_count = count;
    table->bytes =
        count * (int64_t)sizeof(struct piece) + (all->count + 1) * (int64_t)sizeof(uint32_t);
    struct piece *next = table->pieces = malloc((size_t)table->bytes);
    if (!next)
        return false;

    uint32_t *starts = (uint32_t *)(table->pieces + count);
    const int size = dtype_size(all->dtype);
    int64_t index = 0;
    for (int i = 0; i < all->count; i++) {
        const struct segment *segment = &all->segments[i];
        starts[i] = (uint32_t)(next - table->pieces);
        for (int64_t done = 0; done < segment->length; done += length)
            *next++ = (struct piece){ref_address(ref_add(segment->data, done * size)),
                                     (uint32_t)lesser(length, segment->length - done),
                                     (uint32_t)(index + done)};
        index += all->joined ? segment->length : 0;
    }
    starts[all->count] = starts[all->joined ? 1 : all->count] = (uint32_t)count;
    return true;
}

static cudaError_t pieces_read(const struct part *part, const struct piece *pieces, int64_t count)
{
    struct rows_params params = {.pieces = pieces,
                                 .lane_bits = __builtin_ctz(BLOCK_THREADS),
                                 .index_step = 1,
                                 .segments = divider_make(PIECE_MAX_STEPS + 1),
                                 .groups = divider_make((uint32_t)count),
                                 .outputs.step = 1,
                                 .lines.step = 1};
    struct plan each = part->plan;
    each.axes[0].extent = count;
    sink_init(&params.sink, part, &each, true);
    return reducer_launch(part->reducer, part_kernels(part)->rows, count, BLOCK_THREADS,
                          (int64_t)BLOCK_THREADS * part_state_bytes(part), &params);
}

// The scratch holds the partial states or the ledger, and then the table.
static cudaError_t pieces_run(struct cuda_reducer *reducer, const struct segment_arguments *all,
                              const struct table *table)
{
    const struct reduction *reduction = all->reduction;
    const int64_t words = greater(table->piece_count * reduction_words(reduction),
                                  ledger_bytes(all->count, all->dtype) / (int64_t)sizeof(int64_t));
    cudaError_t error = scratch_take(reducer, words * (int64_t)sizeof(int64_t) + table->bytes);
    if (error)
        return error;
    // A copy from memory that is not pinned has read it by the time that it returns.
    struct piece *pieces = (struct piece *)(reducer->scratch + words);
    error = cudaMemcpyAsync(pieces, table->pieces, (size_t)table->bytes, cudaMemcpyHostToDevice,
                            reducer->stream);

    struct part part = {.reducer = reducer,
                        .target = all->target,
                        .plan = {.dtype = all->dtype,
                                 .rank = 1,
                                 .first_index = all->first_index,
                                 .axes = {{.extent = all->joined ? 1 : all->count, .step = 1}}},
                        .reads = true};
    part.slots = part.plan;
    part_lay_out(&part, reduction, all->dtype);
    const uint32_t *starts = (const uint32_t *)(pieces + table->piece_count);
    for (int i = 0; i < reduction->pass_count && !error; i++) {
        error = part_turn_to(&part, reduction, i);
        if (!error)
            error = pieces_read(&part, pieces, table->piece_count);
        if (!error)
            error = part_merge_ragged(&part, starts, table->piece_count);
        if (!error && part.repairs)
            error = part_repair_pieces(&part, pieces, starts, table->piece_count);
    }
    return error;
}

cudaError_t segments_run(struct cuda_reducer *reducer, const struct segment_arguments *segments)
{
    struct table table;
    if (!table_build(&table, segments, piece_length(&reducer->card, segments)))
        return cudaErrorMemoryAllocation;
    cudaError_t error = pieces_run(reducer, segments, &table);
    free(table.pieces);
    return error;
}
