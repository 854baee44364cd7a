// Any shape. Tiles come to shared memory as they lie, and there each thread picks out the elements
// of its output, where a stride costs next to nothing.
#pragma once

#include "kernels/cuda/kernels/brief.cuh"
#include "kernels/cuda/kernels/conveyor.cuh"

namespace
{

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
    seat seat{number * launch.near.divisor + near, along, across};
    // Hidden from the compiler, which would otherwise work it out again for every tile.
    asm volatile("" : "+r"(seat.output), "+r"(seat.along), "+r"(seat.across));
    return seat;
}

// One thread's elements on one line of a tile: every `along`-th, from this one on.
struct strand {
    uint32_t address;
    int32_t index;
    int32_t left; // positions on the line
};

LANE_FUNCTION void strand_skip(strand &strand, const tiles_launch &launch, int32_t positions)
{
    strand.address += positions * launch.line_stride;
    strand.index += positions * launch.index_step;
    strand.left -= positions;
}

template <int SIZE>
LANE_FUNCTION void strand_load(valuex *values, const strand &strand, int32_t stride)
{
    FOR_UNROLLED (int i = 0; i < SIZE; i++)
        values[i] = stage_value(strand.address + i * stride);
}

// Takes batches of SIZE until too few elements are left or a batch needs care.
template <int SIZE, typename A>
LANE_FUNCTION void strand_take(lane<A> &lane, strand &strand, const tiles_launch &launch)
{
    const int32_t along = launch.along.divisor;
    const int32_t stride = along * launch.line_stride;
    if (SIZE > 1 && order_needs_care<A>(launch.index_step))
        return;
    FOR_ROLLED (; strand.left > (SIZE - 1) * along;) {
        // The commonest strides are constants, which spares an instruction for each element.
        valuex values[SIZE];
        if (SIZE == TILE_BATCH && ELEMENT_BYTES < 4 && stride == ELEMENT_BYTES)
            strand_load<SIZE>(values, strand, ELEMENT_BYTES);
        else if (SIZE == TILE_BATCH && ELEMENT_BYTES < 4 && stride == BLOCK_THREADS * ELEMENT_BYTES)
            strand_load<SIZE>(values, strand, BLOCK_THREADS * ELEMENT_BYTES);
        else
            strand_load<SIZE>(values, strand, stride);

        batch batch = batch_of(values, SIZE, launch.sink, strand.index, along * launch.index_step);
        if (SIZE > 1 && VALUE_IS_FLOAT && launch.sink.options.omit_nan &&
            batch_may_hold_nan(&batch))
            return;
        if (SIZE == 1 && value_is_omitted(values[0], launch.sink))
            lane.omitted++;
        else
            lane.step(batch);
        strand_skip(strand, launch, SIZE * along);
    }
}

// Takes the start of a packed line, a unit for each lane in turn, while all lanes have a batch.
template <typename A>
LANE_FUNCTION void strand_take_units(lane<A> &lane, strand &line, const tiles_launch &launch,
                                     const seat &seat)
{
    constexpr int size = tile_packed_batch(ELEMENT_BYTES);
    constexpr int units = size / UNIT_ELEMENTS;
    const int32_t along = launch.along.divisor;
    const int32_t shuffle = (seat.output + seat.across) & launch.shuffle;
    FOR_ROLLED (; line.left >= size * along;) {
        uint32_t words[units * UNIT_WORDS];
        const uint4 *first = (const uint4 *)__cvta_shared_to_generic(line.address) + seat.along;
        FOR_UNROLLED (int i = 0; i < units; i++)
            unit_split(words + i * UNIT_WORDS, first[(i ^ shuffle) * along]);
        int32_t index = line.index + seat.along * UNIT_ELEMENTS * launch.index_step;
        lane_step_units<units>(lane, words, launch.sink, index, launch.index_step,
                               along * UNIT_ELEMENTS);
        strand_skip(line, launch, size * along);
    }
}

template <typename A>
LANE_FUNCTION void tile_take(lane<A> &lane, const tiles_launch &launch, const tile &tile,
                             const seat &seat, int32_t offset)
{
    FOR_ROLLED (uint32_t line = seat.across; line < tile.lines; line += launch.across.divisor) {
        tile_place place = tile_walk_to(launch.line_walk, launch.tile_pool, line);
        strand strand{tile.address + offset + place.offset, tile.index + place.steps,
                      (int32_t)tile.length};
        if (launch.packed)
            strand_take_units(lane, strand, launch, seat);
        strand_skip(strand, launch, seat.along);
        strand_take<TILE_BATCH>(lane, strand, launch);
        if (strand.left > 0) {
            strand_take<4>(lane, strand, launch);
            strand_take<1>(lane, strand, launch);
        }
    }
}

template <typename A> LANE_FUNCTION void tiles_receive(const tiles_launch &launch)
{
    const itinerary itinerary = itinerary_find(launch);
    const uint32_t lanes = launch.along.divisor * launch.across.divisor;
    const seat seat = seat_find(launch);
    const tile_place own_place = tile_walk_to(launch.output_walk, launch.tile_pool, seat.output);
    lane<A> lane;
    lane.init();

    conveyor_receive(launch, itinerary, [&](const tile &tile) {
        tile_place place = own_place;
        for (uint32_t output = seat.output;;) {
            bool seated = output < tile.outputs;
            if (seated)
                tile_take(lane, launch, tile, seat, place.offset);
            if (!tile.ends)
                return;

            typename A::state state = lane.seal(launch.sink);
            lane.init();
            if (lanes > 1) {
                uint32_t own_lane = seat.across * launch.along.divisor + seat.along;
                block_sync(); // the stage becomes scratch
                block_merge<A>(
                    state, __cvta_shared_to_generic(tile.address / UNIT_BYTES * UNIT_BYTES),
                    seated ? own_lane * tile.outputs + output : BLOCK_THREADS, lanes, tile.outputs);
                engine_fence();
                seated = threadIdx.x < tile.outputs;
                place = tile_walk_to(launch.output_walk, launch.tile_pool, threadIdx.x);
            }
            grid_wait();
            if (seated)
                sink_deliver<A>(launch.sink, state, tile.first_output + place.steps,
                                itinerary.split);
            output += BLOCK_THREADS;
            if (output >= tile.outputs)
                return;
            place = tile_walk_to(launch.output_walk, launch.tile_pool, output);
        }
    });
}

template <typename A>
__global__ __launch_bounds__(
    BLOCK_THREADS + WARP_THREADS,
    tiles_blocks(A::words)) void tiles_kernel(const __grid_constant__ tiles_launch launch)
{
    conveyor_init();
    grid_begin(launch.settled);
    // The shuffle tells the compiler that a warp stays together.
    if (__shfl_sync(~0U, threadIdx.x, 0) == BLOCK_THREADS)
        conveyor_run(launch);
    else if (launch.brief_length > 0)
        brief_receive<A>(launch);
    else
        tiles_receive<A>(launch);
}

} // namespace
