// A counter's sink is either the block's own copy of its outputs' rows, in shared memory, or the
// table itself. A branch costs more than an addition in shared memory, so what is not counted goes
// to a spare slot at the end of the row.
#pragma once

#include "kernels/cuda/kernels/indexer.cuh"

namespace
{

struct shared_counter {
    uint32_t address;
    uint32_t stride;

    __device__ __forceinline__ void add(uint32_t slot)
    {
        atomicAdd((uint32_t *)__cvta_shared_to_generic(address + slot * stride), 1);
    }
};

// It gathers repeats, or constant data would queue on one address.
struct table_counter {
    int64_t *row;
    uint32_t spare;
    uint32_t last;
    uint32_t repeats;

    __device__ __forceinline__ void flush()
    {
        if (last != spare)
            atomicAdd((unsigned long long *)row + last, repeats);
    }

    __device__ __forceinline__ void add(uint32_t slot)
    {
        if (slot != last) {
            flush();
            last = slot;
            repeats = 0;
        }
        repeats++;
    }
};

template <typename Place, typename Word>
LANE_FUNCTION void counters_flush(const count_params &params, const thread_index &self, Place place,
                                  Word word)
{
    const uint32_t *counters = (const uint32_t *)shared_memory;
    const uint32_t slots = params.spare + 1;
    FOR_ROLLED (uint32_t i = threadIdx.x; i < self.outputs * slots; i += BLOCK_THREADS) {
        uint32_t total = 0;
        for (uint32_t copy = 0; copy < params.copies; copy++)
            total += counters[i * params.copies + ((copy + i) & (params.copies - 1))];
        if (total == 0 || i % slots == params.spare)
            continue;
        const int32_t slot = word(i % slots);
        const int64_t row = place(i / slots) * params.binning.row_words;
        if (slot >= 0)
            atomicAdd((unsigned long long *)params.table + row + slot, total);
    }
}

// Calls `count` with this thread's counter and its output's place, which `place` gives for each of
// the block's outputs. `word` gives the word in the table's row of a slot in shared memory, or -1.
template <bool SHARED, typename Place, typename Count, typename Word>
LANE_FUNCTION void counters_use(const count_params &params, const thread_index &self, Place place,
                                Count count, Word word)
{
    const int64_t output = place(min(self.own_output, self.outputs - 1));
    if constexpr (SHARED) {
        uint32_t *counters = (uint32_t *)shared_memory;
        const uint32_t output_words = (params.spare + 1) * params.copies;
        for (uint32_t i = threadIdx.x; i < self.outputs * output_words; i += BLOCK_THREADS)
            counters[i] = 0;
        __syncthreads();
        uint32_t *own = counters + self.own_output * output_words + self.along % params.copies;
        shared_counter counter{(uint32_t)__cvta_generic_to_shared(own), params.copies * 4};
        count(counter, output);
        __syncthreads();
        counters_flush(params, self, place, word);
    } else {
        table_counter counter{params.table + output * params.binning.row_words, params.spare,
                              params.spare, 0};
        count(counter, output);
        counter.flush();
    }
}

} // namespace
