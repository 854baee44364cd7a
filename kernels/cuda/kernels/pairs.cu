// Reductions of two inputs. A kernel knows the elements' sizes, and widens them by their dtypes,
// which it knows too for the differences of usual floats.
#define ELEMENT F64

#include "kernels/cuda/kernels/gather.cuh"
#include "kernels/cuda/kernels/merge.cuh"

namespace
{

constexpr int PREFETCH_STEPS = 2;

// Also adds `sign` times what rounding takes from each 64-bit integer to its remainder.
template <typename Loader>
LANE_FUNCTION void widen_as(double *values, double *remainders, int sign, const uint32_t *words)
{
    FOR_UNROLLED (int i = 0; i < PAIR_BATCH; i++) {
        auto element = Loader::unpack(words, i);
        if constexpr (std::is_same_v<decltype(element), float>)
            values[i] = f32_widen(element);
        else
            values[i] = (double)element;
        if constexpr (std::is_integral_v<decltype(element)> && sizeof element == 8) {
            // The high half is exact, and so is its distance from the rounded whole.
            double high = (double)(element >> 32) * 0x1p32;
            remainders[i] += sign * (high - values[i] + (double)(uint32_t)element);
        }
    }
}

template <int SIZE>
LANE_FUNCTION void widen(double *values, double *remainders, int sign, const uint32_t *words,
                         dtype dtype)
{
    switch (dtype) {
#define X(constant, number, name, long_name, size, kind)                         \
    case DTYPE_##constant:                                                       \
        if constexpr ((size) == SIZE)                                            \
            return widen_as<loader_##constant>(values, remainders, sign, words); \
        break;
        DTYPE_LIST(X)
#undef X
    default:
        break;
    }
    __builtin_unreachable();
}

// Zero bits are zero in every dtype.
template <int SIZE, int COUNT> LANE_FUNCTION void words_blank(uint32_t *words, const uint32_t *mask)
{
    FOR_UNROLLED (int i = 0; i < COUNT; i++) {
        if (words_take(mask, i))
            continue;
        if constexpr (SIZE == 8)
            words[2 * i] = words[2 * i + 1] = 0;
        else
            words[i * SIZE / 4] &= ~((uint32_t)(unsigned_of<SIZE>)~0U << i * SIZE % 4 * 8);
    }
}

// Raises a record to just below the warp's, where all of the warp has one output. One lane's record
// holds up the others, and shared records are set a thirty-second as often.
LANE_FUNCTION void record_share(double &record)
{
#if __CUDA_ARCH__ >= 800
    const int high = __reduce_max_sync(~0U, __double2hiint(record));
    if (high > __double2hiint(record))
        record = __hiloint2double(high, 0);
#endif
}

// A fragment of pairs, as they were loaded.
template <int SIZE, int OTHER_SIZE> struct pair_words {
    static constexpr int count = pair_items_per_thread(SIZE, OTHER_SIZE);
    uint32_t inputs[count * SIZE / 4];
    uint32_t others[count * OTHER_SIZE / 4];
    int32_t index; // of the first
};

template <int SIZE, int OTHER_SIZE, typename Fragment>
LANE_FUNCTION pair_words<SIZE, OTHER_SIZE> pairs_fetch(const Fragment &fragment)
{
    pair_words<SIZE, OTHER_SIZE> words;
    words.index = fragment.line_index + fragment.first * (uint32_t)fragment.route.line.step;
    fragment.template fetch<SIZE>(words.inputs, ROLE_INPUT);
    fragment.template fetch<OTHER_SIZE>(words.others, ROLE_OTHER);
    if (fragment.route.data[ROLE_MASK]) {
        uint32_t mask[Fragment::count / 4];
        fragment.template fetch<1>(mask, ROLE_MASK);
        words_blank<SIZE, Fragment::count>(words.inputs, mask);
        words_blank<OTHER_SIZE, Fragment::count>(words.others, mask);
    }
    return words;
}

// Down columns a thread has too few bytes on their way, so each of a warp's asks for one of the
// rows that it takes later.
template <typename Fragment> LANE_FUNCTION void columns_prefetch(const Fragment &fragment)
{
    const indexer &indexer = fragment.route;
    const uint32_t ahead = (PREFETCH_STEPS * Fragment::count * indexer.across.divisor +
                            threadIdx.x % Fragment::count) *
                           indexer.along.divisor;
    if (indexer.near.divisor >= WARP_THREADS &&
        fragment.first + ahead < indexer.line.extent.divisor)
        l2_prefetch(fragment.addresses[ROLE_INPUT] + ahead * indexer.line.strides[ROLE_INPUT]);
}

template <typename A, int SIZE, int OTHER_SIZE>
LANE_FUNCTION void pairs_take(lane<A> &lane, const pair_words<SIZE, OTHER_SIZE> &words,
                              const operands_params &params, dtype input_dtype, dtype other_dtype)
{
    const indexer &indexer = params.indexer;
    const uint32_t step = (uint32_t)indexer.line.step;
    constexpr bool weighted =
        A::id == ACCUMULATOR_weighted_sum || A::id == ACCUMULATOR_weighted_moments;
    FOR_UNROLLED (int done = 0; done < words.count; done += PAIR_BATCH) {
        double values[PAIR_BATCH];
        double others[PAIR_BATCH];
        double remainders[PAIR_BATCH] = {};
        widen<SIZE>(values, remainders, 1, words.inputs + done * SIZE / 4, input_dtype);
        widen<OTHER_SIZE>(others, remainders, weighted ? 0 : -1,
                          words.others + done * OTHER_SIZE / 4, other_dtype);
        batch batch =
            batch_of(values, PAIR_BATCH, params.sink,
                     words.index + done * indexer.along.divisor * step, indexer.inner_gap * step);
        batch.later = indexer.rank == indexer.kept_rank && (int32_t)step >= 0;
        batch.others = others;
        batch.remainders = SIZE == 8 || OTHER_SIZE == 8 ? remainders : nullptr;
        batch.dtype = SIZE == 8 || OTHER_SIZE == 8 ? DTYPE_F64 : DTYPE_F32;
        lane.step(batch);
    }
    if constexpr (A::id == ACCUMULATOR_difference) {
        if (indexer.near.divisor == 1 && indexer.along.divisor % WARP_THREADS == 0) {
            record_share(lane.run.widest);
            record_share(lane.run.widest_relative);
        }
    }
}

template <typename A, int SIZE, int OTHER_SIZE, dtype KNOWN = DTYPE_NONE,
          dtype OTHER_KNOWN = DTYPE_NONE>
__global__
__launch_bounds__(BLOCK_THREADS,
                  PAIR_BLOCKS) void pairs_kernel(const __grid_constant__ operands_params params)
{
    grid_begin(false);
    const thread_index self(params.indexer);
    lane<A> lane;
    lane.init();
    auto take = [&](const pair_words<SIZE, OTHER_SIZE> &words) {
        pairs_take(lane, words, params, KNOWN ? KNOWN : params.dtype,
                   OTHER_KNOWN ? OTHER_KNOWN : params.other_dtype);
    };
    // The usual floats work on one fragment while the next is on its way. Zeros add nothing.
    pair_words<SIZE, OTHER_SIZE> waiting{};
    indexer_take<waiting.count, PAIR_BATCH>(params.indexer, self, [&](auto fragment) {
        auto fetched = pairs_fetch<SIZE, OTHER_SIZE>(fragment);
        if (A::id == ACCUMULATOR_weighted_sum || A::id == ACCUMULATOR_weighted_moments)
            columns_prefetch(fragment);
        take(KNOWN ? waiting : fetched);
        waiting = fetched;
    });
    if (KNOWN)
        take(waiting);
    indexer_deliver(lane, params, self);
}

// For f32 and its weights, with no mask and no NaN omitted, in longer batches.
__global__ __launch_bounds__(BLOCK_THREADS, PAIR_BLOCKS) void usual_weighted_moments_kernel(
    const __grid_constant__ operands_params params)
{
    constexpr int size = WEIGHTED_ITEMS / 2;
    grid_begin(false);
    const thread_index self(params.indexer);
    const reduction_options options{};
    lane<weighted_moments_accumulator> lane;
    lane.init();
    // It works on one fragment while the next is on its way. Zeros add nothing.
    uint32_t inputs[WEIGHTED_ITEMS] = {}, weights[WEIGHTED_ITEMS] = {};
    auto take = [&] {
        FOR_UNROLLED (int done = 0; done < WEIGHTED_ITEMS; done += size) {
            double values[size], others[size];
            FOR_UNROLLED (int i = 0; i < size; i++) {
                values[i] = loader_F32::unpack(inputs, done + i);
                others[i] = loader_F32::unpack(weights, done + i);
            }
            batch batch = batch_of(values, size, params.sink, 0, 0);
            batch.options = &options;
            batch.others = others;
            batch.dtype = DTYPE_F32;
            lane.step(batch);
        }
    };
    indexer_take<WEIGHTED_ITEMS, PAIR_BATCH>(params.indexer, self, [&](auto fragment) {
        uint32_t next_inputs[WEIGHTED_ITEMS], next_weights[WEIGHTED_ITEMS];
        fragment.template fetch<4>(next_inputs, ROLE_INPUT);
        fragment.template fetch<4>(next_weights, ROLE_OTHER);
        columns_prefetch(fragment);
        take();
        memcpy(inputs, next_inputs, sizeof inputs);
        memcpy(weights, next_weights, sizeof weights);
    });
    take();
    indexer_deliver(lane, params, self);
}

// With weights and labels, for any dtypes.
template <typename A>
__global__ __launch_bounds__(BLOCK_THREADS, PAIR_BLOCKS) void grouped_pairs_kernel(
    const __grid_constant__ operands_params params)
{
    grid_begin(false);
    const thread_index self(params.indexer);
    lane<A> lane;
    lane.init();
    gather_take<PAIR_BATCH>(params.indexer, self, [&](auto fragment) {
        uint32_t mask;
        fragment.fetch_mask(&mask);
        double values[PAIR_BATCH], weights[PAIR_BATCH], remainders[PAIR_BATCH] = {};
        auto load = [&](double *reals, role operand, dtype dtype) {
            size_dispatch(form_of(dtype).bits / 8, [&](auto sized) {
                constexpr int size = sizeof sized;
                uint32_t words[PAIR_BATCH * size / 4];
                fragment.template fetch<size>(words, operand);
                words_blank<size, PAIR_BATCH>(words, &mask);
                widen<size>(reals, remainders, operand == ROLE_INPUT, words, dtype);
            });
        };
        load(values, ROLE_INPUT, params.dtype);
        load(weights, ROLE_OTHER, params.other_dtype);
        batch batch = fragment.to_batch(values, params.sink);
        batch.others = weights;
        batch.remainders = remainders;
        lane.step(batch);
    });
    gather_deliver(lane, params, self);
}

} // namespace

#define KERNEL(name, size, other_size) \
    (const void *)pairs_kernel<name##_accumulator, size, other_size>
#define KERNELS(name, size)                                                                        \
    {                                                                                              \
        KERNEL(name, size, 1), KERNEL(name, size, 2), KERNEL(name, size, 4), KERNEL(name, size, 8) \
    }
#define X(name, words)                                                            \
    const pair_kernels pair_kernels_##name = {                                    \
        {KERNELS(name, 1), KERNELS(name, 2), KERNELS(name, 4), KERNELS(name, 8)}, \
        (const void *)merge_kernel<name##_accumulator>};
PAIR_ACCUMULATOR_LIST(X)
#undef X

#define USUAL(constant, other)                                                              \
    (const void *)pairs_kernel<difference_accumulator, SIZE_OF_##constant, SIZE_OF_##other, \
                               DTYPE_##constant, DTYPE_##other>
#define USUALS(constant)                                                  \
    {                                                                     \
        USUAL(constant, F16), USUAL(constant, BF16), USUAL(constant, F32) \
    }
const void *const cuda_usual_difference_kernels[USUAL_FLOATS][USUAL_FLOATS] = {
    USUALS(F16), USUALS(BF16), USUALS(F32)};
const void *const cuda_usual_weighted_moments_kernel = (const void *)usual_weighted_moments_kernel;
const void *const cuda_grouped_weighted_sum_kernel =
    (const void *)grouped_pairs_kernel<weighted_sum_accumulator>;
const void *const cuda_grouped_weighted_moments_kernel =
    (const void *)grouped_pairs_kernel<weighted_moments_accumulator>;
