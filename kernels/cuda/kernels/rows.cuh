// Long contiguous lines. Threads read the aligned units that cover a line, so an odd start or
// length costs only a masked batch at either end.
#pragma once

#include "kernels/cuda/kernels/block.cuh"

namespace
{

// One thread's share of a segment: ROWS_UNITS units, `lanes` units apart.
struct portion {
    const uint4 *units;
    uint32_t position; // of the first element in its line; wraps for one before the start
    int32_t line_index;
};

// Read where it is needed, since a register is dearer.
LANE_FUNCTION uint32_t line_length(const rows_params &params)
{
    return params.pieces ? __ldcg(&params.pieces[blockIdx.x].length) : params.length;
}

// Any portion: one at the end of its line, or with NaNs to omit, or with indices that descend.
template <typename A>
LANE_FUNCTION void rows_take_carefully(lane<A> &lane, const rows_params &params, portion portion)
{
    const uint32_t lanes = 1U << params.lane_bits;
    const uint32_t gap = lanes * UNIT_ELEMENTS;
    const uint32_t length = line_length(params);
    auto reaches_line = [&](uint32_t position) {
        return position + UNIT_ELEMENTS < length + UNIT_ELEMENTS;
    };
    uint32_t words[ROWS_UNITS * UNIT_WORDS] = {};
    FOR_UNROLLED (int i = 0; i < ROWS_UNITS; i++)
        if (reaches_line(portion.position + i * gap))
            unit_split(words + i * UNIT_WORDS, __ldg(portion.units + i * lanes));

    // One unit at a time, in a loop, keeps this rare path small.
    FOR_ROLLED (int unit = 0; unit < ROWS_UNITS && reaches_line(portion.position); unit++) {
        valuex values[UNIT_ELEMENTS];
        maskx taken[UNIT_ELEMENTS];
        batch batch =
            batch_of(values, UNIT_ELEMENTS, params.sink,
                     portion.line_index + portion.position * params.index_step, params.index_step);
        batch.whole = false;
        batch.taken = taken;
        batch.count = 0;
        FOR_UNROLLED (int i = 0; i < UNIT_ELEMENTS; i++) {
            values[i] = loader::unpack(words, i);
            bool within = portion.position + i < length;
            bool omitted = within && value_is_omitted(values[i], params.sink);
            taken[i] = within && !omitted;
            batch.count += taken[i];
            lane.omitted += omitted;
        }
        lane.step(batch);
        portion.position += gap;
        FOR_UNROLLED (int i = UNIT_WORDS; i < ROWS_UNITS * UNIT_WORDS; i++)
            words[i - UNIT_WORDS] = words[i];
    }
}

// Takes `count` segments of one line. If its start is `ragged`, the whole warp begins carefully: a
// thread that did so alone would go through the line after the others.
template <typename A>
LANE_FUNCTION void rows_take(lane<A> &lane, const rows_params &params, portion portion,
                             uint32_t count, bool ragged)
{
    // These may need a batch of bf16 twice, and so must keep its values in registers.
    constexpr bool keeps =
        A::id == ACCUMULATOR_sum || A::id == ACCUMULATOR_magnitudes || A::id == ACCUMULATOR_moments;
    constexpr int most = keeps && VALUE_IS_FLOAT && !VALUE_IS_MODEST ? BATCH_MAX / 2 : BATCH_MAX;
    constexpr int batch_units =
        UNIT_ELEMENTS * ROWS_UNITS > most ? most / UNIT_ELEMENTS : ROWS_UNITS;
    const uint32_t lanes = 1U << params.lane_bits;
    const uint32_t gap = lanes * UNIT_ELEMENTS;
    const uint32_t span = (ROWS_UNITS - 1) * gap + UNIT_ELEMENTS;
    // A portion that starts before this position lies wholly within the line.
    const uint32_t length = line_length(params);
    const uint32_t inside =
        length < span || order_needs_care<A>(params.index_step) ? 0 : length - span + 1;
    // With few blocks there are too few warps to hide the memory's latency.
    constexpr bool loads_ahead = rows_blocks(A::words) <= 2;
    auto load = [&](uint32_t *words, int steps) {
        FOR_UNROLLED (int i = 0; i < ROWS_UNITS; i++)
            unit_split(words + i * UNIT_WORDS,
                       __ldg(portion.units + (steps * ROWS_UNITS + i) * lanes));
    };
    auto advance = [&] {
        portion.units += ROWS_UNITS * lanes;
        portion.position += ROWS_UNITS * gap;
        count--;
    };

    for (bool careful = ragged; count > 0; careful = true) {
        if (careful) {
            rows_take_carefully(lane, params, portion);
            advance();
        }
        uint32_t next[ROWS_UNITS * UNIT_WORDS];
        if (loads_ahead && count > 0 && portion.position < inside)
            load(next, 0);
        FOR_ROLLED (; count > 0 && portion.position < inside; advance()) {
            uint32_t words[ROWS_UNITS * UNIT_WORDS];
            if (loads_ahead)
                memcpy(words, next, sizeof words);
            else
                load(words, 0);
            if (loads_ahead && count > 1 && portion.position + ROWS_UNITS * gap < inside)
                load(next, 1);
            if (units_need_omitting<ROWS_UNITS>(words, params.sink))
                break;
            FOR_UNROLLED (int i = 0; i < ROWS_UNITS; i += batch_units)
                lane_step_units<batch_units>(lane, words + i * UNIT_WORDS, params.sink,
                                             portion.line_index +
                                                 (portion.position + i * gap) * params.index_step,
                                             params.index_step, gap);
        }
    }
}

template <typename A>
__global__ __launch_bounds__(BLOCK_THREADS, rows_blocks(A::words)) void rows_kernel(
    const __grid_constant__ rows_params params)
{
    grid_begin(true);
    const uint32_t lanes = 1U << params.lane_bits;
    const uint32_t block_outputs = BLOCK_THREADS >> params.lane_bits;
    const uint32_t own_lane = threadIdx.x & (lanes - 1);
    const uint32_t own_output = threadIdx.x >> params.lane_bits;
    uint32_t split = blockIdx.x;
    const uint32_t first_output = divide(split, params.groups) * block_outputs;

    lane<A> lane;
    lane.init();
    if (first_output + own_output < params.sink.outputs) {
        const char *data =
            params.data + walk_to(params.outputs, params.pool, first_output + own_output).offset;
        uint32_t line = split * params.split_steps;
        uint32_t left = min(params.split_steps, params.steps - line);
        uint32_t segment = divide(line, params.segments);
        if (params.pieces) {
            const piece own = params.pieces[blockIdx.x];
            data = own.data;
            line = own.index; // the walk of lines has a step of 1, and no stride
            left =
                ((uintptr_t)data % UNIT_BYTES + own.length * ELEMENT_BYTES - 1) / PIECE_STEP_BYTES +
                1;
        }
        if (!params.settled) {
            const uint32_t first = (segment * lanes + own_lane) * ROWS_UNITS * UNIT_ELEMENTS;
            if (first < line_length(params))
                l2_prefetch(data + walk_to(params.lines, params.pool, line).offset +
                            (size_t)first * ELEMENT_BYTES);
            grid_wait();
        }
        FOR_ROLLED (; left > 0; line++, segment = 0) {
            place place = walk_to(params.lines, params.pool, line);
            const char *start = data + place.offset;
            uint32_t skipped = (uintptr_t)start % UNIT_BYTES;
            uint32_t unit = segment * ROWS_UNITS * lanes + own_lane;
            uint32_t count = min(left, params.segments.divisor - segment);
            rows_take(lane, params,
                      {(const uint4 *)(start - skipped) + unit,
                       unit * UNIT_ELEMENTS - skipped / ELEMENT_BYTES, (int32_t)place.steps},
                      count, skipped > 0 && unit < min(lanes, (uint32_t)WARP_THREADS));
            left -= count;
        }
    }

    typename A::state state = lane.seal(params.sink);
    block_merge<A>(state, shared_memory, own_lane * block_outputs + own_output, lanes,
                   block_outputs);
    uint32_t output = first_output + threadIdx.x;
    bool troubled = false;
    if (threadIdx.x < block_outputs && output < params.sink.outputs) {
        grid_wait();
        troubled = sink_deliver<A>(
            params.sink, state,
            params.sink.first_output + walk_to(params.outputs, params.pool, output).steps, split);
    }
    if (params.flag && !__syncthreads_or(VALUE_IS_FLOAT && troubled) && threadIdx.x == 0)
        flag_raise(params.flag);
}

} // namespace
