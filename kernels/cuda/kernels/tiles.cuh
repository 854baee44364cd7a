// Any shape. Tiles come to shared memory as they lie, and there each thread picks out the elements
// of its output, where a stride costs next to nothing.
#pragma once

#include "kernels/cuda/kernels/short.cuh"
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

// One thread's elements on one line of a tile: every `along`-th, from this one on.
struct thread_line {
    uint32_t address;
    int32_t index;
    int32_t left; // positions on the line
};

LANE_FUNCTION void line_skip(thread_line &thread_line, const tiles_params &params,
                             int32_t positions)
{
    thread_line.address += positions * params.line_stride;
    thread_line.index += positions * params.index_step;
    thread_line.left -= positions;
}

template <int SIZE>
LANE_FUNCTION void line_load(valuex *values, const thread_line &thread_line, int32_t stride)
{
    FOR_UNROLLED (int i = 0; i < SIZE; i++)
        values[i] = stage_value(thread_line.address + i * stride);
}

// Takes batches of SIZE until too few elements are left or a batch needs care.
template <int SIZE, typename A>
LANE_FUNCTION void line_take(lane<A> &lane, thread_line &thread_line, const tiles_params &params)
{
    const int32_t along = params.along.divisor;
    const int32_t stride = along * params.line_stride;
    if (SIZE > 1 && order_needs_care<A>(params.index_step))
        return;
    FOR_ROLLED (; thread_line.left > (SIZE - 1) * along;) {
        // The commonest strides are constants, which spares an instruction for each element.
        valuex values[SIZE];
        if (SIZE == TILE_BATCH && ELEMENT_BYTES < 4 && stride == ELEMENT_BYTES)
            line_load<SIZE>(values, thread_line, ELEMENT_BYTES);
        else if (SIZE == TILE_BATCH && ELEMENT_BYTES < 4 && stride == BLOCK_THREADS * ELEMENT_BYTES)
            line_load<SIZE>(values, thread_line, BLOCK_THREADS * ELEMENT_BYTES);
        else
            line_load<SIZE>(values, thread_line, stride);

        batch batch =
            batch_of(values, SIZE, params.sink, thread_line.index, along * params.index_step);
        if (SIZE > 1 && VALUE_IS_FLOAT && params.sink.options.omit_nan &&
            batch_may_hold_nan(&batch))
            return;
        if (SIZE == 1 && value_is_omitted(values[0], params.sink))
            lane.omitted++;
        else
            lane.step(batch);
        line_skip(thread_line, params, SIZE * along);
    }
}

// Takes the start of a packed line, a unit for each lane in turn, while all lanes have a batch.
template <typename A>
LANE_FUNCTION void line_take_units(lane<A> &lane, thread_line &line, const tiles_params &params,
                                   const thread_map &thread_map)
{
    constexpr int size = tile_packed_batch(ELEMENT_BYTES);
    constexpr int units = size / UNIT_ELEMENTS;
    const int32_t along = params.along.divisor;
    const int32_t shuffle = (thread_map.output + thread_map.across) & params.shuffle;
    FOR_ROLLED (; line.left >= size * along;) {
        uint32_t words[units * UNIT_WORDS];
        const uint4 *first =
            (const uint4 *)__cvta_shared_to_generic(line.address) + thread_map.along;
        FOR_UNROLLED (int i = 0; i < units; i++)
            unit_split(words + i * UNIT_WORDS, first[(i ^ shuffle) * along]);
        int32_t index = line.index + thread_map.along * UNIT_ELEMENTS * params.index_step;
        lane_step_units<units>(lane, words, params.sink, index, params.index_step,
                               along * UNIT_ELEMENTS);
        line_skip(line, params, size * along);
    }
}

template <typename A>
LANE_FUNCTION void tile_take(lane<A> &lane, const tiles_params &params, const tile &tile,
                             const thread_map &thread_map, int32_t offset)
{
    FOR_ROLLED (uint32_t line = thread_map.across; line < tile.lines;
                line += params.across.divisor) {
        tile_place place = tile_walk_to(params.line_walk, params.tile_pool, line);
        thread_line thread_line{tile.address + offset + place.offset, tile.index + place.steps,
                                (int32_t)tile.length};
        if (params.packed)
            line_take_units(lane, thread_line, params, thread_map);
        line_skip(thread_line, params, thread_map.along);
        line_take<TILE_BATCH>(lane, thread_line, params);
        if (thread_line.left > 0) {
            line_take<4>(lane, thread_line, params);
            line_take<1>(lane, thread_line, params);
        }
    }
}

template <typename A> LANE_FUNCTION void tiles_receive(const tiles_params &params)
{
    const tile_range tile_range = tile_range_find(params);
    const uint32_t lanes = params.along.divisor * params.across.divisor;
    const thread_map thread_map = thread_map_find(params);
    const tile_place own_place =
        tile_walk_to(params.output_walk, params.tile_pool, thread_map.output);
    lane<A> lane;
    lane.init();

    tile_loader_receive(params, tile_range, [&](const tile &tile) {
        tile_place place = own_place;
        for (uint32_t output = thread_map.output;;) {
            bool active = output < tile.outputs;
            if (active)
                tile_take(lane, params, tile, thread_map, place.offset);
            if (!tile.ends)
                return;

            typename A::state state = lane.seal(params.sink);
            lane.init();
            if (lanes > 1) {
                uint32_t own_lane = thread_map.across * params.along.divisor + thread_map.along;
                block_sync(); // the stage becomes scratch
                block_merge<A>(
                    state, __cvta_shared_to_generic(tile.address / UNIT_BYTES * UNIT_BYTES),
                    active ? own_lane * tile.outputs + output : BLOCK_THREADS, lanes, tile.outputs);
                engine_fence();
                active = threadIdx.x < tile.outputs;
                place = tile_walk_to(params.output_walk, params.tile_pool, threadIdx.x);
            }
            grid_wait();
            if (active)
                sink_deliver<A>(params.sink, state, tile.first_output + place.steps,
                                tile_range.split);
            output += BLOCK_THREADS;
            if (output >= tile.outputs)
                return;
            place = tile_walk_to(params.output_walk, params.tile_pool, output);
        }
    });
}

template <typename A>
__global__ __launch_bounds__(
    BLOCK_THREADS + WARP_THREADS,
    tiles_blocks(A::words)) void tiles_kernel(const __grid_constant__ tiles_params params)
{
    tile_loader_init();
    grid_begin(true); // only the loader reads the input
    // The shuffle tells the compiler that a warp stays together.
    if (__shfl_sync(~0U, threadIdx.x, 0) == BLOCK_THREADS)
        tile_loader_run(params);
    else if (params.short_length > 0)
        short_receive<A>(params);
    else
        tiles_receive<A>(params);
}

} // namespace
