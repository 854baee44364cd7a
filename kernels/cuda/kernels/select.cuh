// Quantiles of short slices. A block brings some slices' keys to shared memory, and a team of
// threads then finds each rank's key bit by bit, by counting the keys below a guess.
#pragma once

#include "kernels/cuda/kernels/count.cuh"

namespace
{

using stored_key = unsigned_of<ELEMENT_BYTES>;

// What is not taken has the highest key, where it moves no rank.
constexpr stored_key KEY_UNTAKEN = (stored_key)~stored_key(0);

struct slice_counts {
    uint32_t numbers;
    uint32_t nans;
};

LANE_FUNCTION void slices_load(slice_counts *slice_totals, const select_params &params,
                               const thread_index &self)
{
    const indexer &indexer = params.indexer;
    slice_counts own{};
    indexer_take<ITEMS_PER_THREAD, vector_width(ELEMENT_BYTES)>(indexer, self, [&](auto fragment) {
        uint32_t words[ITEMS_PER_THREAD * ELEMENT_BYTES / 4];
        uint32_t mask[ITEMS_PER_THREAD / 4];
        fragment.template fetch<ELEMENT_BYTES>(words, ROLE_INPUT);
        fragment.fetch_mask(mask);
        stored_key *keys = (stored_key *)(shared_memory + self.own_output * params.pitch) +
                           fragment.line * indexer.line.extent.divisor;
        FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++) {
            const element_key bits = words_element<ELEMENT_BYTES>(words, i);
            const bool is_number = words_take(mask, i) && !element_is_nan(bits);
            own.numbers += is_number;
            own.nans += words_take(mask, i) && !is_number;
            const element_key key = element_to_key(bits, params.quantiles.magnitudes);
            if (fragment.holds(i))
                keys[fragment.position(i)] = is_number ? key : KEY_UNTAKEN;
        }
    });
    if (self.active()) {
        atomicAdd(&slice_totals[self.own_output].numbers, own.numbers);
        atomicAdd(&slice_totals[self.own_output].nans, own.nans);
    }
}

// Gives every thread of a team the combination of their values. The whole block calls it.
template <typename Value, typename Combine>
LANE_FUNCTION Value team_combine(Value value, uint32_t team, Combine combine)
{
    __shared__ uint64_t of_warps[BLOCK_THREADS / WARP_THREADS];
    for (uint32_t distance = min(team, (uint32_t)WARP_THREADS) / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(~0U, value, distance));
    if (team <= WARP_THREADS)
        return value;
    const uint32_t warp = threadIdx.x / WARP_THREADS;
    __syncthreads();
    if (threadIdx.x % WARP_THREADS == 0)
        of_warps[warp] = value;
    __syncthreads();
    for (uint32_t other = 1; other < team / WARP_THREADS; other++)
        value = combine(value, (Value)of_warps[warp ^ other]);
    return value;
}

struct slice {
    const stored_key *keys;
    uint32_t length; // 0 for a team that has none
    uint32_t team;

    template <typename Visit> __device__ __forceinline__ void visit(Visit visit) const
    {
        _Pragma("unroll 8") for (uint32_t i = threadIdx.x & (team - 1); i < length; i += team)
            visit((element_key)keys[i]);
    }

    __device__ __forceinline__ uint32_t sum(uint32_t own) const
    {
        return team_combine(own, team, [](uint32_t a, uint32_t b) { return a + b; });
    }

    __device__ __forceinline__ element_key key_at(uint32_t rank) const
    {
        element_key found = 0;
        FOR_ROLLED (element_key bit = element_key(1) << (8 * ELEMENT_BYTES - 1); bit; bit >>= 1) {
            uint32_t below = 0;
            visit([&](element_key key) { below += key < (found | bit); });
            found |= sum(below) <= rank ? bit : 0;
        }
        return found;
    }

    // The key at `rank`, which is that of `lower` or the next.
    __device__ __forceinline__ element_key key_after(element_key lower, uint32_t rank) const
    {
        uint32_t within = 0;
        element_key next = KEY_UNTAKEN;
        visit([&](element_key key) {
            within += key <= lower;
            next = key > lower && key < next ? key : next;
        });
        next = team_combine(next, team, [](element_key a, element_key b) { return a < b ? a : b; });
        return sum(within) > rank ? lower : next;
    }
};

__global__ __launch_bounds__(BLOCK_THREADS,
                             4) void select_kernel(const __grid_constant__ select_params params)
{
    __shared__ slice_counts slice_totals[BLOCK_THREADS];
    grid_begin(false);
    const thread_index self(params.indexer);
    slice_totals[threadIdx.x] = {};
    __syncthreads();
    slices_load(slice_totals, params, self);
    __syncthreads();

    const uint32_t own = threadIdx.x / params.team;
    const slice_counts counts = slice_totals[own];
    const slice slice{(const stored_key *)(shared_memory + own * params.pitch),
                      own < self.outputs ? params.length : 0, params.team};
    const int64_t output =
        params.first_output + output_spot(params.indexer, self.first_output + own).steps;
    FOR_ROLLED (int i = 0; i < params.quantiles.count; i++) {
        cursor lower = cursor_begin(&params.quantiles, 2 * i, counts.numbers, counts.nans > 0);
        cursor upper = cursor_begin(&params.quantiles, 2 * i + 1, counts.numbers, counts.nans > 0);
        lower.prefix = slice.key_at((uint32_t)lower.rank);
        upper.prefix = slice.key_after((element_key)lower.prefix, (uint32_t)upper.rank);
        if (own < self.outputs && threadIdx.x % params.team == 0)
            quantile_store(params.results[i], output, &params.quantiles, ELEMENT_DTYPE,
                           form_of(ELEMENT_DTYPE), lower, upper);
    }
}

} // namespace
