// Top-k of elements. Most fragments cost just their greatest key, which is then below the bar.
#pragma once

#include "kernels/cuda/kernels/count.cuh"
#include "kernels/cuda/kernels/shortlist.cuh"

namespace
{

constexpr int TOP_KEY_BITS = RESULT_IS_F32 ? 32 : 8 * ELEMENT_BYTES;
// Of a float's key, those that a bar needs: its sign, its exponent and 12 more, if it has them.
constexpr int LEADING_KEY_BITS = !VALUE_IS_FLOAT                                     ? TOP_KEY_BITS
                                 : ELEMENT_BYTES == 8                                ? 24
                                 : ELEMENT_BYTES == 1 || ELEMENT_DTYPE == DTYPE_BF16 ? 16
                                                                                     : 21;

// Keys that order as top_key's do. Those of floats up to f32 are made from their values as f32.
struct scoring {
    bool magnitudes;
    bool least;

#if RESULT_IS_F32
    // So that the greatest wins.
    __device__ __forceinline__ uint32_t turn_word(uint32_t word) const
    {
        constexpr uint32_t signs = ELEMENT_BYTES == 4   ? 0x80000000
                                   : ELEMENT_BYTES == 2 ? 0x80008000
                                                        : 0x80808080;
        return (word & (magnitudes ? ~signs : ~0U)) ^ (least ? signs : 0);
    }

    __device__ __forceinline__ float turn(const uint32_t *words, int i) const
    {
        const uint32_t word = turn_word(words[i * ELEMENT_BYTES / 4]);
        return loader::unpack(&word, i % (4 / ELEMENT_BYTES));
    }

#if __CUDA_ARCH__ >= 800
    static __device__ __forceinline__ uint32_t pairs_max(uint32_t a, uint32_t b)
    {
        if (ELEMENT_DTYPE == DTYPE_BF16)
            asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
        else
            asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
        return a;
    }

    template <int COUNT>
    __device__ __forceinline__ uint32_t best_of_pairs(const uint32_t *words) const
    {
        uint32_t pairs[2 * COUNT];
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            pairs[i] = turn_word(words[i]);
        TREE(pairs, COUNT, pairs_max);
        return key_of_turned(f32_max(loader::unpack(pairs, 0), loader::unpack(pairs, 1)));
    }
#endif

    template <int COUNT>
    __device__ __forceinline__ uint32_t best_of_singles(const uint32_t *words) const
    {
        float values[2 * COUNT];
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            values[i] = turn(words, i);
        TREE(values, COUNT, f32_max);
        return key_of_turned(values[0]);
    }

    // The addition leaves one zero, and one NaN, which is positive.
    static __device__ __forceinline__ uint32_t key_of_turned(float value)
    {
        const int32_t bits = f32_bits(__fadd_rn(value, 0.0F));
        return bits ^ ((bits >> 31) | INT32_MIN);
    }

    __device__ __forceinline__ uint32_t key(const uint32_t *words, int i) const
    {
        return key_of_turned(turn(words, i));
    }

    template <int COUNT> __device__ __forceinline__ uint32_t best(const uint32_t *words) const
    {
#if __CUDA_ARCH__ >= 800
        if constexpr (ELEMENT_BYTES == 2)
            return best_of_pairs<COUNT / 2>(words);
        else
#endif
            return best_of_singles<COUNT>(words);
    }

    // A bit for each element whose key may reach the bar. All may if that is no number's.
    template <int COUNT>
    __device__ __forceinline__ uint32_t reaching(const uint32_t *words, uint32_t bar) const
    {
        const float height = f32_from_bits(bar ^ ((~(int32_t)bar >> 31) | INT32_MIN));
        uint32_t bits = 0;
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            bits |= (uint32_t) !(turn(words, i) < height) << i;
        return bits;
    }
#else
    __device__ __forceinline__ element_key key(const uint32_t *words, int i) const
    {
        return (element_key)top_key(form_of(ELEMENT_DTYPE), words_element<ELEMENT_BYTES>(words, i),
                                    magnitudes, least);
    }

    template <int COUNT> __device__ __forceinline__ element_key best(const uint32_t *words) const
    {
        element_key best = 0;
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            best = max(best, key(words, i));
        return best;
    }

    template <int COUNT>
    __device__ __forceinline__ uint32_t reaching(const uint32_t *words, element_key bar) const
    {
        uint32_t bits = 0;
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            bits |= (uint32_t)(key(words, i) >= bar) << i;
        return bits;
    }
#endif
};

// A bit for each element that the line and the mask have.
template <typename Fragment> LANE_FUNCTION uint32_t fragment_find_taken(const Fragment &fragment)
{
    uint32_t mask[Fragment::count / 4], taken = 0;
    fragment.fetch_mask(mask);
    FOR_UNROLLED (int i = 0; i < Fragment::count / 4; i++)
        taken |= word_truths(mask[i]) * 0x10204080 >> 28 << 4 * i;
    return taken;
}

LANE_FUNCTION uint4 shared_unit_load(const uint4 *address)
{
    uint4 unit;
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(unit.x), "=r"(unit.y), "=r"(unit.z), "=r"(unit.w)
                 : "r"((uint32_t)__cvta_generic_to_shared(address))
                 : "memory");
    return unit;
}

// A thread's fragment in shared memory, for the rare paths, whose loops are rolled.
template <int COUNT> struct stashed_fragment {
    static constexpr int unit_count = (COUNT + UNIT_ELEMENTS - 1) / UNIT_ELEMENTS;
    uint4 *units; // BLOCK_THREADS apart

    __device__ __forceinline__ void fill(const uint32_t *words) const
    {
        FOR_UNROLLED (int i = 0; i < unit_count; i++) {
            uint4 unit = {};
            memcpy(&unit, words + i * UNIT_WORDS,
                   COUNT < UNIT_ELEMENTS ? COUNT * ELEMENT_BYTES : UNIT_BYTES);
            units[i * BLOCK_THREADS] = unit;
        }
    }

    // Were it to share the values that gave the best key, all would be held in registers at once.
    __device__ __forceinline__ uint32_t reaching(const scoring &scoring, element_key bar) const
    {
        uint32_t words[unit_count * UNIT_WORDS];
        FOR_UNROLLED (int i = 0; i < unit_count; i++)
            unit_split(words + i * UNIT_WORDS, shared_unit_load(units + i * BLOCK_THREADS));
        return scoring.reaching<COUNT>(words, bar);
    }

    __device__ __forceinline__ uint64_t bits(uint32_t i) const
    {
        unsigned_of<ELEMENT_BYTES> element;
        memcpy(&element,
               (const decltype(element) *)(units + i / UNIT_ELEMENTS * BLOCK_THREADS) +
                   i % UNIT_ELEMENTS,
               sizeof element);
        return element;
    }

    __device__ __forceinline__ element_key key(const scoring &scoring, uint32_t i) const
    {
        const uint32_t words[2] = {(uint32_t)bits(i), (uint32_t)(bits(i) >> 32)};
        return scoring.key(words, 0);
    }
};

template <int TEAM, bool ONE_STEP = false>
__global__
__launch_bounds__(BLOCK_THREADS, TEAM == WARP_THREADS ? 4 : TOP_SCAN_BLOCKS) void top_scan_kernel(
    const __grid_constant__ top_params params)
{
    constexpr int count = top_items_per_thread(ELEMENT_BYTES, TEAM);
    constexpr element_key key_of_nan = ~element_key(0);
    grid_begin(false);
    const indexer &indexer = params.indexer;
    __builtin_assume(indexer.along.divisor == TEAM && indexer.across.divisor == 1);
    const thread_index self(indexer);
    if (!self.active())
        return;
    const scoring scoring{params.top.magnitudes, params.top.least[params.direction]};
    const bool omit_nan = VALUE_IS_FLOAT && params.top.omit_nan;
    shortlist<TEAM, element_key, TOP_KEY_BITS - 1, LEADING_KEY_BITS> list(params);
    const uint32_t output = self.first_output + self.own_output;
    const spot start = output_spot(indexer, output);

    __shared__ uint4 stashes[stashed_fragment<count>::unit_count * BLOCK_THREADS];
    const stashed_fragment<count> stash{stashes + threadIdx.x};
    auto take = [&](auto fragment) {
        uint32_t words[count * ELEMENT_BYTES / 4];
        fragment.template fetch<ELEMENT_BYTES>(words, ROLE_INPUT);
        if (TEAM == BLOCK_THREADS)
            fragment.prefetch(ROLE_INPUT, 1);
        element_key best = scoring.best<count>(words);
        uint32_t taken = ~0U, pending = 0;
        if (!fragment.takes_all() || (omit_nan && best == key_of_nan)) {
            stash.fill(words);
            taken = fragment_find_taken(fragment);
            best = 0;
            FOR_ROLLED (uint32_t left = taken; left; left &= left - 1) {
                const element_key key = stash.key(scoring, __ffs(left) - 1);
                if (omit_nan && key == key_of_nan)
                    taken ^= left & -left;
                else
                    best = max(best, key);
            }
        }
        list.observe(best);
        if (best >= list.bar_key()) {
            stash.fill(words);
            pending = taken & (count > 8 ? stash.reaching(scoring, list.bar_key())
                                         : scoring.reaching<count>(words, list.bar_key()));
        }
        list.offer(pending, list.raises_next(), [&](uint32_t i) {
            const int32_t index =
                fragment.line_index + fragment.position(i) * (uint32_t)indexer.line.step;
            uint64_t key = stash.key(scoring, i);
            if (sizeof(element_key) == 4)
                key = key << 32 | (uint32_t)(index ^ INT32_MAX);
            return candidate{{key, (uint64_t)(params.first_index + index)}, stash.bits(i)};
        });
    };
    constexpr int width = top_vector_width(ELEMENT_BYTES, TEAM);
    if constexpr (ONE_STEP)
        indexer_take_one<count, width>(indexer, self, start, take);
    else
        indexer_take<count, width>(indexer, self, take);

    list.finish([&](uint32_t place, top_entry entry) {
        if (params.lists)
            params.lists[((size_t)self.split * indexer.outputs + output) * params.top.k + place] =
                entry;
        else
            top_result_store(params, form_of(ELEMENT_DTYPE), params.first_output + start.steps,
                             place, entry);
    });
}

} // namespace
