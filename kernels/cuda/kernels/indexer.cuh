// The threads' side of an indexer: who takes what, and fetching fragments into packed words.
#pragma once

#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/kernels/block.cuh"

#include <type_traits>

namespace
{

template <int BYTES>
using unsigned_of = std::conditional_t<
    BYTES == 1, uint8_t,
    std::conditional_t<BYTES == 2, uint16_t, std::conditional_t<BYTES == 4, uint32_t, uint64_t>>>;

struct spot {
    int64_t offsets[ROLE_COUNT];
    int64_t steps;
};

// Moves on by the coordinates that `number` has along axes [first, end).
LANE_FUNCTION spot spot_move(spot spot, const indexer &indexer, int first, int end, uint32_t number)
{
    FOR_ROLLED (int i = first; i < end; i++) {
        const indexer_axis &axis = indexer.axes[i];
        uint32_t coordinate = divide(number, axis.extent);
        FOR_UNROLLED (int operand = 0; operand < ROLE_COUNT; operand++)
            spot.offsets[operand] += coordinate * axis.strides[operand];
        spot.steps += coordinate * axis.step;
    }
    return spot;
}

LANE_FUNCTION spot output_spot(const indexer &indexer, uint32_t output)
{
    return spot_move({}, indexer, 0, indexer.kept_rank, output);
}

struct thread_index {
    uint32_t split;
    uint32_t first_output; // the block's
    uint32_t outputs;      // the same
    uint32_t own_output;   // among them
    uint32_t along;
    uint32_t across;

    __device__ __forceinline__ explicit thread_index(const indexer &indexer)
        : thread_index(indexer, blockIdx.x, threadIdx.x)
    {
    }

    __device__ __forceinline__ thread_index(const indexer &indexer, uint32_t block, uint32_t number)
        : split(block)
    {
        first_output = divide(split, indexer.groups) * indexer.block_outputs;
        outputs = min(indexer.block_outputs, indexer.outputs - first_output);
        uint32_t near = divide(number, indexer.near);
        along = divide(number, indexer.along);
        across = divide(number, indexer.across);
        own_output = number * indexer.near.divisor + near;
    }

    __device__ __forceinline__ bool active() const
    {
        return own_output < outputs;
    }
};

template <int BYTES> LANE_FUNCTION void words_load(uint32_t *words, const char *address)
{
    if constexpr (BYTES == 4) {
        words[0] = __ldg((const uint32_t *)address);
    } else if constexpr (BYTES == 8) {
        uint2 pair = __ldg((const uint2 *)address);
        words[0] = pair.x, words[1] = pair.y;
    } else {
        FOR_UNROLLED (int i = 0; i < BYTES / UNIT_BYTES; i++)
            unit_split(words + i * UNIT_WORDS, __ldg((const uint4 *)address + i));
    }
}

// Element i of packed words, zero-extended.
template <int SIZE> LANE_FUNCTION auto words_element(const uint32_t *words, int i)
{
    return (unsigned_of<(SIZE < 4 ? 4 : SIZE)>)plain_loader<unsigned_of<SIZE>>::unpack(words, i);
}

template <int SIZE, int COUNT, typename Element>
LANE_FUNCTION void words_pack(uint32_t *words, const Element *elements)
{
    if constexpr (SIZE >= 4) {
        memcpy(words, elements, COUNT * SIZE);
    } else {
        constexpr int per_word = 4 / SIZE;
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            words[i / per_word] =
                (i % per_word ? words[i / per_word] : 0) + (elements[i] << i % per_word * 8 * SIZE);
    }
}

LANE_FUNCTION bool words_take(const uint32_t *mask_words, int i)
{
    return mask_words[i / 4] & 0xffU << i % 4 * 8;
}

// Among each 4 / SIZE of a warp's `members`, element i of thread t's word becomes element t of
// thread i's.
template <int SIZE, int COUNT> LANE_FUNCTION void words_transpose(uint32_t *words, uint32_t members)
{
    FOR_UNROLLED (int i = 0; i < COUNT * SIZE / 4; i++) {
        if constexpr (SIZE <= 2)
            words[i] = __byte_perm(words[i], __shfl_xor_sync(members, words[i], 2 / SIZE),
                                   threadIdx.x & 2 / SIZE ? 0x3276 : 0x5410);
        if constexpr (SIZE == 1)
            words[i] = __byte_perm(words[i], __shfl_xor_sync(members, words[i], 1),
                                   threadIdx.x & 1 ? 0x3715 : 0x6240);
    }
}

// One thread's share of one step.
template <int COUNT, int VECTOR_WIDTH> struct fragment {
    static constexpr int count = COUNT;
    const indexer &route;
    const char *addresses[ROLE_COUNT]; // of its first elements
    int32_t line_index;
    uint32_t line;
    uint32_t first; // its first position on the line
    bool whole;     // the segment lies within the line

    __device__ __forceinline__ uint32_t position(int i) const
    {
        return first + i / VECTOR_WIDTH * VECTOR_WIDTH * route.along.divisor +
               i % VECTOR_WIDTH * route.inner_gap;
    }

    __device__ __forceinline__ bool holds(int i) const
    {
        return position(i) < route.line.extent.divisor;
    }

    // Elements beyond the line's end come as 0.
    template <int SIZE> __device__ __forceinline__ void fetch(uint32_t *words, role operand) const
    {
        const int64_t stride = route.line.strides[operand];
        const char *address = addresses[operand];
        if (whole && route.packed[operand]) {
            const uint32_t gap = route.along.divisor * (VECTOR_WIDTH * SIZE);
            FOR_UNROLLED (int i = 0; i < COUNT / VECTOR_WIDTH; i++)
                words_load<VECTOR_WIDTH * SIZE>(words + i * VECTOR_WIDTH * SIZE / 4,
                                                address + i * gap);
            return;
        }
        const int64_t inner = route.inner_gap * stride;
        const int64_t outer =
            VECTOR_WIDTH * route.along.divisor * stride - (VECTOR_WIDTH - 1) * inner;
        unsigned_of<(SIZE < 4 ? 4 : SIZE)> elements[COUNT];
        auto load = [&](bool checks) {
            FOR_UNROLLED (int i = 0; i < COUNT; i++) {
                elements[i] = !checks || holds(i) ? __ldg((const unsigned_of<SIZE> *)address) : 0;
                address += i % VECTOR_WIDTH == VECTOR_WIDTH - 1 ? outer : inner;
            }
        };
        whole ? load(false) : load(true);
        words_pack<SIZE, COUNT>(words, elements);
    }

    // For a whole fragment of an indexer that is coalesced. The threads whose elements share a word
    // take turns to load it, and words_transpose then gives each its own.
    template <int SIZE>
    __device__ __forceinline__ void fetch_coalesced(uint32_t *words, role operand) const
    {
        constexpr int per_word = 4 / SIZE;
        const int64_t gap = route.along.divisor * route.line.strides[operand];
        const char *address = addresses[operand] + threadIdx.x % per_word * (gap - SIZE);
        FOR_UNROLLED (int i = 0; i < COUNT / per_word; i++, address += per_word * gap)
            words[i] = __ldg((const uint32_t *)address);
    }

    // Brings an operand of a later step nearer, for a kernel whose block waits between its steps.
    // The block has one output.
    __device__ __forceinline__ void prefetch(role operand, uint32_t steps) const
    {
        const uint32_t ahead = steps * COUNT * BLOCK_THREADS + threadIdx.x * (COUNT - VECTOR_WIDTH);
        if (route.packed[operand] && first + ahead < route.line.extent.divisor)
            l2_prefetch(addresses[operand] + ahead * (uint32_t)route.line.strides[operand]);
    }

    __device__ __forceinline__ bool takes_all() const
    {
        return whole && !route.data[ROLE_MASK];
    }

    // A byte for each element, which is 0 unless it is taken.
    __device__ __forceinline__ void fetch_mask(uint32_t *words) const
    {
        if (route.data[ROLE_MASK]) {
            fetch<1>(words, ROLE_MASK);
            return;
        }
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            words[i / 4] = (i % 4 ? words[i / 4] : 0) | holds(i) << i % 4 * 8;
    }

    // Its values, with their indices.
    __device__ __forceinline__ batch to_batch(const valuex *values, const sink &sink) const
    {
        const uint32_t step = (uint32_t)route.line.step;
        batch batch =
            batch_of(values, COUNT, sink, line_index + first * step, route.inner_gap * step);
        batch.group = VECTOR_WIDTH;
        batch.group_step = VECTOR_WIDTH * route.along.divisor * step;
        return batch;
    }
};

// Calls `take` with each of the thread's fragments.
template <int COUNT, int VECTOR_WIDTH, typename Take>
LANE_FUNCTION void indexer_take(const indexer &indexer, const thread_index &self, Take take)
{
    if (!self.active())
        return;
    spot start = output_spot(indexer, self.first_output + self.own_output);
    start.steps = 0;
    const uint32_t span = COUNT * indexer.along.divisor;
    const uint32_t across = indexer.across.divisor;
    const uint32_t begin = self.split * indexer.split_steps;
    const uint32_t end = begin + min(indexer.split_steps, indexer.steps - begin);
    const uint32_t advance = across * span;
    FOR_ROLLED (uint32_t step = begin + self.across; step < end;) {
        uint32_t line = step;
        const uint32_t before = divide(line, indexer.segments) * span;
        const spot spot = spot_move(start, indexer, indexer.kept_rank, indexer.rank, line);
        fragment<COUNT, VECTOR_WIDTH> next{
            indexer, {}, (int32_t)spot.steps, line, before + self.along * indexer.lane_gap};
        FOR_UNROLLED (int i = 0; i < ROLE_COUNT; i++)
            next.addresses[i] =
                indexer.data[i] + spot.offsets[i] + next.first * indexer.line.strides[i];

        // The positions of this line that the block still has.
        int32_t left = (int32_t)min((uint64_t)(indexer.line.extent.divisor - before),
                                    (uint64_t)(end - step) * span);
        FOR_ROLLED (; left > 0; left -= advance, step += across) {
            next.whole = left >= (int32_t)span;
            take(next);
            next.first += advance;
            FOR_UNROLLED (int i = 0; i < ROLE_COUNT; i++)
                next.addresses[i] += advance * indexer.line.strides[i];
        }
    }
}

// The same where each output is one segment of one line.
template <int COUNT, int VECTOR_WIDTH, typename Take>
LANE_FUNCTION void indexer_take_one(const indexer &indexer, const thread_index &self,
                                    const spot &start, Take take)
{
    fragment<COUNT, VECTOR_WIDTH> only{indexer,
                                       {},
                                       0,
                                       0,
                                       self.along * indexer.lane_gap,
                                       indexer.line.extent.divisor ==
                                           COUNT * indexer.along.divisor};
    FOR_UNROLLED (int i = 0; i < ROLE_COUNT; i++)
        only.addresses[i] =
            indexer.data[i] + start.offsets[i] + only.first * indexer.line.strides[i];
    take(only);
}

// Calls `use` with an integer of so many bytes.
template <typename Use> LANE_FUNCTION void size_dispatch(int size, Use use)
{
    if (size == 4)
        use(uint32_t());
    else if (size == 8)
        use(uint64_t());
    else if (size == 2)
        use(uint16_t());
    else
        use(uint8_t());
}

// Merges the lanes of each of the block's outputs, and leaves output t's state with thread t.
template <typename A>
LANE_FUNCTION typename A::state lanes_merge(const lane<A> &lane, const operands_params &params,
                                            const thread_index &self)
{
    const indexer &indexer = params.indexer;
    typename A::state state = lane.seal(params.sink);
    const uint32_t lanes = indexer.along.divisor * indexer.across.divisor;
    const uint32_t own_lane = self.across * indexer.along.divisor + self.along;
    if (lanes > 1)
        block_merge<A>(state, shared_memory,
                       self.active() ? own_lane * self.outputs + self.own_output : BLOCK_THREADS,
                       lanes, self.outputs);
    return state;
}

template <typename A>
LANE_FUNCTION void indexer_deliver(const lane<A> &lane, const operands_params &params,
                                   const thread_index &self)
{
    const typename A::state state = lanes_merge(lane, params, self);
    const uint32_t output = self.first_output + threadIdx.x;
    if (threadIdx.x < self.outputs)
        sink_deliver<A>(params.sink, state,
                        params.sink.partials
                            ? output
                            : params.sink.first_output + output_spot(params.indexer, output).steps,
                        self.split);
}

} // namespace
