// Counts elements of one dtype into tables.
#pragma once

#include "kernels/cuda/kernels/counters.cuh"

namespace
{

using element_key = unsigned_of<(ELEMENT_BYTES < 4 ? 4 : ELEMENT_BYTES)>;

LANE_FUNCTION bool element_is_nan(element_key bits)
{
    return bits_are_nan(form_of(ELEMENT_DTYPE), bits);
}

LANE_FUNCTION element_key element_to_key(element_key bits, bool magnitudes)
{
    return key_of(form_of(ELEMENT_DTYPE), bits, magnitudes);
}

template <count_kind KIND>
LANE_FUNCTION int32_t element_find_bin(const binning &binning, const uint32_t *words, int i)
{
    auto value = loader::unpack(words, i);
    double real;
    if constexpr (VALUE_IS_FLOAT)
        real = binning.magnitudes ? fabs(value) : value;
    else if constexpr (ELEMENT_BYTES == 8)
        real = binning_distance(&binning, element_to_key(value, binning.magnitudes));
    else
        real = binning.magnitudes ? fabs((double)value) : (double)value;
    return KIND == COUNT_LISTED ? binning_search(&binning, real)
                                : binning_find(&binning, ELEMENT_DTYPE, real);
}

// Bytes are counted by their bit patterns, whose bins are found once for the whole block.
template <count_kind KIND, bool SHARED>
constexpr bool COUNTS_PATTERNS = KIND == COUNT_EDGES &&SHARED &&ELEMENT_BYTES == 1;

// A bit for each cursor that is the first with its prefix.
LANE_FUNCTION uint64_t cursors_find_leaders(const cursor *cursors, int count)
{
    uint64_t leaders = 0;
    FOR_ROLLED (int i = 0; i < count; i++) {
        int first = 0;
        while (cursors[first].prefix != cursors[i].prefix)
            first++;
        leaders |= (uint64_t)(cursors[i].rank >= 0) << first;
    }
    return leaders;
}

constexpr int ITEMS_PER_THREAD = items_per_thread(ELEMENT_BYTES);

// Each key without the digits below the binning's, or `for_nan`.
LANE_FUNCTION void words_find_digits(element_key *digits, const binning &binning,
                                     const uint32_t *words, element_key for_nan)
{
    if constexpr (VALUE_IS_FLOAT && ELEMENT_BYTES == 2) {
        // These have too few instructions to spare, so key_of works on both halves of a word at
        // once.
        constexpr uint32_t signs = 0x80008000;
        const uint32_t to_sign = (0x7fff - form_largest(form_of(ELEMENT_DTYPE))) * 0x10001;
        const uint32_t low_bytes = binning.shift ? 0x4441 : 0x4410;
        const uint32_t high_bytes = binning.shift ? 0x4443 : 0x4432;
        uint32_t nans = 0;
        FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD / 2; i++) {
            uint32_t flips;
            asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(flips) : "r"(words[i]));
            uint32_t keys = words[i] ^ ((flips & (binning.magnitudes ? signs : ~0U)) |
                                        (binning.magnitudes ? 0 : signs));
            digits[2 * i] = __byte_perm(keys, 0, low_bytes);
            digits[2 * i + 1] = __byte_perm(keys, 0, high_bytes);
            nans |= (words[i] & ~signs) + to_sign;
        }
        if (__builtin_expect(!(nans & signs), true))
            return;
    }
    FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++) {
        element_key bits = words_element<ELEMENT_BYTES>(words, i);
        digits[i] = PICK(element_is_nan(bits), for_nan,
                         element_to_key(bits, binning.magnitudes) >> binning.shift);
    }
}

LANE_FUNCTION void later_digits_find_slots(uint32_t *slots, const count_params &params,
                                           const uint32_t *words, const cursor *cursors,
                                           uint64_t leaders)
{
    // A NaN goes above every key, where it moves no rank.
    const binning &binning = params.binning;
    element_key digits[ITEMS_PER_THREAD];
    words_find_digits(digits, binning, words, ~element_key(0));
    FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
        slots[i] = params.spare;
    FOR_ROLLED (; leaders; leaders &= leaders - 1) {
        const int part = __ffsll((long long)leaders) - 1;
        const element_key lowest = (element_key)cursors[part].prefix << binning.width;
        FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
            slots[i] = PICK(digits[i] - lowest < (element_key)binning.bins,
                            (uint32_t)(digits[i] - lowest) + part * binning.bins, slots[i]);
    }
}

template <count_kind KIND, bool SHARED>
LANE_FUNCTION uint32_t element_find_slot(const count_params &params, const uint32_t *words, int i)
{
    const binning &binning = params.binning;
    const element_key bits = words_element<ELEMENT_BYTES>(words, i);
    if constexpr (COUNTS_PATTERNS<KIND, SHARED>) {
        return bits;
    } else if constexpr (KIND == COUNT_EDGES || KIND == COUNT_LISTED) {
        return min((uint32_t)element_find_bin<KIND>(binning, words, i), params.spare);
    } else {
        uint32_t slot = key_of(form_rounded(ELEMENT_DTYPE), bits_round(ELEMENT_DTYPE, bits),
                               binning.magnitudes);
        return PICK(element_is_nan(bits), (uint32_t)binning.bins, slot);
    }
}

template <count_kind KIND, bool SHARED, typename Counter>
LANE_FUNCTION void count_elements(Counter &counter, const count_params &params,
                                  const thread_index &self, int64_t output)
{
    const binning &binning = params.binning;
    const cursor *cursors = params.cursors + output * binning.parts;
    uint64_t leaders = 0;
    if (KIND == COUNT_LATER_DIGIT && self.active())
        leaders = cursors_find_leaders(cursors, binning.parts);

    indexer_take<ITEMS_PER_THREAD, vector_width(ELEMENT_BYTES)>(
        params.indexer, self, [&](auto fragment) {
            uint32_t words[ITEMS_PER_THREAD * ELEMENT_BYTES / 4];
            uint32_t slots[ITEMS_PER_THREAD];
            fragment.template fetch<ELEMENT_BYTES>(words, ROLE_INPUT);
            if constexpr (KIND == COUNT_LATER_DIGIT) {
                later_digits_find_slots(slots, params, words, cursors, leaders);
            } else if constexpr (KIND == COUNT_FIRST_DIGIT) {
                element_key digits[ITEMS_PER_THREAD];
                words_find_digits(digits, binning, words, binning.bins);
                FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
                    slots[i] = (uint32_t)digits[i];
            } else {
                FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
                    slots[i] = element_find_slot<KIND, SHARED>(params, words, i);
            }
            if (!fragment.takes_all()) {
                uint32_t mask[ITEMS_PER_THREAD / 4];
                fragment.fetch_mask(mask);
                FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
                    slots[i] = PICK(words_take(mask, i), slots[i], params.spare);
            }
            FOR_UNROLLED (int i = 0; i < ITEMS_PER_THREAD; i++)
                counter.add(slots[i]);
        });
}

template <count_kind KIND, bool SHARED>
__global__ __launch_bounds__(BLOCK_THREADS,
                             4) void count_kernel(const __grid_constant__ count_params params)
{
    grid_begin(false);
    const thread_index self(params.indexer);
    counters_use<SHARED>(
        params, self,
        [&](uint32_t own) {
            return params.first_output + output_spot(params.indexer, self.first_output + own).steps;
        },
        [&](auto &counter, int64_t output) {
            count_elements<KIND, SHARED>(counter, params, self, output);
        },
        [&](const uint32_t slot) -> int32_t {
            if constexpr (COUNTS_PATTERNS<KIND, SHARED>)
                return element_find_bin<KIND>(params.binning, &slot, 0);
            else
                return slot;
        });
}

// NULL for a kernel that this dtype never needs.
template <count_kind KIND, bool SHARED> constexpr const void *count_kernel_if_needed()
{
    if constexpr (KIND == COUNT_ROUNDED ? ELEMENT_BYTES < 4 || SHARED
                                        : KIND == COUNT_LATER_DIGIT && ELEMENT_BYTES == 1)
        return nullptr;
    else
        return (const void *)count_kernel<KIND, SHARED>;
}

} // namespace
