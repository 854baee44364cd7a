// The tiles kernel's last warp finds the block's tiles and copies them to the stages of shared
// memory, in whole units whatever their layout. The other warps only wait for a stage and read it.
#pragma once

#include "kernels/cuda/kernels/barrier.cuh"
#include "kernels/cuda/kernels/block.cuh"

namespace
{

// What a stage holds.
struct alignas(16) tile {
    uint32_t address; // of its first element in shared memory
    uint32_t outputs;
    uint32_t length; // of a line
    uint32_t lines;
    int64_t first_output;
    int32_t index;
    uint16_t ends;      // whether it is the last of the block's for its outputs
    uint16_t last_word; // of the nearest axis, counted within the tile's row of words; or beyond it
};

struct tile_loader {
    tile tiles[TILE_MAX_STAGES];
    barrier filled[TILE_MAX_STAGES];
    barrier emptied[TILE_MAX_STAGES];
};

__shared__ tile_loader loader;

// For a thread that has written shared memory which the copy engine uses next.
LANE_FUNCTION void engine_fence()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

LANE_FUNCTION void tile_loader_init()
{
    if (threadIdx.x < TILE_MAX_STAGES) {
        loader.filled[threadIdx.x].init(WARP_THREADS);
        loader.emptied[threadIdx.x].init(BLOCK_THREADS);
        engine_fence();
    }
    __syncthreads();
}

// The block's tiles: these levels of each of these groups.
struct tile_range {
    uint32_t split;
    uint32_t first_group;
    uint32_t groups;
    uint32_t first_level;
    uint32_t levels;
};

LANE_FUNCTION tile_range tile_range_find(const tiles_params &params)
{
    uint32_t split = blockIdx.x;
    const group_span span = taper_span(&params.taper, divide(split, params.group_blocks));
    uint32_t level = split * params.block_levels;
    return {split, span.first, min(span.count, params.groups - span.first), level,
            min(params.block_levels, params.depth - level)};
}

// Copies the units at `begin` and at every `stride` bytes after it, up to `end`.
LANE_FUNCTION void units_copy(char *into, const char *from, int32_t begin, int32_t end,
                              int32_t stride)
{
    _Pragma("unroll 4") for (int32_t done = begin; done < end; done += stride)
    {
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(into) + done),
                     "l"(from + done));
#else
        *(uint4 *)(into + done) = __ldg((const uint4 *)(from + done));
#endif
    }
}

// Here and below, a tile at the edge is copied whole too, as far as the data goes: `room` bytes.
// Its surplus is never used.
LANE_FUNCTION void tile_copy_by_threads(char *stage, const char *tile, int64_t room,
                                        const tiles_params &params, barrier &filled)
{
    const uint32_t bits = params.run_thread_bits;
    const uint32_t thread = threadIdx.x - BLOCK_THREADS;
    FOR_ROLLED (uint32_t run = thread >> bits; run < params.runs; run += WARP_THREADS >> bits) {
        place place = walk_to(params.run_walk, params.pool, run);
        if (place.offset >= room)
            continue;
        const int32_t skipped = (uintptr_t)(tile + place.offset) % UNIT_BYTES;
        const int32_t bytes =
            skipped + (int32_t)min((int64_t)params.run_bytes, room - place.offset);
        units_copy(stage + ((int32_t)place.steps - skipped), tile + place.offset - skipped,
                   (thread & ((1U << bits) - 1)) * UNIT_BYTES, bytes, UNIT_BYTES << bits);
    }
#if __CUDA_ARCH__ >= 800
    // This keeps the barrier shut until the thread's copies have landed.
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(&filled))
                 : "memory");
#endif
}

#if __CUDA_ARCH__ >= 900
// For sm_120 a copy to a cluster is a slow call into the driver. Older toolkits know no other.
#if CUDART_VERSION >= 12080
#define BULK_DESTINATION "shared::cta"
#else
#define BULK_DESTINATION "shared::cluster"
#endif

// True for one thread of the warp, in a way that lets the compiler use the warp's own registers.
LANE_FUNCTION bool thread_is_elected()
{
    uint32_t elected;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.b32 %0, 1, 0, one; }"
                 : "=r"(elected));
    return elected;
}

LANE_FUNCTION uint32_t unit_start(uint32_t place)
{
    return place & ~(UNIT_BYTES - 1U);
}

// Copies `count` runs of `bytes` that lie alike within their units. Returns the bytes of all units.
// One thread starts every copy, in what issue slots the others leave it, so this loop must be lean.
LANE_FUNCTION uint32_t runs_copy_in_bulk(uint32_t into, const char *first_unit, uint32_t from,
                                         uint32_t bytes, uint32_t count, const tiles_params &params,
                                         uint32_t barrier)
{
    const uint32_t stride = params.bulk_stride << params.bulk_period_bits;
    const uint32_t stage_stride = params.bulk_stage_stride << params.bulk_period_bits;
    const char *units = first_unit + unit_start(from);
    into = unit_start(into);
    bytes = unit_start(from % UNIT_BYTES + bytes + UNIT_BYTES - 1);
#pragma unroll 8
    for (uint32_t i = 0; i < count; i++, units += stride, into += stage_stride)
        asm volatile("cp.async.bulk." BULK_DESTINATION ".global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(into),
                     "l"(units), "r"(bytes), "r"(barrier));
    return count * bytes;
}

// The tile spans less than 2^31 bytes.
LANE_FUNCTION void tile_copy_in_bulk(char *stage, const char *tile, int64_t room,
                                     const tiles_params &params, barrier &filled)
{
    const uint32_t skipped = (uintptr_t)tile % UNIT_BYTES;
    const uint32_t end = (uint32_t)min(room, (int64_t)INT32_MAX) + skipped;
    const uint32_t barrier = shared_address(&filled);
    const uint32_t period = 1U << params.bulk_period_bits;
    uint32_t total = 0;
    FOR_ROLLED (uint32_t run = 0; run < params.runs; run += params.bulk_runs) {
        const place place = walk_to(params.run_walk, params.pool, run);
        auto copy = [&](uint32_t first, uint32_t bytes, uint32_t count) {
            total += runs_copy_in_bulk(
                shared_address(stage) + (uint32_t)place.steps + first * params.bulk_stage_stride,
                tile - skipped, (uint32_t)place.offset + skipped + first * params.bulk_stride,
                bytes, count, params, barrier);
        };
        const uint32_t start = (uint32_t)place.offset + skipped;
        if (start >= end)
            continue;
        uint32_t whole = params.bulk_runs;
        if (start + (whole - 1) * params.bulk_stride + params.run_bytes > end) {
            whole = min((end - start - 1) / params.bulk_stride, whole - 1);
            copy(whole, min(end - start - whole * params.bulk_stride, params.run_bytes), 1);
        }
        // Runs that lie alike go together, where there are enough of each kind to pay for that.
        if (whole >= 6 * period) {
            FOR_ROLLED (uint32_t phase = 0; phase < period; phase++)
                copy(phase, params.run_bytes,
                     (whole - phase + period - 1) >> params.bulk_period_bits);
            continue;
        }
#pragma unroll 4
        for (uint32_t i = 0; i < whole; i++)
            copy(i, params.run_bytes, 1);
    }
    asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(barrier), "r"(total) : "memory");
}
#endif

LANE_FUNCTION void tile_copy(char *stage, const char *tile, const tiles_params &params,
                             barrier &filled)
{
#if __CUDA_ARCH__ >= 900
    if (params.bulk_runs > 0) {
        if (thread_is_elected())
            tile_copy_in_bulk(stage, tile, params.data_end - tile, params, filled);
    } else
#endif
        tile_copy_by_threads(stage, tile, params.data_end - tile, params, filled);
    filled.arrive();
}

LANE_FUNCTION void tile_prefetch(const char *tile, const tiles_params &params)
{
#if __CUDA_ARCH__ >= 900
    const int64_t room = params.data_end - tile;
    FOR_ROLLED (uint32_t run = threadIdx.x - BLOCK_THREADS; run < params.runs;
                run += WARP_THREADS) {
        const int64_t offset = walk_to(params.run_walk, params.pool, run).offset;
        const int64_t bytes = min((int64_t)params.run_bytes, room - offset);
        if (bytes >= UNIT_BYTES)
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(
                             (uintptr_t)(tile + offset) / UNIT_BYTES * UNIT_BYTES),
                         "r"(unit_start((uint32_t)bytes)));
    }
#endif
}

// The stage that a tile goes to, and how often it has been filled before.
struct turn {
    uint32_t stage;
    uint32_t round;
};

LANE_FUNCTION turn turn_after(turn turn, const tiles_params &params)
{
    if (turn.stage + 1 == params.stages)
        return {0, turn.round + 1};
    return {turn.stage + 1, turn.round};
}

LANE_FUNCTION const uint32_t *edge_counts(const tile_edge &edge, uint32_t number)
{
    return divide(number, edge.period) == edge.period.divisor - 1 ? edge.last : edge.whole;
}

LANE_FUNCTION void tile_loader_run(const tiles_params &params)
{
    const tile_range tile_range = tile_range_find(params);
    if (!params.settled) {
        tile_prefetch(params.data +
                          walk_to(params.group_walk, params.pool, tile_range.first_group).offset +
                          walk_to(params.level_walk, params.pool, tile_range.first_level).offset,
                      params);
        grid_wait();
    }
    turn turn{0, 0};
    FOR_ROLLED (uint32_t g = 0; g < tile_range.groups; g++) {
        const place group = walk_to(params.group_walk, params.pool, tile_range.first_group + g);
        const uint32_t *kept = edge_counts(params.group_edge, tile_range.first_group + g);
        FOR_ROLLED (uint32_t l = 0; l < tile_range.levels; l++, turn = turn_after(turn, params)) {
            const place level = walk_to(params.level_walk, params.pool, tile_range.first_level + l);
            const uint32_t *reduced = edge_counts(params.level_edge, tile_range.first_level + l);
            const char *data = params.data + group.offset + level.offset;
            const uint32_t stage = turn.stage;
            const uint32_t offset = stage * params.stage_bytes + (uintptr_t)data % UNIT_BYTES;

            if (turn.round > 0)
                loader.emptied[stage].wait(turn.round - 1);
            if (threadIdx.x == BLOCK_THREADS)
                loader.tiles[stage] = {shared_address(shared_memory) + offset,
                                       kept[0],
                                       reduced[0],
                                       reduced[1],
                                       params.sink.first_output + group.steps,
                                       (int32_t)level.steps,
                                       l == tile_range.levels - 1,
                                       (uint16_t)kept[1]};
            tile_copy(shared_memory + offset, data, params, loader.filled[stage]);
        }
    }
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Every thread calls it first. For those of the loader it returns true, once their work is done.
LANE_FUNCTION bool tile_loader_begin(const tiles_params &params)
{
    tile_loader_init();
    grid_begin(true); // only the loader reads the input
    // The shuffle tells the compiler that a warp stays together.
    if (__shfl_sync(~0U, threadIdx.x, 0) != BLOCK_THREADS)
        return false;
    tile_loader_run(params);
    return true;
}

// Calls `take` with each of the block's tiles, once it has arrived.
template <typename Take>
LANE_FUNCTION void tile_loader_receive(const tiles_params &params, const tile_range &tile_range,
                                       Take take)
{
    turn turn{0, 0};
    FOR_ROLLED (uint32_t left = tile_range.groups * tile_range.levels; left > 0; left--) {
        loader.filled[turn.stage].wait(turn.round);
        take(tile(loader.tiles[turn.stage]));
        loader.emptied[turn.stage].arrive();
        turn = turn_after(turn, params);
    }
}

} // namespace
