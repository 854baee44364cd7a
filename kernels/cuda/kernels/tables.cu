// The kernels that work on tables and on saved states, which are the same for every dtype.
#define ELEMENT U64

#include "kernels/cuda/kernels/indexer.cuh"
#include "kernels/cuda/kernels/scan.cuh"

namespace
{

// One thread's counters of one part of a row, which has a multiple of BLOCK_THREADS.
struct stretch {
    const uint64_t *counters;
    uint32_t length;
    uint64_t own;
    scan<uint64_t> sums;
};

LANE_FUNCTION stretch stretch_sum(const int64_t *part, uint32_t bins)
{
    stretch stretch{(const uint64_t *)part + threadIdx.x * (bins / BLOCK_THREADS),
                    bins / BLOCK_THREADS};
    for (uint32_t i = 0; i < stretch.length; i++)
        stretch.own += stretch.counters[i];
    stretch.sums = block_scan(stretch.own);
    return stretch;
}

// The thread whose stretch holds the cursor's rank adds the digit to `moved`.
LANE_FUNCTION void stretch_seek(cursor &moved, const stretch &stretch, cursor from, int width)
{
    uint64_t rank = (uint64_t)from.rank - stretch.sums.before;
    if (from.rank < 0 || rank >= stretch.own)
        return;
    uint32_t i = 0;
    for (; i + 1 < stretch.length && rank >= stretch.counters[i]; i++)
        rank -= stretch.counters[i];
    moved.prefix = from.prefix << width | (threadIdx.x * stretch.length + i);
    moved.rank = (int64_t)rank;
    moved.count = stretch.counters[i];
}

LANE_FUNCTION void quantile_finish(const rank_params &params, uint32_t output, int quantile,
                                   const cursor *cursors)
{
    quantile_store(
        params.results[quantile], params.first_output + output_spot(params.indexer, output).steps,
        &params.quantiles, params.dtype,
        params.binning.kind == BINNING_ROUNDED ? form_rounded(params.dtype) : form_of(params.dtype),
        cursors[2 * quantile], cursors[2 * quantile + 1]);
}

// A block for each output.
__global__
__launch_bounds__(BLOCK_THREADS) void rank_kernel(const __grid_constant__ rank_params params)
{
    __shared__ cursor cursors[2 * QUANTILES_MAX];
    __shared__ cursor moved[2 * QUANTILES_MAX];
    grid_begin(false);
    const binning &binning = params.binning;
    const int count = 2 * params.quantiles.count;
    const int own = (int)threadIdx.x;
    const int64_t *row = params.table + blockIdx.x * binning.row_words;
    cursor *stored = params.cursors + (size_t)blockIdx.x * count;

    stretch stretch = stretch_sum(row, binning.bins);
    if (own < count) {
        cursors[own] = binning.first
                           ? cursor_begin(&params.quantiles, own, (int64_t)stretch.sums.total,
                                          row[binning.bins] != 0)
                           : stored[own];
        // Where the input has changed between two digits, no stretch may hold the rank.
        moved[own] = {UINT64_MAX, -1, cursors[own].weight, 0};
    }
    __syncthreads();
    for (int i = 0, summed = 0; i < count; i++) {
        int part = 0;
        while (!binning.first && cursors[part].prefix != cursors[i].prefix)
            part++;
        if (part != summed)
            stretch = stretch_sum(row + part * binning.bins, binning.bins);
        summed = part;
        if (own == 0 && params.changed && !binning.first && cursors[i].rank >= 0 &&
            stretch.sums.total != cursors[i].count)
            *params.changed = 1;
        stretch_seek(moved[i], stretch, cursors[i], binning.width);
    }
    __syncthreads();

    if (binning.shift > 0 && own < count)
        stored[own] = moved[own];
    if (binning.shift == 0 && own < params.quantiles.count)
        quantile_finish(params, blockIdx.x, own, moved);
}

// A thread for each output, where a digit has fewer values than a block has threads.
__global__ void narrow_rank_kernel(const __grid_constant__ rank_params params)
{
    grid_begin(false);
    const uint32_t output = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (output >= params.indexer.outputs)
        return;
    const uint64_t *row = (const uint64_t *)params.table + output * params.binning.row_words;
    cursor *cursors = params.cursors + (size_t)output * 2 * params.quantiles.count;
    if (params.binning.first)
        cursors_begin(cursors, &params.quantiles, &params.binning, row);
    if (!cursors_advance(cursors, &params.quantiles, &params.binning, row) && params.changed)
        *params.changed = 1;
    for (int i = 0; params.binning.shift == 0 && i < params.quantiles.count; i++)
        quantile_finish(params, output, i, cursors);
}

__global__ void add_kernel(const add_params params)
{
    grid_begin(false);
    const int64_t i = (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (i < params.count)
        params.words[i] = (int64_t)((uint64_t)params.words[i] + (uint64_t)params.saved[i]);
}

// Unlike a memset, it overlaps the kernels on either side.
__global__ void clear_kernel(const add_params params)
{
    grid_begin(false);
    const int64_t first = (int64_t)blockIdx.x * BLOCK_THREADS * CLEAR_WORDS + threadIdx.x;
    FOR_UNROLLED (int i = 0; i < CLEAR_WORDS; i++)
        if (first + i * BLOCK_THREADS < params.count)
            params.words[first + i * BLOCK_THREADS] = 0;
}

__global__ void stage_kernel(const stage_params params)
{
    grid_begin(false);
    const uint32_t output = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    const size_t slot = (size_t)output * params.slot_words;
    const slot_map &map = params.map;
    if (output >= params.outputs)
        return;
    if (map.total != NOT_KEPT)
        total_merge(params.slots + slot + map.total, map.format, params.saved + slot + map.total);
    for (int word = 0; word < params.words; word++) {
        int64_t saved = map.places[word] == NOT_KEPT ? 0 : params.saved[slot + map.places[word]];
        if (word == params.index_word && saved != INT64_MAX)
            saved = (int64_t)((uint64_t)saved + (uint64_t)params.index_shift);
        params.partials[(size_t)word * params.outputs + output] = saved;
    }
}

} // namespace

const void *const cuda_rank_kernel = (const void *)rank_kernel;
const void *const cuda_narrow_rank_kernel = (const void *)narrow_rank_kernel;
const void *const cuda_add_kernel = (const void *)add_kernel;
const void *const cuda_clear_kernel = (const void *)clear_kernel;
const void *const cuda_stage_kernel = (const void *)stage_kernel;
