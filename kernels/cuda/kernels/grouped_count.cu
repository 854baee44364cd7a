// Counts the elements of groups into tables, for any dtype.
#define ELEMENT U64

#include "kernels/cuda/kernels/counters.cuh"
#include "kernels/cuda/kernels/gather.cuh"

namespace
{

template <bool SHARED>
__global__
__launch_bounds__(BLOCK_THREADS,
                  4) void grouped_count_kernel(const __grid_constant__ count_params params)
{
    grid_begin(false);
    const binning &binning = params.binning;
    const thread_index self(params.indexer);
    auto count = [&](auto &counter, int64_t output) {
        const cursor *cursors = params.cursors + output * binning.parts;
        gather_take<ANY_DTYPE_ITEMS>(params.indexer, self, [&](auto fragment) {
            uint64_t bits[ANY_DTYPE_ITEMS];
            uint32_t mask;
            bits_fetch(bits, fragment, ROLE_INPUT, params.dtype);
            fragment.fetch_mask(&mask);
            FOR_UNROLLED (int i = 0; i < ANY_DTYPE_ITEMS; i++) {
                const uint32_t word = counter_find(&binning, cursors, params.dtype, bits[i]);
                counter.add(words_take(&mask, i) ? min(word, params.spare) : params.spare);
            }
        });
    };
    counters_use<SHARED>(
        params, self,
        [&](uint32_t own) {
            return output_place(params.indexer, params.first_output, self.first_output + own);
        },
        count, [](uint32_t slot) { return (int32_t)slot; });
}

} // namespace

const void *const cuda_grouped_count_kernels[2] = {(const void *)grouped_count_kernel<false>,
                                                   (const void *)grouped_count_kernel<true>};
