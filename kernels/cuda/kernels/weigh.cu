// A weighted histogram: adds each element's weight to the exact total of its bin. One kernel serves
// all dtypes, since the atomics take most of its time.
#define ELEMENT F64

#include "kernels/cuda/kernels/gather.cuh"
#include "kernels/cuda/kernels/totals.cuh"

namespace
{

LANE_FUNCTION int64_t *totals_find(const weigh_params &params, uint32_t output)
{
    return params.totals + output_place(params.indexer, params.first_output, output) *
                               params.binning.bins * TOTAL_MAX_WORDS;
}

template <bool GATHERS>
__global__ __launch_bounds__(BLOCK_THREADS,
                             3) void weigh_kernel(const __grid_constant__ weigh_params params)
{
    grid_begin(false);
    const binning &binning = params.binning;
    const uint32_t bins = binning.bins, pitch = params.copies * ROW_WORDS;
    const thread_index self(params.indexer);
    table_clear(self.outputs * (bins + 1) * params.copies);
    const uint32_t first_row =
        self.own_output * (bins + 1) * pitch + (self.along & (params.copies - 1)) * ROW_WORDS;
    int64_t *totals =
        totals_find(params, self.first_output + min(self.own_output, self.outputs - 1));

    auto take = [&](auto fragment) {
        uint64_t elements[ANY_DTYPE_ITEMS], weight_bits[ANY_DTYPE_ITEMS];
        uint32_t mask, rows[ANY_DTYPE_ITEMS];
        double weights[ANY_DTYPE_ITEMS];
        bits_fetch(elements, fragment, ROLE_INPUT, params.dtype);
        bits_fetch(weight_bits, fragment, ROLE_OTHER, params.weight_dtype);
        fragment.fetch_mask(&mask);
        FOR_UNROLLED (int i = 0; i < ANY_DTYPE_ITEMS; i++) {
            weights[i] = bits_real(params.weight_dtype, weight_bits[i]);
            const bool taken = words_take(&mask, i) && !(binning.omit_nan && isnan(weights[i]));
            const uint32_t bin =
                taken ? min((uint32_t)binning_place(&binning, params.dtype, elements[i]), bins)
                      : bins;
            rows[i] = first_row + bin * pitch;
            if (params.copies == 0 && bin < bins)
                total_add_term(totals + (size_t)bin * TOTAL_MAX_WORDS, total_format_of(DTYPE_F64),
                               total_term_of(total_format_of(DTYPE_F64), weights[i]));
        }
        if (params.copies > 0)
            table_add<ANY_DTYPE_ITEMS>(rows, weights, false, 0);
    };
    if constexpr (GATHERS)
        gather_take<ANY_DTYPE_ITEMS>(params.indexer, self, take);
    else
        indexer_take<ANY_DTYPE_ITEMS, ANY_DTYPE_ITEMS>(params.indexer, self, take);

    table_flush(params.copies > 0 ? self.outputs * (bins + 1) : 0, params.copies, false,
                [&](uint32_t row) {
                    const uint32_t bin = row % (bins + 1);
                    return bin < bins ? totals_find(params, self.first_output + row / (bins + 1)) +
                                            bin * TOTAL_MAX_WORDS
                                      : nullptr;
                });
}

} // namespace

const void *const cuda_weigh_kernels[2] = {(const void *)weigh_kernel<false>,
                                           (const void *)weigh_kernel<true>};
