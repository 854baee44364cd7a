// The threads' side of an indexer that has labels: it gathers the pieces of runs (runs.h), in
// fragments that serve where those of indexer.cuh do. A fragment's indices are places in the sorted
// list.
#pragma once

#include "kernels/cuda/kernels/indexer.cuh"
#include "kernels/cuda/kernels/runs.cuh"

namespace
{

constexpr int GATHER_AHEAD = 16; // rows

template <int COUNT> struct gathered_fragment {
    static constexpr int count = COUNT;
    const indexer &route;
    const char *addresses[ELEMENT_ROLES]; // of the output, from which the listed offsets count
    uint32_t first;                       // in the sorted list, and likewise
    uint32_t end;

    __device__ __forceinline__ uint32_t position(int i) const
    {
        return first + i * route.along.divisor;
    }

    __device__ __forceinline__ bool is_whole() const
    {
        return position(COUNT - 1) < end;
    }

    // Beyond the piece's end it is the last one's.
    __device__ __forceinline__ const char *address(role operand, int i) const
    {
        return addresses[operand] + __ldg(route.runs.offsets[operand] + min(position(i), end - 1));
    }

    template <int SIZE> __device__ __forceinline__ void fetch(uint32_t *words, role operand) const
    {
        unsigned_of<(SIZE < 4 ? 4 : SIZE)> elements[COUNT];
        // Down columns the offsets are neighbours, whose own addresses cost nothing.
        const int64_t *offsets = route.runs.offsets[operand] + first;
        if (operand == ROLE_INPUT && route.along.divisor == 1 && is_whole()) {
            FOR_UNROLLED (int i = 0; i < COUNT; i++)
                elements[i] =
                    __ldg((const unsigned_of<SIZE> *)(addresses[operand] + __ldg(offsets + i)));
        } else {
            FOR_UNROLLED (int i = 0; i < COUNT; i++)
                elements[i] = __ldg((const unsigned_of<SIZE> *)address(operand, i));
        }
        words_pack<SIZE, COUNT>(words, elements);
    }

    __device__ __forceinline__ void fetch_mask(uint32_t *words) const
    {
        FOR_UNROLLED (int i = 0; i < COUNT / 4; i++)
            words[i] = 0x01010101;
        if (route.data[ROLE_MASK])
            fetch<1>(words, ROLE_MASK);
        if (is_whole())
            return;
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            words[i / 4] &= position(i) < end ? ~0U : ~(0xffU << i % 4 * 8);
    }

    __device__ __forceinline__ batch to_batch(const valuex *values, const sink &sink) const
    {
        return batch_of(values, COUNT, sink, first, route.along.divisor);
    }
};

// Calls `take` with each of the thread's fragments.
template <int COUNT, typename Take>
LANE_FUNCTION void gather_take(const indexer &indexer, const thread_index &self, Take take)
{
    if (!self.active())
        return;
    const run_piece piece = run_piece_find(indexer.runs, self.first_output + self.own_output);
    const spot start = output_spot(indexer, piece.output);
    const uint32_t span = COUNT * indexer.along.divisor;
    gathered_fragment<COUNT> next{
        indexer, {}, piece.begin + self.across * span + self.along, piece.begin + piece.length};
    FOR_UNROLLED (int i = 0; i < ELEMENT_ROLES; i++)
        next.addresses[i] = indexer.data[i] + start.offsets[i];
    FOR_ROLLED (; next.first < next.end; next.first += indexer.across.divisor * span) {
        // Each load waits for its offset, so each of a warp's threads asks for one later row.
        if (indexer.near.divisor >= WARP_THREADS)
            l2_prefetch(next.address(ROLE_INPUT,
                                     GATHER_AHEAD * indexer.across.divisor + threadIdx.x % COUNT));
        take(next);
    }
}

template <typename A>
LANE_FUNCTION void gather_deliver(const lane<A> &lane, const operands_params &params,
                                  const thread_index &self)
{
    const typename A::state state = lanes_merge(lane, params, self);
    const run_cut &runs = params.indexer.runs;
    const uint32_t number = self.first_output + threadIdx.x;
    if (threadIdx.x >= self.outputs)
        return;
    const uint32_t output = run_piece_find(runs, number).output;
    const run_pieces pieces = run_pieces_find(runs, output);
    if (!runs.finishes_uncut || pieces.count > 1)
        sink_deliver<A>(params.sink, state, number, 0);
    else if (pieces.first == number)
        sink_finish<A>(params.sink, state,
                       params.sink.first_output + output_spot(params.indexer, output).steps);
}

// The place in the result of an output, or with labels of the one that has that piece.
LANE_FUNCTION int64_t output_place(const indexer &indexer, int64_t first_output, uint32_t number)
{
    if (indexer.runs.starts)
        number = run_piece_find(indexer.runs, number).output;
    return first_output + output_spot(indexer, number).steps;
}

// Of any dtype, zero-extended.
template <typename Fragment>
LANE_FUNCTION void bits_fetch(uint64_t *bits, const Fragment &fragment, role operand, dtype dtype)
{
    size_dispatch(form_of(dtype).bits / 8, [&](auto sized) {
        constexpr int size = sizeof sized;
        uint32_t words[Fragment::count * size / 4];
        fragment.template fetch<size>(words, operand);
        FOR_UNROLLED (int i = 0; i < Fragment::count; i++)
            bits[i] = words_element<size>(words, i);
    });
}

} // namespace
