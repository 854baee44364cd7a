// The candidates for one output's top k, which a team of threads gathers: a warp or a block. What
// does not beat a bar is dropped, and the bar rises in two ways. If k threads have each seen a key
// of some height, nothing below it is needed; that is cheap to find, and on most data enough. And
// when the list is full it is sorted, and its k-th candidate becomes the bar.
//
// Ranks are a total order, so the order in which candidates come changes no result.
#pragma once

#include "kernels/cuda/kernels/indexer.cuh"
#include "kernels/ops/heap.h"

namespace
{

struct candidate {
    struct rank rank;
    uint64_t bits;
};
static_assert(sizeof(candidate) == CANDIDATE_BYTES, "as the host reckons");

// The whole team calls these.
template <int TEAM> LANE_FUNCTION void team_sync()
{
    TEAM == WARP_THREADS ? __syncwarp() : __syncthreads();
}

template <int TEAM> LANE_FUNCTION uint32_t team_count(bool condition)
{
    return TEAM == WARP_THREADS ? __popc(__ballot_sync(~0U, condition))
                                : __syncthreads_count(condition);
}

// Best first, by a bitonic network. There is room up to the next power of two.
template <int TEAM>
__device__ __noinline__ void candidates_sort(candidate *candidates, uint32_t count)
{
    const uint32_t own = threadIdx.x % TEAM, padded = 2U << (31 - __clz(count - 1));
    for (uint32_t i = count + own; i < padded; i += TEAM)
        candidates[i].rank = {0, UINT64_MAX};
    for (uint32_t run = 2; run <= padded; run *= 2) {
        for (uint32_t gap = run / 2; gap > 0; gap /= 2) {
            team_sync<TEAM>();
            for (uint32_t pair = own; pair < padded / 2; pair += TEAM) {
                const uint32_t first = 2 * pair - (pair & (gap - 1));
                const candidate a = candidates[first], b = candidates[first + gap];
                if (rank_beats(b.rank, a.rank) == !(first & run)) {
                    candidates[first] = b;
                    candidates[first + gap] = a;
                }
            }
        }
    }
    team_sync<TEAM>();
}

// The same for no more candidates than threads, each of which counts those before its own.
template <int TEAM, bool KEYS_DIFFER>
LANE_FUNCTION void candidates_place(candidate *candidates, uint32_t count)
{
    const uint32_t own = threadIdx.x % TEAM;
    candidate mine;
    uint32_t place = 0;
    if (own < count) {
        mine = candidates[own];
        // Merged states may hold one rank twice.
        _Pragma("unroll 4") for (uint32_t i = 0; i < count; i++) place +=
            KEYS_DIFFER
                ? candidates[i].rank.key > mine.rank.key
                : rank_beats(candidates[i].rank, {mine.rank.key, mine.rank.index + (i < own)});
    }
    team_sync<TEAM>();
    if (own < count)
        candidates[place] = mine;
    team_sync<TEAM>();
}

// A key of 32 bits is the high word of its rank's, whose low word orders the chunk's indices. Keys
// differ in KEY_BITS bits from TOP_BIT down, or nearly so.
template <int TEAM, typename Key, int TOP_BIT, int KEY_BITS> struct shortlist {
    static constexpr int key_shift = 64 - 8 * sizeof(Key);
    const top_params &params;
    candidate *candidates;
    uint32_t *count; // which runs past the capacity when the list is full
    rank bar = {0, UINT64_MAX};
    Key own_best = 0;
    uint32_t steps = 0;
    bool stale = false; // some candidates are below the bar

    __device__ __forceinline__ explicit shortlist(const top_params &params) : params(params)
    {
        constexpr int teams = BLOCK_THREADS / TEAM;
        __shared__ uint32_t counts[teams];
        const uint32_t team = threadIdx.x / TEAM;
        candidates = TEAM == WARP_THREADS || !params.candidates
                         ? (candidate *)shared_memory + team * params.capacity
                         : (candidate *)params.candidates + (size_t)blockIdx.x * params.capacity;
        count = counts + team;
        if (threadIdx.x % TEAM == 0)
            *count = 0;
        team_sync<TEAM>();
    }

    __device__ __forceinline__ Key bar_key() const
    {
        return (Key)(bar.key >> key_shift);
    }

    // Finds one that k threads have reached, and hardly more.
    __device__ __forceinline__ Key height_find(uint32_t k) const
    {
        Key height = 0;
#if __CUDA_ARCH__ >= 800
        // Each warp finds its share of them, which ties may prevent.
        if constexpr (sizeof(Key) == 4) {
            constexpr uint32_t warps = TEAM / WARP_THREADS;
            Key own = own_best;
            _Pragma("unroll 4") for (uint32_t i = 0; i < k; i += warps)
            {
                height = __reduce_max_sync(~0U, own);
                own = own == height ? 0 : own;
            }
            if constexpr (warps > 1) {
                __shared__ Key of_warps[warps];
                of_warps[threadIdx.x / WARP_THREADS] = height;
                __syncthreads();
                height = __reduce_min_sync(~0U, of_warps[threadIdx.x % warps]);
            }
            if (height > 0)
                return height;
        }
#endif
        FOR_ROLLED (Key bit = Key(1) << TOP_BIT; bit >> (TOP_BIT + 1 - KEY_BITS); bit >>= 1) {
            const uint32_t reached = team_count<TEAM>(own_best >= (height | bit));
            height |= reached >= k ? bit : 0;
            if (reached - k <= k / 8)
                break;
        }
        return height;
    }

    __device__ __forceinline__ void bar_raise()
    {
        const uint32_t k = (uint32_t)params.top.k;
        const Key height = k <= TEAM * 3 / 4 ? height_find(k) : 0;
        if (height > bar_key()) {
            bar = {(uint64_t)height << key_shift, UINT64_MAX};
            stale = steps > 1;
        }
    }

    __device__ __forceinline__ bool raises_at(uint32_t step) const
    {
        return (step & (step - 1)) == 0;
    }

    // Begins a step, in which this thread has no key above `best`, and has that one unless it is 0.
    __device__ __forceinline__ void observe(Key best)
    {
        own_best = max(own_best, best);
        steps++;
        if (raises_at(steps))
            bar_raise();
    }

    __device__ __forceinline__ uint32_t drop_stale(uint32_t length)
    {
        if (threadIdx.x % TEAM == 0)
            *count = 0;
        for (uint32_t done = 0; done < length; done += TEAM) {
            const uint32_t i = done + threadIdx.x % TEAM;
            const candidate own = candidates[min(i, length - 1)];
            team_sync<TEAM>();
            if (i < length && !rank_beats(bar, own.rank))
                candidates[atomicAdd(count, 1)] = own;
        }
        team_sync<TEAM>();
        length = *count;
        team_sync<TEAM>();
        stale = false;
        return length;
    }

    // Makes room; or if `last`, leaves just the best k, sorted. Returns how many it leaves.
    __device__ __forceinline__ uint32_t shorten(bool last)
    {
        const uint32_t k = (uint32_t)params.top.k;
        team_sync<TEAM>();
        uint32_t length = min(*count, params.capacity);
        team_sync<TEAM>();
        if (stale)
            length = drop_stale(length);
        if (!last && length <= params.capacity / 2)
            return length;
        length <= TEAM ? candidates_place<TEAM, key_shift != 0>(candidates, length)
                       : candidates_sort<TEAM>(candidates, length);
        if (last)
            return min(length, k);
        bar = candidates[k - 1].rank;
        if (threadIdx.x % TEAM == 0)
            *count = k;
        team_sync<TEAM>();
        return k;
    }

    // Offers `get(i)` for each bit i of `pending`. The warps of a block go on by themselves, until
    // one finds the list full or all have come to a step at which they `meet`.
    template <typename Get>
    __device__ __forceinline__ void offer(uint32_t pending, bool meet, Get get)
    {
        for (;;) {
            for (; pending; pending &= pending - 1) {
                const candidate offered = get(__ffs(pending) - 1);
                if (!rank_beats(offered.rank, bar))
                    continue;
                const uint32_t place = atomicAdd(count, 1);
                if (place >= params.capacity)
                    break;
                candidates[place] = offered;
            }
            const bool waits = __any_sync(~0U, pending != 0);
            if (TEAM == WARP_THREADS ? !waits : (!waits && !meet) || !__syncthreads_or(waits))
                return;
            shorten(false);
        }
    }

    // Whether the next step raises the bar, so that this one must meet.
    __device__ __forceinline__ bool raises_next() const
    {
        return raises_at(steps + 1);
    }

    // Calls `store` with the place of each of the best k, and its entry, which may be empty.
    template <typename Store> __device__ __forceinline__ void finish(Store store)
    {
        while (TEAM == BLOCK_THREADS && __syncthreads_or(false)) // for a warp that is behind
            shorten(false);
        if (steps > 0 && !raises_at(steps))
            bar_raise();
        const uint32_t length = shorten(true);
        for (uint32_t i = threadIdx.x % TEAM; i < params.top.k; i += TEAM)
            store(i, i < length ? top_entry{candidates[i].bits, candidates[i].rank.index + 1}
                                : top_entry{});
    }
};

LANE_FUNCTION void top_result_store(const top_params &params, form form, int64_t output,
                                    uint32_t place, top_entry entry)
{
    const heap heap = {nullptr, 0, form, false, params.top.least[params.direction]};
    if (params.elements)
        top_element_store(params.elements, output * params.top.k + place, &heap, entry);
    if (params.indices)
        params.indices[output * params.top.k + place] = (int64_t)(entry.number - 1);
}

} // namespace
