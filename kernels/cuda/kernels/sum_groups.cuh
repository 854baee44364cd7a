// Sums by label with no sort: each element is added to its group's row of the block's table. What
// is left out goes to a spare row after each output's groups.
#pragma once

#include "kernels/cuda/kernels/labels.cuh"
#include "kernels/cuda/kernels/totals.cuh"

namespace
{

// `first_row` is this thread's copy of the row of group 0.
LANE_FUNCTION void groups_add(const uint32_t *words, const uint32_t *groups, uint32_t first_row,
                              uint32_t spare, const sum_groups_params &params)
{
    constexpr int together = ELEMENT_BYTES == 8 ? TOTALS_ITEMS / 2 : TOTALS_ITEMS;
    const uint32_t pitch = params.copies * ROW_WORDS;
    FOR_UNROLLED (int done = 0; done < TOTALS_ITEMS; done += together) {
        uint32_t rows[together];
        valuex values[together];
        FOR_UNROLLED (int i = 0; i < together; i++) {
            rows[i] = first_row + groups[done + i] * pitch;
            values[i] = loader::unpack(words, done + i);
        }
        table_add<together>(rows, values, params.omit_nan, first_row + spare * pitch);
    }
}

__global__ __launch_bounds__(TOTALS_THREADS) void sum_groups_kernel(
    const __grid_constant__ sum_groups_params params)
{
    const indexer &indexer = params.indexer;
    const uint32_t group_count = params.labels.groups, output_rows = group_count + 1;
    grid_begin(true);
    table_clear(indexer.block_outputs * output_rows * params.copies);
    grid_wait();

    uint32_t split = blockIdx.x;
    const uint32_t group = divide(split, indexer.groups);
    split = split * (TOTALS_THREADS / BLOCK_THREADS) + threadIdx.x / BLOCK_THREADS;
    const thread_index self(indexer, split * indexer.groups.divisor + group,
                            threadIdx.x % BLOCK_THREADS);
    const uint32_t first_row =
        (self.own_output * output_rows * params.copies + self.along % params.copies) * ROW_WORDS;
    if (split < indexer.splits)
        indexer_take<TOTALS_ITEMS, totals_vector_width(ELEMENT_BYTES)>(
            indexer, self, [&](auto fragment) {
                uint32_t words[TOTALS_ITEMS * ELEMENT_BYTES / 4], groups[TOTALS_ITEMS];
                fragment.template fetch<ELEMENT_BYTES>(words, ROLE_INPUT);
                labels_fetch(groups, fragment, params.labels);
                groups_add(words, groups, first_row, group_count, params);
            });

    table_flush(self.outputs * output_rows, params.copies, true, [&](uint32_t row) {
        const uint32_t label = row % output_rows;
        const int64_t output =
            params.first_output + output_spot(indexer, self.first_output + row / output_rows).steps;
        return label < group_count
                   ? params.slots + (output * group_count + label) * params.slot_words
                   : nullptr;
    });
}

// Of some number that takes the quick way in every dtype, as 0 would not.
constexpr auto USUAL_BITS = (unsigned_of<ELEMENT_BYTES>)0x3030303030303030;

// Where a partition lies in the tile that this thread looks after for its warp.
LANE_FUNCTION uint2 run_find(const partitioning &partitions, uint32_t partition,
                             uint32_t first_tile, uint32_t end_tile)
{
    const uint32_t tile = first_tile + threadIdx.x % TOTALS_ITEMS;
    const uint32_t *bounds = partitions.bounds + (size_t)tile * (PARTITIONS + 1) + partition;
    return tile < end_tile ? uint2{bounds[0], bounds[1]} : uint2{0, 0};
}

// The same for one partition of one output (partition.cu). A warp takes its runs in several tiles
// at once, and each thread has a spare row of its own for where they end.
__global__ __launch_bounds__(TOTALS_THREADS) void sum_partitions_kernel(
    const __grid_constant__ sum_groups_params params)
{
    constexpr uint32_t step = TOTALS_THREADS / WARP_THREADS * TOTALS_ITEMS;
    const partitioning &partitions = params.partitions;
    const auto *all_elements = (const unsigned_of<ELEMENT_BYTES> *)partitions.elements;
    const uint32_t rows = 1U << partitions.shift, own = threadIdx.x % WARP_THREADS;
    grid_begin(true);
    table_clear((rows + WARP_THREADS) * params.copies);
    grid_wait();

    uint32_t share = blockIdx.x;
    const uint32_t partition = divide(share, partitions.count);
    const uint32_t end = min((share + 1) * partitions.share_tiles, params.indexer.steps);
    uint32_t tile = share * partitions.share_tiles + threadIdx.x / WARP_THREADS * TOTALS_ITEMS;
    uint2 next = run_find(partitions, partition, tile, end);
    uint2 later = run_find(partitions, partition, tile + step, end);
    FOR_ROLLED (; tile < end; tile += step) {
        uint2 run = next;
        next = later;
        later = run_find(partitions, partition, tile + 2 * step, end);
        const uint32_t ahead = min(next.x + own / TOTALS_ITEMS * TOTALS_ITEMS, next.y);
        l2_prefetch(all_elements + ahead);
        l2_prefetch(partitions.rows + ahead);
        FOR_ROLLED (; __any_sync(~0U, run.x < run.y); run.x += WARP_THREADS) {
            unsigned_of<(ELEMENT_BYTES < 4 ? 4 : ELEMENT_BYTES)> elements[TOTALS_ITEMS];
            uint32_t words[TOTALS_ITEMS * ELEMENT_BYTES / 4], groups[TOTALS_ITEMS];
            FOR_UNROLLED (int i = 0; i < TOTALS_ITEMS; i++) {
                const uint32_t place = __shfl_sync(~0U, run.x, i) + own;
                const bool within = place < __shfl_sync(~0U, run.y, i);
                elements[i] = within ? all_elements[place] : USUAL_BITS;
                groups[i] = within ? partitions.rows[place] : rows + own;
            }
            words_pack<ELEMENT_BYTES, TOTALS_ITEMS>(words, elements);
            groups_add(words, groups, threadIdx.x % params.copies * ROW_WORDS, rows, params);
        }
    }

    const int64_t first_slot = params.first_output * params.labels.groups + partition * rows;
    table_flush(rows, params.copies, true, [&](uint32_t row) {
        return params.slots + (first_slot + row) * params.slot_words;
    });
}

} // namespace
