// Merges partial states in a fixed order, and then carries them to the next chunk or finishes them.
#pragma once

#include "kernels/cuda/kernels/block.cuh"

namespace
{

template <typename A>
__global__
__launch_bounds__(BLOCK_THREADS) void merge_kernel(const __grid_constant__ merge_launch launch)
{
    using State = typename A::state;
    grid_begin(false);
    const uint32_t outputs = launch.sink.outputs;
    uint32_t own_lane = threadIdx.x;
    const uint32_t output =
        blockIdx.x * launch.block_outputs.divisor + divide(own_lane, launch.block_outputs);

    lane<A> empty;
    empty.init();
    State state = empty.seal(launch.sink);
    if (output < outputs && own_lane < launch.lanes) {
        // Several loads in flight, since this loop is all latency.
        constexpr int together = A::words <= 6 ? 4 : 1;
        _Pragma("unroll together") for (size_t split = own_lane; split < launch.splits;
                                        split += launch.lanes)
        {
            State other =
                state_load<State>(launch.partials + split * A::words * outputs + output, outputs);
            A::merge(&state, &other);
        }
    }
    block_merge<A>(state, shared_memory, threadIdx.x, launch.lanes, launch.block_outputs.divisor);
    if (output >= outputs || own_lane > 0)
        return;

    place place = walk_to(launch.outputs, launch.pool, output);
    int64_t *slot = launch.states + (launch.first_slot + place.offset) * launch.slot_words;
    if (!launch.first) {
        State earlier = state_load<State>(slot, 1);
        A::merge(&state, &earlier);
    }
    if (launch.last)
        sink_finish<A>(launch.sink, state, launch.sink.first_output + place.steps);
    else
        state_store(slot, 1, state);
}

} // namespace
