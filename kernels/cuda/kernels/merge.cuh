// Merges partial states in a fixed order, and then carries them to the next chunk or finishes them.
#pragma once

#include "kernels/cuda/kernels/block.cuh"

namespace
{

template <typename A>
__global__
__launch_bounds__(BLOCK_THREADS) void merge_kernel(const __grid_constant__ merge_params params)
{
    using State = typename A::state;
    grid_begin(false);
    const uint32_t outputs = params.sink.outputs;
    uint32_t own_lane = threadIdx.x;
    const uint32_t output =
        blockIdx.x * params.block_outputs.divisor + divide(own_lane, params.block_outputs);

    lane<A> empty;
    empty.init();
    State state = empty.seal(params.sink);
    if (output < outputs && own_lane < params.lanes) {
        // Several loads in flight, since this loop is all latency.
        constexpr int together = A::words <= 6 ? 4 : 1;
        const uint32_t first = params.starts ? params.starts[output] : output;
        const uint32_t splits = params.starts ? params.starts[output + 1] - first : params.splits;
        _Pragma("unroll together") for (size_t split = own_lane; split < splits;
                                        split += params.lanes)
        {
            State other = state_load<State>(params.partials + split * params.split_pitch + first,
                                            params.word_pitch);
            A::merge(&state, &other);
        }
    }
    block_merge<A>(state, shared_memory, threadIdx.x, params.lanes, params.block_outputs.divisor);
    if (output >= outputs || own_lane > 0)
        return;

    place place = walk_to(params.outputs, params.pool, output);
    int64_t *slot = params.states + (params.first_slot + place.offset) * params.slot_words;
    if (!params.first) {
        State earlier = state_load<State>(slot, 1);
        A::merge(&state, &earlier);
    }
    if (params.last)
        sink_finish<A>(params.sink, state, params.sink.first_output + place.steps);
    else
        state_store(slot, 1, state);
}

} // namespace
