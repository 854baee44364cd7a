// Reductions of two inputs. A kernel knows the elements' sizes, and widens them by their dtypes,
// which it knows too for the differences of usual floats.
#define ELEMENT F64

#include "kernels/cuda/merge.cuh"
#include "kernels/cuda/stroll.cuh"

namespace
{

constexpr int PAIR_BLOCKS = 3;

// Also adds `sign` times what rounding takes from each 64-bit integer to its remainder.
template <typename Loader>
LANE_FUNCTION void widen_as(double *values, double *remainders, int sign, const uint32_t *words)
{
    FOR_UNROLLED (int i = 0; i < PAIR_BATCH; i++) {
        auto element = Loader::unpack(words, i);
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

template <typename A, int SIZE, int OTHER_SIZE, dtype KNOWN = DTYPE_NONE,
          dtype OTHER_KNOWN = DTYPE_NONE>
__global__ __launch_bounds__(BLOCK_THREADS,
                             KNOWN ? PAIR_BLOCKS
                                   : 2) void pairs_kernel(const __grid_constant__ zip_launch launch)
{
    constexpr int count = pair_handful(SIZE, OTHER_SIZE);
    grid_begin(false);
    const stroller self(launch.stroll);
    lane<A> lane;
    lane.init();
    const bool ascends =
        launch.stroll.rank == launch.stroll.kept_rank && launch.stroll.line.step >= 0;
    const bool warp_is_one =
        launch.stroll.near.divisor == 1 && launch.stroll.along.divisor % WARP_THREADS == 0;
    stroll_take<count, PAIR_BATCH>(launch.stroll, self, [&](auto handful) {
        uint32_t words[count * SIZE / 4];
        uint32_t other_words[count * OTHER_SIZE / 4];
        handful.template fetch<SIZE>(words, OPERAND_INPUT);
        handful.template fetch<OTHER_SIZE>(other_words, OPERAND_OTHER);
        if (launch.stroll.data[OPERAND_MASK]) {
            uint32_t mask[count / 4];
            handful.template fetch<1>(mask, OPERAND_MASK);
            words_blank<SIZE, count>(words, mask);
            words_blank<OTHER_SIZE, count>(other_words, mask);
        }
        FOR_UNROLLED (int done = 0; done < count; done += PAIR_BATCH) {
            double values[PAIR_BATCH];
            double others[PAIR_BATCH];
            double remainders[PAIR_BATCH] = {};
            widen<SIZE>(values, remainders, 1, words + done * SIZE / 4,
                        KNOWN ? KNOWN : launch.dtype);
            widen<OTHER_SIZE>(others, remainders, -1, other_words + done * OTHER_SIZE / 4,
                              OTHER_KNOWN ? OTHER_KNOWN : launch.other_dtype);
            batch batch = handful.batch_from(done, values, PAIR_BATCH, launch.sink);
            batch.later = ascends;
            batch.others = others;
            batch.remainders = SIZE == 8 || OTHER_SIZE == 8 ? remainders : nullptr;
            lane.step(batch);
        }
        if constexpr (A::id == ACCUMULATOR_difference) {
            if (warp_is_one) {
                record_share(lane.run.widest);
                record_share(lane.run.widest_relative);
            }
        }
    });
    stroll_deliver(lane, launch, self);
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
