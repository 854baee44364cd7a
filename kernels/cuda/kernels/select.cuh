// Quantiles of short slices. A block brings some slices' keys to shared memory, and a team of
// threads then finds each rank's key bit by bit. Each thread holds its keys transposed, as a plane
// for each bit, so that one instruction tests 32 of them. The shortest slices are sorted instead.
#pragma once

#include "kernels/cuda/kernels/count.cuh"

namespace
{

using stored_key = unsigned_of<ELEMENT_BYTES>;

// What is not taken has the highest key, where it moves no rank.
constexpr stored_key KEY_UNTAKEN = (stored_key)~stored_key(0);
constexpr int THREAD_WORDS = SELECT_THREAD_BYTES / 4;

// Of the elements that have that key.
struct slice_counts {
    uint32_t left_out;
    uint32_t nans;
};

LANE_FUNCTION bool words_have_nan(const uint32_t *words)
{
    bool found = false;
    FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
        found |= loader::unpack(words, i) != loader::unpack(words, i);
    return found;
}

LANE_FUNCTION void slices_load(slice_counts *slice_totals, const select_params &params,
                               const thread_index &self)
{
    const indexer &indexer = params.indexer;
    const bool magnitudes = params.quantiles.magnitudes;
    slice_counts own{};
    indexer_take<ITEMS_PER_THREAD, vector_width(ELEMENT_BYTES)>(indexer, self, [&](auto fragment) {
        uint32_t words[ITEMS_PER_THREAD * ELEMENT_BYTES / 4];
        fragment.template fetch<ELEMENT_BYTES>(words, ROLE_INPUT);
        stored_key *keys = (stored_key *)(shared_memory + self.own_output * params.pitch) +
                           fragment.line * indexer.line.extent.divisor;
        // Any order serves for a whole segment, and in this one neighbouring threads use different
        // banks.
        const uint32_t along = indexer.along.divisor, length = indexer.line.extent.divisor;
        const uint32_t first = fragment.first - self.along * (indexer.lane_gap - 1);
        const bool in_turn = fragment.whole || along == 1 || indexer.lane_gap == 1;
        if (in_turn && !indexer.data[ROLE_MASK] && !words_have_nan(words)) {
            FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
                if (first + i * along < length)
                    keys[first + i * along] =
                        element_to_key(words_element<ELEMENT_BYTES>(words, i), magnitudes);
            return;
        }
        uint32_t mask[ITEMS_PER_THREAD / 4];
        fragment.fetch_mask(mask);
        FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++) {
            if (!fragment.holds(i))
                break;
            const element_key bits = words_element<ELEMENT_BYTES>(words, i);
            const bool is_number = words_take(mask, i) && !element_is_nan(bits);
            own.left_out += !is_number;
            own.nans += words_take(mask, i) && !is_number;
            keys[in_turn ? first + i * along : fragment.position(i)] =
                is_number ? element_to_key(bits, magnitudes) : KEY_UNTAKEN;
        }
    });
    if (own.left_out > 0) {
        atomicAdd(&slice_totals[self.own_output].left_out, own.left_out);
        atomicAdd(&slice_totals[self.own_output].nans, own.nans);
    }
}

// The neighbouring threads that search one slice. The whole block makes each call.
struct team {
    uint32_t size;

    // Gives every member the combination of their values. `in_warp` does so for a whole warp. Two
    // calls in a row differ in their `turn`, so that one barrier is enough.
    template <typename Value, typename Combine, typename InWarp>
    __device__ __forceinline__ Value combine(Value value, int turn, Combine combine,
                                             InWarp in_warp) const
    {
        constexpr int warps = BLOCK_THREADS / WARP_THREADS;
        __shared__ Value of_warps[2][warps];
        uint32_t lanes = size;
        if (size >= WARP_THREADS) {
            value = in_warp(value);
            if (size == WARP_THREADS)
                return value;
            lanes = size / WARP_THREADS;
            of_warps[turn][threadIdx.x / WARP_THREADS] = value;
            __syncthreads();
            value = of_warps[turn][threadIdx.x / WARP_THREADS ^ (threadIdx.x & (lanes - 1))];
        }
        FOR_UNROLLED (uint32_t distance = 1; distance < WARP_THREADS / 2; distance *= 2) {
            const Value other = __shfl_xor_sync(~0U, value, distance);
            value = distance < lanes ? combine(value, other) : value;
        }
        return value;
    }

    __device__ __forceinline__ uint32_t sum(uint32_t own, int turn) const
    {
        return combine(
            own, turn, [](uint32_t a, uint32_t b) { return a + b; },
            [](uint32_t value) { return warp_sum(value); });
    }

    __device__ __forceinline__ element_key least(element_key own, int turn) const
    {
        auto lesser = [](element_key a, element_key b) { return a < b ? a : b; };
        return combine(own, turn, lesser, [&](element_key value) {
            FOR_UNROLLED (int distance = 1; distance < WARP_THREADS; distance *= 2)
                value = lesser(value, __shfl_xor_sync(~0U, value, distance));
            return value;
        });
    }

    // Of all the teams that must take the same steps.
    __device__ __forceinline__ bool any(bool condition) const
    {
        return size > WARP_THREADS ? __syncthreads_or(condition) : __any_sync(~0U, condition);
    }
};

// It is filled up to a unit for each of its team's loads.
struct slice {
    uint4 *units;

    // This thread's keys.
    template <int WORDS> __device__ __forceinline__ void load(uint32_t *words, team team) const
    {
        FOR_UNROLLED (int i = 0; i < WORDS / UNIT_WORDS; i++)
            unit_split(words + i * UNIT_WORDS,
                       units[(threadIdx.x & (team.size - 1)) + i * team.size]);
    }
};

// Batcher's odd-even merge sort, by the one thread that has the slice.
LANE_FUNCTION void slice_sort(const slice &slice)
{
    uint32_t words[SORTED_LENGTH * ELEMENT_BYTES / 4];
    slice.load<SORTED_LENGTH * ELEMENT_BYTES / 4>(words, {1});
    element_key keys[SORTED_LENGTH];
    FOR_UNROLLED (int i = 0; i < SORTED_LENGTH; i++)
        keys[i] = words_element<ELEMENT_BYTES>(words, i);
    FOR_UNROLLED (int level = 0; 1 << level < SORTED_LENGTH; level++) {
        FOR_UNROLLED (int stage = 0; stage <= level; stage++) {
            const int run = 1 << level, gap = run >> stage;
            FOR_UNROLLED (int i = 0; i < SORTED_LENGTH; i++) {
                if ((i / gap % 2 == 0) != (stage == 0) || i / (2 * run) != (i + gap) / (2 * run))
                    continue;
                const element_key lower = min(keys[i], keys[i + gap]);
                keys[i + gap] = max(keys[i], keys[i + gap]);
                keys[i] = lower;
            }
        }
    }
    words_pack<ELEMENT_BYTES, SORTED_LENGTH>(words, keys);
    FOR_UNROLLED (int i = 0; i < SORTED_LENGTH / UNIT_ELEMENTS; i++)
        slice.units[i] = {words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]};
}

// Bit j of word i becomes bit i of word j.
LANE_FUNCTION void bits_transpose(uint32_t *words)
{
    FOR_UNROLLED (int level = 0; level < 5; level++) {
        const int gap = 16 >> level;
        const uint32_t low = ~0U / ((1U << gap) + 1);
        FOR_UNROLLED (int i = 0; i < THREAD_WORDS; i++) {
            if (i & gap)
                continue;
            const uint32_t a = words[i], b = words[i + gap];
            words[i] = gap >= 8 ? __byte_perm(a, b, gap == 8 ? 0x6240 : 0x5410)
                                : bits_select(low, a, b << gap);
            words[i + gap] = gap >= 8 ? __byte_perm(a, b, gap == 8 ? 0x7351 : 0x7632)
                                      : bits_select(low, a >> gap, b);
        }
    }
}

// The keys from `floor` on, among which the wanted one has `rank`. That is 0, unless all its bits
// are known, and then `equals` counts the keys that have them.
struct narrowing {
    element_key floor;
    uint32_t rank;
    uint32_t equals;
};

// Narrow keys are several sets of 32, each with planes of its own. Of wide keys, a plane's odd bits
// are from the high words and its even bits from the low ones.
LANE_FUNCTION narrowing planes_search(const uint32_t *planes, team team, uint32_t rank)
{
    constexpr int key_bits = 8 * ELEMENT_BYTES, sets = key_bits < 32 ? 32 / key_bits : 1;
    uint32_t alive[sets];
    FOR_UNROLLED (int set = 0; set < sets; set++)
        alive[set] = key_bits == 64 ? 0xaaaaaaaa : ~0U;
    element_key key = 0;
    FOR_ROLLED (int word = key_bits / 64; word >= 0; word--) {
        FOR_UNROLLED (int bit = 32 / sets - 1; bit >= 0; bit--) {
            if (bit % 2 && bit < 20 && !team.any(rank > 0))
                return {key, 0, 0};
            uint32_t zeros = 0;
            FOR_UNROLLED (int set = 0; set < sets; set++)
                zeros += __popc(alive[set] & ~planes[set * key_bits + bit]);
            zeros = team.sum(zeros, bit % 2);
            const bool is_one = rank >= zeros;
            rank -= is_one ? zeros : 0;
            key |= is_one ? element_key(1) << bit << 32 * word : 0;
            FOR_UNROLLED (int set = 0; set < sets; set++)
                alive[set] &= is_one ? planes[set * key_bits + bit] : ~planes[set * key_bits + bit];
        }
        alive[0] >>= word;
    }
    uint32_t equals = 0;
    FOR_UNROLLED (int set = 0; set < sets; set++)
        equals += __popc(alive[set]);
    return {key, rank, team.sum(equals, 1)};
}

struct neighbours {
    element_key lower;
    element_key upper;
};

// The keys of a rank and of the next.
LANE_FUNCTION neighbours slice_select(const slice &slice, team team, uint32_t rank)
{
    uint32_t words[THREAD_WORDS];
    slice.load<THREAD_WORDS>(words, team);
    bits_transpose(words);
    const narrowing found = planes_search(words, team, rank);

    // The two least distances from the floor, or from just above it. Those of lower keys wrap.
    const element_key origin = found.floor + (found.rank > 0);
    element_key least = ~element_key(0), second = least;
    asm volatile("" ::: "memory"); // or the keys would stay in registers beside their planes
    slice.load<THREAD_WORDS>(words, team);
    FOR_UNROLLED (int i = 0; i < SELECT_THREAD_BYTES / ELEMENT_BYTES; i++) {
        const element_key distance = words_element<ELEMENT_BYTES>(words, i) - origin;
        second = min(second, max(least, distance));
        least = min(least, distance);
    }
    const element_key nearest = team.least(least, 0);
    const bool repeats = team.sum(least == nearest, 0) > 1;
    const element_key next = team.least(least == nearest ? second : least, 1);
    if (found.rank == 0)
        return {origin + nearest, origin + (repeats ? nearest : next)};
    return {found.floor, found.rank + 1 < found.equals ? found.floor : origin + nearest};
}

__global__ __launch_bounds__(BLOCK_THREADS,
                             4) void select_kernel(const __grid_constant__ select_params params)
{
    __shared__ slice_counts slice_totals[BLOCK_THREADS];
    grid_begin(false);
    const thread_index self(params.indexer);
    const team team{1U << params.team_bits};
    const uint32_t own = threadIdx.x >> params.team_bits, member = threadIdx.x & (team.size - 1);
    const slice slice{(uint4 *)(shared_memory + own * params.pitch)};
    const bool sorts = params.length <= SORTED_LENGTH;
    slice_totals[threadIdx.x] = {};
    FOR_ROLLED (uint32_t unit = params.length / UNIT_ELEMENTS + member;
                unit < params.pitch / UNIT_BYTES; unit += team.size)
        slice.units[unit] = {~0U, ~0U, ~0U, ~0U};
    __syncthreads();
    slices_load(slice_totals, params, self);
    __syncthreads();
    if (sorts)
        slice_sort(slice);

    // A team that has no slice of its own goes along with the others.
    const bool has_slice = own < self.outputs;
    const slice_counts counts = slice_totals[own];
    const uint32_t numbers = has_slice ? params.length - counts.left_out : 0;
    FOR_ROLLED (int i = 0; i < params.quantiles.count; i++) {
        cursor lower = cursor_begin(&params.quantiles, 2 * i, numbers, counts.nans > 0),
               upper = lower;
        const uint32_t rank = lower.rank > 0 ? (uint32_t)lower.rank : 0;
        const stored_key *sorted = (const stored_key *)slice.units;
        const neighbours keys =
            sorts ? neighbours{sorted[rank], sorted[min(rank + 1, SORTED_LENGTH - 1U)]}
                  : slice_select(slice, team, rank);
        lower.prefix = keys.lower;
        upper.prefix = lower.weight > 0 ? keys.upper : keys.lower;
        if (has_slice && member == 0)
            quantile_store(params.results[i],
                           params.first_output +
                               output_spot(params.indexer, self.first_output + own).steps,
                           &params.quantiles, ELEMENT_DTYPE, form_of(ELEMENT_DTYPE), lower, upper);
    }
}

} // namespace
