// The tiles kernel's last warp finds the block's tiles and copies them to the stages of shared
// memory, in whole units whatever their layout. The other warps only wait for a stage and read it.
#pragma once

#include "kernels/cuda/kernels/block.cuh"
#include "kernels/cuda/kernels/gate.cuh"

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
    uint32_t ends; // whether it is the last of the block's for its outputs
};

struct conveyor {
    tile tiles[TILE_MAX_STAGES];
    gate filled[TILE_MAX_STAGES];
    gate emptied[TILE_MAX_STAGES];
};

__shared__ conveyor belt;

// For a thread that has written shared memory which the copy engine uses next.
LANE_FUNCTION void engine_fence()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

LANE_FUNCTION void conveyor_init()
{
    if (threadIdx.x < TILE_MAX_STAGES) {
        belt.filled[threadIdx.x].init(WARP_THREADS);
        belt.emptied[threadIdx.x].init(BLOCK_THREADS);
        engine_fence();
    }
    __syncthreads();
}

// The block's tiles: these levels of each of these groups.
struct itinerary {
    uint32_t split;
    uint32_t first_group;
    uint32_t groups;
    uint32_t first_level;
    uint32_t levels;
};

LANE_FUNCTION itinerary itinerary_find(const tiles_launch &launch)
{
    uint32_t split = blockIdx.x;
    uint32_t group = divide(split, launch.group_blocks) * launch.block_groups;
    uint32_t level = split * launch.block_levels;
    return {split, group, min(launch.block_groups, launch.groups - group), level,
            min(launch.block_levels, launch.depth - level)};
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
                                        const tiles_launch &launch, gate &filled)
{
    const uint32_t bits = launch.run_thread_bits;
    const uint32_t thread = threadIdx.x - BLOCK_THREADS;
    FOR_ROLLED (uint32_t run = thread >> bits; run < launch.runs; run += WARP_THREADS >> bits) {
        place place = walk_to(launch.run_walk, launch.pool, run);
        if (place.offset >= room)
            continue;
        const int32_t skipped = (uintptr_t)(tile + place.offset) % UNIT_BYTES;
        const int32_t bytes =
            skipped + (int32_t)min((int64_t)launch.run_bytes, room - place.offset);
        units_copy(stage + ((int32_t)place.steps - skipped), tile + place.offset - skipped,
                   (thread & ((1U << bits) - 1)) * UNIT_BYTES, bytes, UNIT_BYTES << bits);
    }
#if __CUDA_ARCH__ >= 800
    // This keeps the gate shut until the thread's copies have landed.
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(&filled))
                 : "memory");
#endif
}

#if __CUDA_ARCH__ >= 900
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
                                         uint32_t bytes, uint32_t count, const tiles_launch &launch,
                                         uint32_t gate)
{
    const uint32_t stride = launch.bulk_stride << launch.bulk_period_bits;
    const uint32_t stage_stride = launch.bulk_stage_stride << launch.bulk_period_bits;
    const char *units = first_unit + unit_start(from);
    into = unit_start(into);
    bytes = unit_start(from % UNIT_BYTES + bytes + UNIT_BYTES - 1);
#pragma unroll 8
    for (uint32_t i = 0; i < count; i++, units += stride, into += stage_stride)
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(into),
                     "l"(units), "r"(bytes), "r"(gate));
    return count * bytes;
}

// The tile spans less than 2^31 bytes.
LANE_FUNCTION void tile_copy_in_bulk(char *stage, const char *tile, int64_t room,
                                     const tiles_launch &launch, gate &filled)
{
    const uint32_t skipped = (uintptr_t)tile % UNIT_BYTES;
    const uint32_t end = (uint32_t)min(room, (int64_t)INT32_MAX) + skipped;
    const uint32_t gate = shared_address(&filled);
    const uint32_t period = 1U << launch.bulk_period_bits;
    uint32_t total = 0;
    FOR_ROLLED (uint32_t run = 0; run < launch.runs; run += launch.bulk_runs) {
        const place place = walk_to(launch.run_walk, launch.pool, run);
        auto copy = [&](uint32_t first, uint32_t bytes, uint32_t count) {
            total += runs_copy_in_bulk(
                shared_address(stage) + (uint32_t)place.steps + first * launch.bulk_stage_stride,
                tile - skipped, (uint32_t)place.offset + skipped + first * launch.bulk_stride,
                bytes, count, launch, gate);
        };
        const uint32_t start = (uint32_t)place.offset + skipped;
        if (start >= end)
            continue;
        uint32_t whole = launch.bulk_runs;
        if (start + (whole - 1) * launch.bulk_stride + launch.run_bytes > end) {
            whole = min((end - start - 1) / launch.bulk_stride, whole - 1);
            copy(whole, min(end - start - whole * launch.bulk_stride, launch.run_bytes), 1);
        }
        // Runs that lie alike go together, where there are enough of each kind to pay for that.
        if (whole >= 6 * period) {
            FOR_ROLLED (uint32_t phase = 0; phase < period; phase++)
                copy(phase, launch.run_bytes,
                     (whole - phase + period - 1) >> launch.bulk_period_bits);
            continue;
        }
#pragma unroll 4
        for (uint32_t i = 0; i < whole; i++)
            copy(i, launch.run_bytes, 1);
    }
    asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(gate), "r"(total) : "memory");
}
#endif

LANE_FUNCTION void tile_copy(char *stage, const char *tile, const tiles_launch &launch,
                             gate &filled)
{
#if __CUDA_ARCH__ >= 900
    if (launch.bulk_runs > 0) {
        if (thread_is_elected())
            tile_copy_in_bulk(stage, tile, launch.data_end - tile, launch, filled);
    } else
#endif
        tile_copy_by_threads(stage, tile, launch.data_end - tile, launch, filled);
    filled.arrive();
}

// The stage that a tile goes to, and how often it has been filled before.
struct turn {
    uint32_t stage;
    uint32_t round;
};

LANE_FUNCTION turn turn_after(turn turn, const tiles_launch &launch)
{
    if (turn.stage + 1 == launch.stages)
        return {0, turn.round + 1};
    return {turn.stage + 1, turn.round};
}

LANE_FUNCTION const uint32_t *edge_counts(const tile_edge &edge, uint32_t number)
{
    return divide(number, edge.period) == edge.period.divisor - 1 ? edge.last : edge.whole;
}

LANE_FUNCTION void conveyor_run(const tiles_launch &launch)
{
    const itinerary itinerary = itinerary_find(launch);
    turn turn{0, 0};
    FOR_ROLLED (uint32_t g = 0; g < itinerary.groups; g++) {
        const place group = walk_to(launch.group_walk, launch.pool, itinerary.first_group + g);
        const uint32_t outputs = edge_counts(launch.group_edge, itinerary.first_group + g)[0];
        FOR_ROLLED (uint32_t l = 0; l < itinerary.levels; l++, turn = turn_after(turn, launch)) {
            const place level = walk_to(launch.level_walk, launch.pool, itinerary.first_level + l);
            const uint32_t *reduced = edge_counts(launch.level_edge, itinerary.first_level + l);
            const char *data = launch.data + group.offset + level.offset;
            const uint32_t stage = turn.stage;
            const uint32_t offset = stage * launch.stage_bytes + (uintptr_t)data % UNIT_BYTES;

            if (turn.round > 0)
                belt.emptied[stage].wait(turn.round - 1);
            if (threadIdx.x == BLOCK_THREADS)
                belt.tiles[stage] = {shared_address(shared_memory) + offset,
                                     outputs,
                                     reduced[0],
                                     reduced[1],
                                     launch.sink.first_output + group.steps,
                                     (int32_t)level.steps,
                                     l == itinerary.levels - 1};
            tile_copy(shared_memory + offset, data, launch, belt.filled[stage]);
        }
    }
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Calls `take` with each of the block's tiles, once it has arrived.
template <typename Take>
LANE_FUNCTION void conveyor_receive(const tiles_launch &launch, const itinerary &itinerary,
                                    Take take)
{
    turn turn{0, 0};
    FOR_ROLLED (uint32_t left = itinerary.groups * itinerary.levels; left > 0; left--) {
        belt.filled[turn.stage].wait(turn.round);
        take(tile(belt.tiles[turn.stage]));
        belt.emptied[turn.stage].arrive();
        turn = turn_after(turn, launch);
    }
}

} // namespace
