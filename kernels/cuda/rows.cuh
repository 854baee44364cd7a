// Long contiguous lines. Threads read the aligned units that cover a line, so an odd start or
// length costs only a masked batch at either end.
#pragma once

#include "kernels/cuda/block.cuh"

namespace
{

constexpr int UNIT_ELEMENTS = UNIT_BYTES / ELEMENT_BYTES;
constexpr int BATCH_UNITS =
    UNIT_ELEMENTS * ROWS_UNITS > BATCH_MAX ? BATCH_MAX / UNIT_ELEMENTS : ROWS_UNITS;
constexpr int ROWS_BATCH = BATCH_UNITS * UNIT_ELEMENTS;

LANE_FUNCTION void unit_load(uint32_t *words, const uint4 *unit)
{
    uint4 loaded = __ldg(unit);
    words[0] = loaded.x, words[1] = loaded.y, words[2] = loaded.z, words[3] = loaded.w;
}

// `position` is the first element's in its line, and `gap` the distance from unit to unit.
template <typename A>
LANE_FUNCTION void rows_step(lane<A> &lane, const rows_launch &launch, const uint32_t *words,
                             int32_t line_index, uint32_t position, uint32_t gap, bool inside)
{
    valuex values[ROWS_BATCH];
    UNROLL for (int i = 0; i < ROWS_BATCH; i++) values[i] = loader::unpack(words, i);
    batch batch = batch_of(values, ROWS_BATCH, launch.sink,
                           line_index + position * launch.index_step, launch.index_step);
    batch.group = UNIT_ELEMENTS;
    batch.group_step = gap * launch.index_step;
    if (inside && !batch_needs_care<A>(batch, launch.sink)) {
        lane.step(batch);
        return;
    }

    // One unit at a time, in a loop, keeps this rare path small.
    uint32_t rest[BATCH_UNITS * 4];
    UNROLL for (int i = 0; i < BATCH_UNITS * 4; i++) rest[i] = words[i];
    NO_UNROLL for (int unit = 0; unit < BATCH_UNITS; unit++, position += gap)
    {
        if (position + UNIT_ELEMENTS >= launch.length + UNIT_ELEMENTS)
            break;
        maskx taken[UNIT_ELEMENTS];
        batch = batch_of(values, UNIT_ELEMENTS, launch.sink,
                         line_index + position * launch.index_step, launch.index_step);
        batch.whole = false;
        batch.taken = taken;
        batch.count = 0;
        UNROLL for (int i = 0; i < UNIT_ELEMENTS; i++)
        {
            values[i] = loader::unpack(rest, i);
            bool within = position + i < launch.length; // those before the start have wrapped
            bool omitted = within && value_is_omitted(values[i], launch.sink);
            taken[i] = within && !omitted;
            batch.count += taken[i];
            lane.omitted += omitted;
        }
        lane.step(batch);
        UNROLL for (int i = 4; i < BATCH_UNITS * 4; i++) rest[i - 4] = rest[i];
    }
}

template <typename A>
LANE_FUNCTION void rows_segment(lane<A> &lane, const rows_launch &launch, const char *line,
                                int32_t line_index, uint32_t first_unit)
{
    const uint32_t lanes = 1U << launch.lane_bits;
    const uint32_t gap = lanes * UNIT_ELEMENTS;
    const uint32_t skipped = (uintptr_t)line % UNIT_BYTES;
    const uint4 *units = (const uint4 *)(line - skipped) + first_unit;
    const uint32_t start = first_unit * UNIT_ELEMENTS;
    const uint32_t head = skipped / ELEMENT_BYTES;
    const uint32_t end = head + launch.length;

    uint32_t words[ROWS_UNITS * 4] = {};
    UNROLL for (int i = 0; i < ROWS_UNITS; i++) if (start + i * gap < end)
        unit_load(words + 4 * i, units + i * lanes);

    NO_UNROLL for (int done = 0; done < ROWS_UNITS; done += BATCH_UNITS)
    {
        uint32_t first = start + done * gap;
        bool inside = first >= head && first + (BATCH_UNITS - 1) * gap + UNIT_ELEMENTS <= end;
        rows_step(lane, launch, words, line_index, first - head, gap, inside);
        UNROLL for (int i = BATCH_UNITS * 4; i < ROWS_UNITS * 4; i++) words[i - BATCH_UNITS * 4] =
            words[i];
    }
}

template <typename A>
__global__ __launch_bounds__(BLOCK_THREADS, A::id == ACCUMULATOR_summary ? 3 : 4) void rows_kernel(
    const __grid_constant__ rows_launch launch)
{
    grid_begin();
    const uint32_t lanes = 1U << launch.lane_bits;
    const uint32_t block_outputs = BLOCK_THREADS >> launch.lane_bits;
    const uint32_t own_lane = threadIdx.x & (lanes - 1);
    const uint32_t own_output = threadIdx.x >> launch.lane_bits;
    uint32_t split = blockIdx.x;
    const uint32_t first_output = divide(split, launch.groups) * block_outputs;

    lane<A> lane;
    lane.init();
    if (first_output + own_output < launch.sink.outputs) {
        const char *data =
            launch.data + walk_to(launch.outputs, launch.pool, first_output + own_output).offset;
        uint32_t line = split * launch.split_steps;
        uint32_t left = min(launch.split_steps, launch.steps - line);
        uint32_t segment = divide(line, launch.segments);
        for (; left > 0; line++, segment = 0) {
            place place = walk_to(launch.lines, launch.pool, line);
            NO_UNROLL for (; left > 0 && segment < launch.segments.divisor; segment++, left--)
                rows_segment(lane, launch, data + place.offset, (int32_t)place.steps,
                             segment * ROWS_UNITS * lanes + own_lane);
        }
    }

    typename A::state state = lane.seal(launch.sink);
    block_merge<A>(state, shared_memory, own_lane * block_outputs + own_output, lanes,
                   block_outputs);
    uint32_t output = first_output + threadIdx.x;
    if (threadIdx.x < block_outputs && output < launch.sink.outputs)
        sink_deliver<A>(
            launch.sink, state,
            launch.sink.first_output + walk_to(launch.outputs, launch.pool, output).steps, split);
}

} // namespace
