// The ways in which a thread of the tiles kernel takes its share of a line, batch by batch.
#pragma once

#include "kernels/cuda/kernels/stage.cuh"

#include <type_traits>

namespace
{

// Whether an accumulator of floats takes about as long for one element as for a short batch.
constexpr __device__ bool batches_are_dear(accumulator id)
{
    return id <= ACCUMULATOR_logsumexp || id == ACCUMULATOR_summary;
}

// One thread's elements on one line of a tile: every `along`-th, from this one on.
struct thread_line {
    uint32_t address;
    int32_t index;
    int32_t left; // positions on the line
    int32_t along;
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
    const int32_t along = thread_line.along;
    const int32_t stride = along * params.line_stride;
    if (SIZE > 1 && order_needs_care<A>(params.index_step))
        return;
    FOR_ROLLED (; thread_line.left > (SIZE - 1) * along + spare;) {
        // The commonest stride is a constant, which spares an instruction for each element.
        valuex values[SIZE];
        if (SIZE == TILE_BATCH && ELEMENT_BYTES < 4 && stride == BLOCK_THREADS * ELEMENT_BYTES)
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

// Takes the start of a packed line, while there is a whole batch for this lane. Lanes take units in
// turn, and then all have as many; or where those are not aligned, whole batches.
template <typename A>
LANE_FUNCTION void line_take_packed(lane<A> &lane, thread_line &line, const tiles_params &params,
                                    uint32_t own, uint32_t shuffle)
{
    constexpr int size = tile_packed_batch(ELEMENT_BYTES);
    constexpr int units = size / UNIT_ELEMENTS;
    const bool aligned = ELEMENT_BYTES >= 4 || params.reading == READ_UNITS;
    const int32_t along = params.along.divisor;
    const int32_t start = own * (aligned ? UNIT_ELEMENTS : size);
    const int32_t needed = aligned ? size * along - start : size;
    line_skip(line, params, start);
    FOR_ROLLED (; line.left >= needed; line_skip(line, params, size * along)) {
        uint32_t words[units * UNIT_WORDS];
        if (aligned) {
            const uint4 *first = (const uint4 *)__cvta_shared_to_generic(line.address);
            FOR_UNROLLED (int i = 0; i < units; i++)
                unit_split(words + i * UNIT_WORDS, first[(i ^ shuffle) * along]);
        } else {
            stage_unaligned_words<units * UNIT_WORDS>(words, line.address);
        }
        lane_step_units<units>(lane, words, params.sink, line.index, params.index_step,
                               aligned ? along * UNIT_ELEMENTS : UNIT_ELEMENTS);
    }
    if (aligned)
        line_skip(line, params, own - start);
    else
        line.along = 1; // the rest is one lane's
}

// The end of a line that is read by words, unless that is a few elements.
template <typename A>
LANE_FUNCTION void line_take_masked(lane<A> &lane, thread_line &line, const tiles_params &params)
{
    FOR_ROLLED (; line.left > TILE_LOOSE_ELEMENTS; line_skip(line, params, TILE_BATCH)) {
        uint32_t words[TILE_BATCH * ELEMENT_BYTES / 4];
        stage_unaligned_words<TILE_BATCH * ELEMENT_BYTES / 4>(words, line.address);
        valuex values[TILE_BATCH];
        maskx taken[TILE_BATCH];
        FOR_UNROLLED (int i = 0; i < TILE_BATCH; i++) {
            values[i] = loader::unpack(words, i);
            taken[i] = i <= TILE_LOOSE_ELEMENTS || i < line.left;
        }
        batch batch = batch_of(values, TILE_BATCH, params.sink, line.index, params.index_step);
        batch.whole = false;
        batch.taken = taken;
        batch.count = min(line.left, (int32_t)TILE_BATCH);
        uint32_t cleared[TILE_BATCH / 4];
        FOR_UNROLLED (int i = 0; i < TILE_BATCH / 4; i++)
            cleared[i] = words[i] & __funnelshift_lc(~0U, 0, 8 * max(batch.count - 4 * i, 0));
        batch.words = ELEMENT_BYTES == 1 ? cleared : nullptr;
        lane.step(batch);
    }
}

template <typename A>
LANE_FUNCTION void line_take_all(lane<A> (&lanes)[1], thread_line line, const tiles_params &params,
                                 uint32_t own, uint32_t shuffle)
{
    if (params.reading == READ_ELEMENTS)
        line_skip(line, params, own);
    else
        line_take_packed(lanes[0], line, params, own, shuffle);
    if (ELEMENT_BYTES < 4 && params.reading == READ_WORDS)
        line_take_masked(lanes[0], line, params);
    else // all lanes take as many long batches, or their warp would run both loops in full
        line_take<tile_batch(ELEMENT_BYTES)>(lanes[0], line, params, line.along - 1 - own);
    if (line.left <= 0)
        return;
    if constexpr (RESULT_IS_F32 && batches_are_dear(A::id))
        line_take<8>(lanes[0], line, params, 0);
    line_take<4>(lanes[0], line, params, 0);
    line_take<1>(lanes[0], line, params, 0);
}

// ---- Neighbouring outputs of one-byte elements, which a thread reads a word at a time

// Gives each column of a square of bytes a word of its own.
LANE_FUNCTION uint32_t square_column(const uint32_t *words, int column)
{
    const uint32_t zip = column < 2 ? 0x5140 : 0x7362;
    return __byte_perm(__byte_perm(words[0], words[1], zip), __byte_perm(words[2], words[3], zip),
                       column % 2 ? 0x7632 : 0x5410);
}

// The others need their values anyway.
constexpr __device__ bool packs_columns(accumulator id)
{
    return id == ACCUMULATOR_extremes || id == ACCUMULATOR_nonzero || id == ACCUMULATOR_counts ||
           (!VALUE_IS_FLOAT && id != ACCUMULATOR_logsumexp);
}

// A dot product picks out a byte too. It runs on the multipliers, which most accumulators leave
// idle.
template <typename A> LANE_FUNCTION valuex word_value(uint32_t word, int column)
{
    constexpr dtype own = ELEMENT_DTYPE;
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
                stage_unaligned_words<1>(words + i, line.address + i * stride);
        }
        FOR_UNROLLED (int column = 0; column < WIDTH; column++) {
            valuex values[SIZE];
            FOR_UNROLLED (int i = 0; i < SIZE; i++)
                values[i] = word_value<A>(words[i], column);
            batch batch =
                batch_of(values, SIZE, params.sink, line.index, along * params.index_step);
            // An accumulator uses one form, and the compiler drops the other.
            uint32_t packed[(SIZE + 3) / 4];
            FOR_UNROLLED (int i = 0; i < SIZE / 4; i++)
                packed[i] = square_column(words + 4 * i, column);
            if (SIZE >= 4 && packs_columns(A::id))
                batch.words = packed;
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
