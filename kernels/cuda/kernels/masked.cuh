// Any reduction under a mask or by label: every batch goes to its accumulator with the elements
// that are taken.
#pragma once

#include "kernels/cuda/kernels/gather.cuh"

namespace
{

template <typename Fragment>
LANE_FUNCTION void masked_fetch(uint32_t *words, uint32_t *mask, const Fragment &fragment,
                                uint32_t members)
{
    if constexpr (ELEMENT_BYTES <= 4) {
        if (fragment.whole && fragment.route.coalesced) {
            fragment.template fetch_coalesced<ELEMENT_BYTES>(words, ROLE_INPUT);
            fragment.template fetch_coalesced<1>(mask, ROLE_MASK);
            words_transpose<ELEMENT_BYTES, Fragment::count>(words, members);
            words_transpose<1, Fragment::count>(mask, members);
            return;
        }
    }
    fragment.template fetch<ELEMENT_BYTES>(words, ROLE_INPUT);
    fragment.template fetch<1>(mask, ROLE_MASK);
}

template <typename A, typename Fragment>
LANE_FUNCTION void masked_step(lane<A> &lane, const Fragment &fragment, const uint32_t *words,
                               uint32_t *mask, const sink &sink)
{
    constexpr int count = Fragment::count;
    valuex values[count];
    FOR_UNROLLED (int i = 0; i < count; i++)
        values[i] = loader::unpack(words, i);
    if (VALUE_IS_FLOAT && sink.options.omit_nan) {
        FOR_UNROLLED (int i = 0; i < count; i++) {
            if (values[i] != values[i] && words_take(mask, i)) {
                mask[i / 4] &= ~(0xffU << i % 4 * 8);
                lane.omitted++;
            }
        }
    }
    maskx taken[count];
    batch batch = fragment.to_batch(values, sink);
    batch.whole = false;
    batch.taken = taken;
    batch.count = 0;
    FOR_UNROLLED (int i = 0; i < count; i++)
        taken[i] = words_take(mask, i);
    FOR_UNROLLED (int i = 0; i < count / 4; i++)
        batch.count += __popc(word_truths(mask[i]));
    lane.step(batch);
}

template <typename A>
__global__ __launch_bounds__(BLOCK_THREADS, rows_blocks(A::words)) void masked_kernel(
    const __grid_constant__ operands_params params)
{
    constexpr int count = items_per_thread(ELEMENT_BYTES);
    grid_begin(false);
    const thread_index self(params.indexer);
    const uint32_t members = __ballot_sync(~0U, self.active());
    lane<A> lane;
    lane.init();
    indexer_take<count, vector_width(ELEMENT_BYTES)>(params.indexer, self, [&](auto fragment) {
        uint32_t words[count * ELEMENT_BYTES / 4];
        uint32_t mask[count / 4];
        masked_fetch(words, mask, fragment, members);

        masked_step(lane, fragment, words, mask, params.sink);
    });
    indexer_deliver(lane, params, self);
}

template <typename A>
__global__ __launch_bounds__(BLOCK_THREADS, rows_blocks(A::words)) void grouped_kernel(
    const __grid_constant__ operands_params params)
{
    grid_begin(false);
    const thread_index self(params.indexer);
    lane<A> lane;
    lane.init();
    constexpr int count = gathered_items(A::id, ELEMENT_BYTES);
    gather_take<count>(params.indexer, self, [&](auto fragment) {
        uint32_t words[count * ELEMENT_BYTES / 4];
        uint32_t mask[count / 4];
        fragment.template fetch<ELEMENT_BYTES>(words, ROLE_INPUT);
        if constexpr (A::id == ACCUMULATOR_sum) {
            if (fragment.is_whole() && !params.indexer.data[ROLE_MASK] &&
                !params.sink.options.omit_nan) {
                lane_step_units<count / UNIT_ELEMENTS>(lane, words, params.sink, 0, 0, 0);
                return;
            }
        }
        fragment.fetch_mask(mask);
        masked_step(lane, fragment, words, mask, params.sink);
    });
    gather_deliver(lane, params, self);
}

} // namespace
