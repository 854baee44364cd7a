// The ways in which a thread of the tiles kernel takes its share of a line, batch by batch.
#pragma once

#include "kernels/cuda/kernels/stage.cuh"

#include <type_traits>

namespace
{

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

// Takes batches of SIZE until a batch needs care, or would leave no more than `spare` positions.
template <int SIZE, typename A>
LANE_FUNCTION void line_take(lane<A> &lane, thread_line &thread_line, const tiles_params &params,
                             int32_t spare)
{
    const int32_t along = params.along.divisor;
    const int32_t stride = along * params.line_stride;
    if (SIZE > 1 && order_needs_care<A>(params.index_step))
        return;
    FOR_ROLLED (; thread_line.left > (SIZE - 1) * along + spare;) {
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
                                   uint32_t own, uint32_t shuffle)
{
    constexpr int size = tile_packed_batch(ELEMENT_BYTES);
    constexpr int units = size / UNIT_ELEMENTS;
    const int32_t along = params.along.divisor;
    FOR_ROLLED (; line.left >= size * along;) {
        uint32_t words[units * UNIT_WORDS];
        const uint4 *first = (const uint4 *)__cvta_shared_to_generic(line.address) + own;
        FOR_UNROLLED (int i = 0; i < units; i++)
            unit_split(words + i * UNIT_WORDS, first[(i ^ shuffle) * along]);
        int32_t index = line.index + own * UNIT_ELEMENTS * params.index_step;
        lane_step_units<units>(lane, words, params.sink, index, params.index_step,
                               along * UNIT_ELEMENTS);
        line_skip(line, params, size * along);
    }
}

template <typename A>
LANE_FUNCTION void line_take_all(lane<A> (&lanes)[1], thread_line line, const tiles_params &params,
                                 uint32_t along, uint32_t shuffle)
{
    if (params.packed)
        line_take_units(lanes[0], line, params, along, shuffle);
    line_skip(line, params, along);
    // A line's lanes all take as many long batches, or their warp would run both loops in full.
    line_take<tile_batch(ELEMENT_BYTES)>(lanes[0], line, params, params.along.divisor - 1 - along);
    if (line.left <= 0)
        return;
    if constexpr (RESULT_IS_F32 && batches_are_dear(A::id))
        line_take<8>(lanes[0], line, params, 0);
    line_take<4>(lanes[0], line, params, 0);
    line_take<1>(lanes[0], line, params, 0);
}

// ---- Neighbouring outputs of one-byte elements, which a thread reads a word at a time

LANE_FUNCTION uint32_t stage_word(uint32_t address)
{
    return *(const uint32_t *)__cvta_shared_to_generic(address);
}

// It reads up to a word beyond the one that it gives.
LANE_FUNCTION uint32_t stage_unaligned_word(uint32_t address)
{
    uint32_t word;
    asm volatile("{ .reg .b32 low, high; ld.shared.b32 low, [%1]; ld.shared.b32 high, [%1 + 4];"
                 "prmt.b32.f4e %0, low, high, %2; }"
                 : "=r"(word)
                 : "r"(address & ~3U), "r"(address)
                 : "memory");
    return word;
}

// A dot product picks out a byte too. It runs on the multipliers, which most accumulators leave
// idle.
template <typename A> LANE_FUNCTION valuex word_value(uint32_t word, int column)
{
    constexpr dtype own = JOIN(DTYPE_, ELEMENT);
    if (VALUE_IS_FLOAT || A::id == ACCUMULATOR_product || A::id == ACCUMULATOR_squares ||
        A::id == ACCUMULATOR_moments)
        return loader::unpack(&word, column);
    const int value = own == DTYPE_I8 ? __dp4a((int)word, 1 << 8 * column, 0)
                                      : (int)__dp4a(own == DTYPE_BOOL ? word_truths(word) : word,
                                                    1U << 8 * column, 0U);
    __builtin_assume(value == (loader::stored)value);
    return value;
}

template <int SIZE, typename A, int WIDTH>
LANE_FUNCTION void line_take_words(lane<A> (&lanes)[WIDTH], thread_line &line,
                                   const tiles_params &params)
{
    const int32_t along = params.along.divisor;
    const int32_t stride = along * params.line_stride;
    FOR_ROLLED (; line.left > (SIZE - 1) * along; line_skip(line, params, SIZE * along)) {
        uint32_t words[SIZE];
        if (params.words_are_aligned) {
            FOR_UNROLLED (int i = 0; i < SIZE; i++)
                words[i] = stage_word(line.address + i * stride);
        } else {
            FOR_UNROLLED (int i = 0; i < SIZE; i++)
                words[i] = stage_unaligned_word(line.address + i * stride);
        }
        FOR_UNROLLED (int column = 0; column < WIDTH; column++) {
            valuex values[SIZE];
            FOR_UNROLLED (int i = 0; i < SIZE; i++)
                values[i] = word_value<A>(words[i], column);
            batch batch =
                batch_of(values, SIZE, params.sink, line.index, along * params.index_step);
            lanes[column].step(batch);
        }
    }
}

template <typename A, int WIDTH>
LANE_FUNCTION std::enable_if_t<(WIDTH > 1)> line_take_all(lane<A> (&lanes)[WIDTH], thread_line line,
                                                          const tiles_params &params,
                                                          uint32_t along, uint32_t)
{
    line_skip(line, params, along);
    line_take_words<TILE_BATCH>(lanes, line, params);
    line_take_words<4>(lanes, line, params);
    line_take_words<1>(lanes, line, params);
}

} // namespace
