// Any shape. A block copies tiles to shared memory in whole units, whatever their layout, and there
// each thread picks out the elements of its output, where a stride costs next to nothing.
#pragma once

#include "kernels/cuda/block.cuh"

namespace
{

LANE_FUNCTION void unit_copy(char *into, const char *unit)
{
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint32_t)__cvta_generic_to_shared(into)),
        "l"(unit)
        : "memory");
#else
    *(uint4 *)into = __ldg((const uint4 *)unit);
#endif
}

LANE_FUNCTION void copies_wait()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// A tile at the edge is copied whole too, as far as the data goes. Its surplus is never used.
LANE_FUNCTION void tile_copy(char *stage, const tiles_launch &launch, const char *tile)
{
    const uint32_t run_threads = 1U << launch.run_thread_bits;
    const uint32_t own_start = (threadIdx.x & (run_threads - 1)) * UNIT_BYTES;
    stage += (uintptr_t)tile % UNIT_BYTES;
    NO_UNROLL for (uint32_t run = threadIdx.x >> launch.run_thread_bits; run < launch.runs;
                   run += BLOCK_THREADS >> launch.run_thread_bits)
    {
        place place = walk_to(launch.run_walk, launch.pool, run);
        const char *from = tile + place.offset;
        const int32_t skipped = (uintptr_t)from % UNIT_BYTES;
        const int32_t bytes = (int32_t)max(min((int64_t)launch.run_bytes, launch.data_end - from),
                                           (int64_t)-UNIT_BYTES);
        char *into = stage + (int32_t)place.steps;
        _Pragma("unroll 2") for (int32_t done = own_start - skipped; done < bytes;
                                 done += run_threads * UNIT_BYTES)
            unit_copy(into + done, from + done);
    }
}

LANE_FUNCTION const uint32_t *edge_counts(const tile_edge &edge, uint32_t number)
{
    return divide(number, edge.period) == edge.period.divisor - 1 ? edge.last : edge.whole;
}

// One thread's elements on one line of a tile.
struct strand {
    const char *next;
    int32_t stride;
    int32_t index;
    int32_t index_step;
    int32_t left; // positions on the line, of which the thread takes every `spacing`-th
    int32_t spacing;

    __device__ __forceinline__ valuex at(int i) const
    {
        return loader::one(*(const loader::stored *)(next + i * stride));
    }

    __device__ __forceinline__ void skip(int count)
    {
        next += count * stride;
        index += count * index_step;
        left -= count * spacing;
    }
};

// Takes batches of SIZE until too few elements are left or a batch needs care.
template <int SIZE, typename A>
LANE_FUNCTION void strand_take(lane<A> &lane, strand &strand, const sink &sink)
{
    NO_UNROLL while (strand.left > (SIZE - 1) * strand.spacing)
    {
        valuex values[SIZE];
        UNROLL for (int i = 0; i < SIZE; i++) values[i] = strand.at(i);
        batch batch = batch_of(values, SIZE, sink, strand.index, strand.index_step);
        if (SIZE > 1 && batch_needs_care<A>(batch, sink))
            return;
        if (SIZE == 1 && value_is_omitted(values[0], sink))
            lane.omitted++;
        else
            lane.step(batch);
        strand.skip(SIZE);
    }
}

// Which output and which of its lanes a thread has.
struct seat {
    uint32_t output;
    uint32_t along;
    uint32_t across;
};

LANE_FUNCTION seat seat_find(const tiles_launch &launch)
{
    uint32_t number = threadIdx.x;
    uint32_t near = divide(number, launch.near);
    uint32_t along = divide(number, launch.along);
    uint32_t across = divide(number, launch.across);
    return {number * launch.near.divisor + near, along, across};
}

template <typename A>
LANE_FUNCTION void tile_take(lane<A> &lane, const tiles_launch &launch, const seat &seat,
                             const char *elements, int32_t index, uint32_t length, uint32_t lines)
{
    const int32_t spacing = launch.along.divisor;
    elements += (int32_t)seat.along * launch.line_stride;
    index += (int32_t)seat.along * launch.index_step;
    NO_UNROLL for (uint32_t line = seat.across; line < lines; line += launch.across.divisor)
    {
        place place = walk_to(launch.line_walk, launch.pool, line);
        strand strand{elements + (int32_t)place.offset, spacing * launch.line_stride,
                      index + (int32_t)place.steps,     spacing * launch.index_step,
                      (int32_t)(length - seat.along),   spacing};
        strand_take<TILE_BATCH>(lane, strand, launch.sink);
        strand_take<4>(lane, strand, launch.sink);
        strand_take<1>(lane, strand, launch.sink);
    }
}

// A tile's place among the block's, and in the tensor.
struct cursor {
    uint32_t group;
    uint32_t level;
    uint32_t skipped; // bytes before it in its stage
    int32_t index;
    int64_t first_output;
};

LANE_FUNCTION void cursor_fetch(cursor &cursor, char *stage, const tiles_launch &launch)
{
    place group = walk_to(launch.group_walk, launch.pool, cursor.group);
    place level = walk_to(launch.level_walk, launch.pool, cursor.level);
    const char *tile = launch.data + group.offset + level.offset;
    cursor.skipped = (uintptr_t)tile % UNIT_BYTES;
    cursor.index = (int32_t)level.steps;
    cursor.first_output = launch.sink.first_output + group.steps;
    tile_copy(stage, launch, tile);
}

template <typename A>
__global__
__launch_bounds__(BLOCK_THREADS,
                  TILE_BLOCKS) void tiles_kernel(const __grid_constant__ tiles_launch launch)
{
    grid_begin();
    uint32_t split = blockIdx.x;
    const uint32_t first_group = divide(split, launch.group_blocks) * launch.block_groups;
    const uint32_t end_group = min(first_group + launch.block_groups, launch.groups);
    const uint32_t first_level = split * launch.block_levels;
    const uint32_t last_level = min(first_level + launch.block_levels, launch.depth) - 1;
    const uint32_t lanes = launch.along.divisor * launch.across.divisor;
    const seat seat = seat_find(launch);

    lane<A> lane;
    lane.init();
    cursor next{first_group, first_level};
    cursor_fetch(next, shared_memory, launch);
    for (uint32_t stage_offset = 0; next.group < end_group;) {
        const cursor tile = next;
        char *stage = shared_memory + stage_offset;
        stage_offset = launch.stage_bytes - stage_offset;
        const bool ends = tile.level == last_level;
        next.group += ends;
        next.level = ends ? first_level : tile.level + 1;

        // Past the barrier this tile has arrived, and everyone has left the other stage.
        copies_wait();
        __syncthreads();
        if (next.group < end_group)
            cursor_fetch(next, shared_memory + stage_offset, launch);

        const uint32_t outputs = edge_counts(launch.group_edge, tile.group)[0];
        const uint32_t *reduced = edge_counts(launch.level_edge, tile.level);
        const uint32_t length = reduced[0];
        const uint32_t lines = reduced[1];
        uint32_t output = seat.output;
        NO_UNROLL do
        {
            bool seated = output < outputs;
            place place = walk_to(launch.output_walk, launch.pool, output);
            if (seated)
                tile_take(lane, launch, seat, stage + tile.skipped + (int32_t)place.offset,
                          tile.index, length, lines);
            if (!ends)
                break;

            typename A::state state = lane.seal(launch.sink);
            lane.init();
            if (lanes > 1) {
                uint32_t own_lane = seat.across * launch.along.divisor + seat.along;
                __syncthreads(); // the stage becomes scratch
                block_merge<A>(state, stage, seated ? own_lane * outputs + output : BLOCK_THREADS,
                               lanes, outputs);
                seated = threadIdx.x < outputs;
                place = walk_to(launch.output_walk, launch.pool, threadIdx.x);
            }
            if (seated)
                sink_deliver<A>(launch.sink, state, tile.first_output + place.steps, split);
            output += BLOCK_THREADS;
        }
        while (output < outputs)
            ;
    }
}

} // namespace
