// Any shape. Tiles come to shared memory as they lie, and there each thread picks out the elements
// of its output, where a stride costs next to nothing.
#pragma once

#include "kernels/cuda/kernels/lines.cuh"
#include "kernels/cuda/kernels/tile_loader.cuh"

namespace
{

// Which output and which of its lanes a thread has.
struct thread_map {
    uint32_t output;
    uint32_t along;
    uint32_t across;
};

LANE_FUNCTION thread_map thread_map_find(const tiles_params &params)
{
    uint32_t number = threadIdx.x;
    uint32_t near = divide(number, params.near);
    uint32_t along = divide(number, params.along);
    uint32_t across = divide(number, params.across);
    thread_map thread_map{number * params.near.divisor + near, along, across};
    // Hidden from the compiler, which would otherwise work it out again for every tile.
    asm volatile("" : "+r"(thread_map.output), "+r"(thread_map.along), "+r"(thread_map.across));
    return thread_map;
}

template <typename A, int WIDTH>
LANE_FUNCTION void tile_take(lane<A> (&lanes)[WIDTH], const tiles_params &params, const tile &tile,
                             const thread_map &thread_map, int32_t offset)
{
    FOR_ROLLED (uint32_t line = thread_map.across; line < tile.lines;
                line += params.across.divisor) {
        tile_place place = tile_walk_to(params.line_walk, params.tile_pool, line);
        line_take_all(lanes,
                      {tile.address + offset + place.offset, tile.index + place.steps,
                       (int32_t)tile.length, (int32_t)params.along.divisor},
                      params, thread_map.along,
                      (thread_map.output + thread_map.across) & params.shuffle);
    }
}

// Merges the lanes of the block's outputs, and delivers them. `column` is the place in their words.
template <typename A, int WIDTH>
LANE_FUNCTION void tile_deliver(typename A::state state, const tiles_params &params,
                                const tile &tile, const thread_map &thread_map, uint32_t output,
                                tile_place place, uint32_t column, uint32_t split)
{
    const uint32_t lanes = params.along.divisor * params.across.divisor;
    if (lanes > 1) {
        uint32_t own_lane = thread_map.across * params.along.divisor + thread_map.along;
        block_sync(); // the stage becomes scratch
        block_merge<A>(state, __cvta_shared_to_generic(tile.address / UNIT_BYTES * UNIT_BYTES),
                       output < tile.outputs ? own_lane * tile.outputs + output : BLOCK_THREADS,
                       lanes, tile.outputs);
        engine_fence();
        output = threadIdx.x;
        place = tile_walk_to(params.output_walk, params.tile_pool, output);
    }
    grid_wait();
    bool active = output < tile.outputs;
    if (WIDTH > 1 && column >= params.last_word_outputs)
        active &= divide(output, params.row_words) != tile.last_word;
    if (active)
        sink_deliver<A>(params.sink, state,
                        tile.first_output + place.steps + column * params.column_step, split);
}

// A thread has `WIDTH` neighbouring outputs, which the tile and its walks count as one.
template <typename A, int WIDTH> LANE_FUNCTION void tiles_receive(const tiles_params &params)
{
    const tile_range tile_range = tile_range_find(params);
    const thread_map thread_map = thread_map_find(params);
    const tile_place own_place =
        tile_walk_to(params.output_walk, params.tile_pool, thread_map.output);
    lane<A> lanes[WIDTH];
    FOR_UNROLLED (int i = 0; i < WIDTH; i++)
        lanes[i].init();

    tile_loader_receive(params, tile_range, [&](const tile &tile) {
        tile_place place = own_place;
        for (uint32_t output = thread_map.output;;) {
            if (output < tile.outputs)
                tile_take(lanes, params, tile, thread_map, place.offset);
            if (!tile.ends)
                return;
            // The lanes move up, since a loop cannot choose among registers.
            FOR_ROLLED (uint32_t column = 0; column < WIDTH; column++) {
                const typename A::state state = lanes[0].seal(params.sink);
                FOR_UNROLLED (int i = 1; i < WIDTH; i++)
                    lanes[i - 1] = lanes[i];
                tile_deliver<A, WIDTH>(state, params, tile, thread_map, output, place, column,
                                       tile_range.split);
            }
            FOR_UNROLLED (int i = 0; i < WIDTH; i++)
                lanes[i].init();
            output += BLOCK_THREADS;
            if (output >= tile.outputs)
                return;
            place = tile_walk_to(params.output_walk, params.tile_pool, output);
        }
    });
}

template <typename A, int WIDTH>
__global__ __launch_bounds__(
    BLOCK_THREADS + WARP_THREADS,
    tiles_blocks(
        A::words, WIDTH,
        words_crowd(A::id, A::words,
                    VALUE_IS_FLOAT))) void tiles_kernel(const __grid_constant__ tiles_params params)
{
    if (!tile_loader_begin(params))
        tiles_receive<A, WIDTH>(params);
}

} // namespace
