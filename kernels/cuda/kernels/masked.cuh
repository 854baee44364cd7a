// Any reduction under a mask: every batch goes to its accumulator with the elements that are taken.
#pragma once

#include "kernels/cuda/kernels/stroll.cuh"

namespace
{

template <typename Handful>
LANE_FUNCTION void masked_fetch(uint32_t *words, uint32_t *mask, const Handful &handful,
                                uint32_t members)
{
    if constexpr (ELEMENT_BYTES <= 4) {
        if (handful.whole && handful.route.abreast) {
            handful.template fetch_abreast<ELEMENT_BYTES>(words, OPERAND_INPUT);
            handful.template fetch_abreast<1>(mask, OPERAND_MASK);
            words_transpose<ELEMENT_BYTES, Handful::count>(words, members);
            words_transpose<1, Handful::count>(mask, members);
            return;
        }
    }
    handful.template fetch<ELEMENT_BYTES>(words, OPERAND_INPUT);
    handful.template fetch<1>(mask, OPERAND_MASK);
}

template <typename A>
__global__ __launch_bounds__(BLOCK_THREADS, rows_blocks(A::words)) void masked_kernel(
    const __grid_constant__ zip_launch launch)
{
    constexpr int count = handful_elements(ELEMENT_BYTES);
    grid_begin(false);
    const stroller self(launch.stroll);
    const uint32_t members = __ballot_sync(~0U, self.seated());
    lane<A> lane;
    lane.init();
    stroll_take<count, bunch_elements(ELEMENT_BYTES)>(launch.stroll, self, [&](auto handful) {
        uint32_t words[count * ELEMENT_BYTES / 4];
        uint32_t mask[count / 4];
        masked_fetch(words, mask, handful, members);

        valuex values[count];
        FOR_UNROLLED (int i = 0; i < count; i++)
            values[i] = loader::unpack(words, i);
        if (VALUE_IS_FLOAT && launch.sink.options.omit_nan) {
            FOR_UNROLLED (int i = 0; i < count; i++) {
                if (values[i] != values[i] && words_take(mask, i)) {
                    mask[i / 4] &= ~(0xffU << i % 4 * 8);
                    lane.omitted++;
                }
            }
        }
        maskx taken[count];
        batch batch = handful.to_batch(values, launch.sink);
        batch.whole = false;
        batch.taken = taken;
        batch.count = 0;
        FOR_UNROLLED (int i = 0; i < count; i++)
            taken[i] = words_take(mask, i);
        FOR_UNROLLED (int i = 0; i < count / 4; i++)
            batch.count += __popc(word_truths(mask[i]));
        lane.step(batch);
    });
    stroll_deliver(lane, launch, self);
}

} // namespace
