// What all kernels share: an accumulator as a type, walks, merging within a block, and delivery.
#pragma once

#include "kernels/cuda/kernels/grid.cuh"
#include "kernels/cuda/kernels/packed.cuh"
#include "kernels/cuda/params.h"
#include "kernels/ops/all.h"
#include "kernels/ops/repair.h"

// Each dtype has its own definitions under the same names.
namespace
{

#define X(name, state_words)                                                             \
    struct name##_accumulator {                                                          \
        using run = name##_run;                                                          \
        using state = name##_state;                                                      \
        static constexpr int words = state_words;                                        \
        static constexpr accumulator id = ACCUMULATOR_##name;                            \
        LANE_FUNCTION void init(run *r)                                                  \
        {                                                                                \
            name##_init(r);                                                              \
        }                                                                                \
        LANE_FUNCTION void step(run *r, const batch *b)                                  \
        {                                                                                \
            name##_step(r, b);                                                           \
        }                                                                                \
        LANE_FUNCTION void seal(state *s, const run *r, tally t)                         \
        {                                                                                \
            name##_seal(s, r, t);                                                        \
        }                                                                                \
        LANE_FUNCTION void merge(state *s, const state *o)                               \
        {                                                                                \
            name##_merge(s, o);                                                          \
        }                                                                                \
        LANE_FUNCTION i64x finish(const state *s, op o, const reduction_options &with,   \
                                  uint32_t &troubled)                                    \
        {                                                                                \
            return name##_finish(                                                        \
                s, {o, ELEMENT_DTYPE, with.ddof, with.widened, with.unread, &troubled}); \
        }                                                                                \
    };
CLASS_ACCUMULATOR_LIST(X)
#undef X

extern __shared__ __align__(128) char shared_memory[];

// One thread's run.
template <typename A> struct lane {
    typename A::run run;
    int32_t taken;
    int32_t omitted;

    __device__ __forceinline__ void init()
    {
        A::init(&run);
        taken = omitted = 0;
    }

    __device__ __forceinline__ void step(batch &batch)
    {
        batch.earlier = taken;
        A::step(&run, &batch);
        taken += batch.count;
    }

    __device__ __forceinline__ typename A::state seal(const sink &sink) const
    {
        typename A::state state;
        A::seal(&state, &run, tally{taken, omitted, sink.first_index});
        return state;
    }
};

// A whole batch of evenly spaced elements.
LANE_FUNCTION batch batch_of(const valuex *values, int size, const sink &sink, int32_t index,
                             int32_t index_step)
{
    batch whole{size, true,          false, values,     nullptr,   size,
                0,    &sink.options, index, index_step, BATCH_MAX, 0};
    whole.dtype = ELEMENT_DTYPE;
    return whole;
}

constexpr int UNIT_ELEMENTS = UNIT_BYTES / ELEMENT_BYTES;
constexpr int UNIT_WORDS = UNIT_BYTES / 4;

// A whole batch of packed units, each `gap` elements after the one before.
template <int UNITS, typename A>
LANE_FUNCTION void lane_step_units(lane<A> &lane, const uint32_t *words, const sink &sink,
                                   int32_t index, int32_t index_step, uint32_t gap)
{
    valuex values[UNITS * UNIT_ELEMENTS];
    FOR_UNROLLED (int i = 0; i < UNITS * UNIT_ELEMENTS; i++)
        values[i] = loader::unpack(words, i);
    batch batch = batch_of(values, UNITS * UNIT_ELEMENTS, sink, index, index_step);
    batch.words = words;
    batch.group = UNIT_ELEMENTS;
    batch.group_step = gap * index_step;
    lane.step(batch);
}

LANE_FUNCTION void unit_split(uint32_t *words, uint4 unit)
{
    words[0] = unit.x, words[1] = unit.y, words[2] = unit.z, words[3] = unit.w;
}

// A whole batch's indices must ascend.
template <typename A> LANE_FUNCTION bool order_needs_care(int32_t index_step)
{
    return (A::id == ACCUMULATOR_argmin || A::id == ACCUMULATOR_argmax) && index_step < 0;
}

template <int UNITS> LANE_FUNCTION bool units_need_omitting(const uint32_t *words, const sink &sink)
{
    bool omits = sink.options.omit_nan && VALUE_IS_FLOAT;
    if (!omits)
        return false;
    // Were the step to share these values, it would hold them all in registers at once.
    uint32_t copies[UNITS * UNIT_WORDS];
    FOR_UNROLLED (int i = 0; i < UNITS * UNIT_WORDS; i++)
        asm volatile("mov.b32 %0, %1;" : "=r"(copies[i]) : "r"(words[i]));
    bool found = false;
    FOR_UNROLLED (int i = 0; i < UNITS * UNIT_ELEMENTS; i++) {
        valuex value = loader::unpack(copies, i);
        found |= value != value;
    }
    return found;
}

LANE_FUNCTION bool value_is_omitted(valuex value, const sink &sink)
{
    return VALUE_IS_FLOAT && sink.options.omit_nan && value != value;
}

// For the threads that reduce, which in the tiles kernel are not all.
LANE_FUNCTION void block_sync()
{
    // The compiler may leave a warp split up to here, and each part would then count as a whole.
    __syncwarp();
    asm volatile("bar.sync 1, %0;" ::"n"((int)BLOCK_THREADS) : "memory");
}

// Leaves the quotient in `number`, and returns the remainder.
LANE_FUNCTION uint32_t divide(uint32_t &number, const divider &divider)
{
    uint32_t whole = number;
    number = divider_quotient(&divider, whole);
    return whole - number * divider.divisor;
}

struct place {
    int64_t offset;
    int64_t steps;
};

LANE_FUNCTION place walk_to(const walk &walk, const walk_axis *pool, uint32_t number)
{
    place place{0, 0};
    FOR_ROLLED (int i = walk.first_axis; i < walk.end_axis; i++) {
        uint32_t coordinate = divide(number, pool[i].extent);
        place.offset += coordinate * pool[i].stride;
        place.steps += coordinate * pool[i].step;
    }
    return {place.offset + number * walk.stride, place.steps + number * walk.step};
}

template <typename State> LANE_FUNCTION State state_load(const int64_t *words, size_t pitch)
{
    int64_t loaded[sizeof(State) / sizeof(int64_t)];
    FOR_UNROLLED (size_t word = 0; word < sizeof(State) / sizeof(int64_t); word++)
        loaded[word] = words[word * pitch];
    State state;
    memcpy(&state, loaded, sizeof state);
    return state;
}

template <typename State> LANE_FUNCTION void state_store(int64_t *words, size_t pitch, State state)
{
    int64_t stored[sizeof(State) / sizeof(int64_t)];
    memcpy(stored, &state, sizeof state);
    FOR_UNROLLED (size_t word = 0; word < sizeof(State) / sizeof(int64_t); word++)
        words[word * pitch] = stored[word];
}

// Merges the lanes of each output in a fixed tree, and leaves output t's state with thread t. All
// threads call it, each with its own slot: lane × outputs + output, or BLOCK_THREADS for none.
template <typename A>
LANE_FUNCTION void block_merge(typename A::state &state, void *scratch, uint32_t slot,
                               uint32_t lanes, uint32_t outputs)
{
    using State = typename A::state;
    int64_t *slots = (int64_t *)scratch;
    const uint32_t pitch = lanes * outputs;
    if (slot < pitch)
        state_store(slots + slot, pitch, state);
    block_sync();
    if (threadIdx.x < (lanes + 1) / 2 * outputs)
        state = state_load<State>(slots + threadIdx.x, pitch);
    while (lanes > 1) {
        uint32_t half = (lanes + 1) / 2;
        if (threadIdx.x < (lanes - half) * outputs) {
            State other = state_load<State>(slots + threadIdx.x + half * outputs, pitch);
            A::merge(&state, &other);
            if (half > 1)
                state_store(slots + threadIdx.x, pitch, state);
        }
        lanes = half;
        block_sync(); // were the last left out, ptxas 13.0 would let a split warp reach the others
    }
}

// Calls `store` with the result's elements, as unsigned integers of their size.
template <typename Store> LANE_FUNCTION void result_visit(const sink_result &result, Store store)
{
    if (result.size == 8)
        store((uint64_t *)result.data);
    else if (result.size == 4)
        store((uint32_t *)result.data);
    else if (result.size == 1)
        store((uint8_t *)result.data);
    else if constexpr (VALUE_CLASS == CLASS_SMALL)
        store((uint16_t *)result.data);
}

LANE_FUNCTION void alarm_raise(const sink &sink)
{
    if (sink.alarm)
        *sink.alarm = {sink.ticket, 0, 0, 0};
}

// From the compiler, which would otherwise hoist a finish's rare paths out of the loop over
// results, and so run them always.
template <typename State> LANE_FUNCTION State state_hide(State state)
{
    int64_t words[sizeof(State) / sizeof(int64_t)];
    state_store(words, 1, state);
    FOR_UNROLLED (int64_t &word : words)
        asm volatile("" : "+l"(word));
    return state_load<State>(words, 1);
}

// Returns whether any result is in trouble. It leaves out the operations in `skipped`.
template <typename A>
LANE_FUNCTION bool sink_finish(const sink &sink, const typename A::state &state, int64_t output,
                               uint64_t skipped = 0)
{
    uint32_t troubled = 0;
    FOR_ROLLED (int i = 0; i < sink.result_count; i++) {
        if (skipped & OP_BIT(sink.results[i].op))
            continue;
        const typename A::state hidden = state_hide(state);
        int64_t bits = A::finish(&hidden, sink.results[i].op, sink.options, troubled);
        result_visit(sink.results[i], [&](auto *elements) { elements[output] = bits; });
    }
    if (troubled)
        alarm_raise(sink);
    return troubled;
}

template <typename A>
LANE_FUNCTION bool sink_deliver(const sink &sink, const typename A::state &state, int64_t output,
                                uint32_t split)
{
    if (!sink.partials)
        return sink_finish<A>(sink, state, output);
    state_store(sink.partials + (size_t)split * A::words * sink.outputs + output, sink.outputs,
                state);
    return false;
}

LANE_FUNCTION void sink_finish_total(const sink &sink, const int64_t *total, total_format format,
                                     int64_t output)
{
    FOR_ROLLED (int i = 0; i < sink.result_count; i++) {
        const sink_result &result = sink.results[i];
        if (TOTAL_OPS & OP_BIT(result.op))
            total_store(result.data, output, result.size, result.op, total, format);
    }
}

} // namespace
