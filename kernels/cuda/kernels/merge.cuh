// Merges partial states in a fixed order, and then carries them to the next chunk or finishes them.
#pragma once

#include "kernels/cuda/kernels/runs.cuh"

namespace
{

template <typename A>
constexpr bool keeps_total = VALUE_IS_FLOAT &&
                             (A::id == ACCUMULATOR_sum || A::id == ACCUMULATOR_magnitudes ||
                              A::id == ACCUMULATOR_summary);

template <typename State>
LANE_FUNCTION void total_carry_state(int64_t *total, const merge_params &params, const State &state,
                                     int64_t result)
{
    int64_t words[SUM_WORDS];
    memcpy(words, &state, sizeof words);
    if (params.first)
        total_clear(total, params.map.format);
    if (!total_add_state(total, params.map.format, words))
        alarm_raise(params.sink);
    else if (params.last)
        sink_finish_total(params.sink, total, params.map.format, result);
}

template <typename A>
LANE_FUNCTION typename A::state slot_read(const int64_t *slot, const slot_map &map)
{
    int64_t words[A::words];
    FOR_UNROLLED (int word = 0; word < A::words; word++)
        words[word] = map.places[word] == NOT_KEPT ? 0 : slot[map.places[word]];
    return state_load<typename A::state>(words, 1);
}

template <typename A>
LANE_FUNCTION void slot_write(int64_t *slot, const slot_map &map, typename A::state state)
{
    int64_t words[A::words];
    state_store(words, 1, state);
    FOR_UNROLLED (int word = 0; word < A::words; word++)
        if (map.places[word] != NOT_KEPT)
            slot[map.places[word]] = words[word];
}

LANE_FUNCTION run_pieces splits_find(const merge_params &params, uint32_t output)
{
    if (params.runs.starts)
        return run_pieces_find(params.runs, output);
    if (params.starts)
        return {params.starts[output], params.starts[output + 1] - params.starts[output]};
    return {output, params.splits};
}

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
    const auto [first, splits] = splits_find(params, min(output, outputs - 1));
    const bool is_open = output < outputs && !(params.runs.finishes_uncut && splits == 1);
    if (is_open && own_lane < params.lanes) {
        // Several loads in flight, since this loop is all latency.
        constexpr int together = A::words <= 6 ? 4 : 1;
        _Pragma("unroll together") for (size_t split = own_lane; split < splits;
                                        split += params.lanes)
        {
            State other = state_load<State>(params.partials + split * params.split_pitch + first,
                                            params.word_pitch);
            A::merge(&state, &other);
        }
    }
    if (params.lanes > 1)
        block_merge<A>(state, shared_memory, threadIdx.x, params.lanes,
                       params.block_outputs.divisor);
    if (!is_open || own_lane > 0)
        return;

    const place place = walk_to(params.outputs, params.pool, output);
    const int64_t result = params.sink.first_output + place.steps;
    int64_t *slot = params.states + (params.first_slot + place.offset) * params.slot_words;
    const bool has_total =
        keeps_total<A> && !(params.first && params.last) && params.map.total != NOT_KEPT;
    if constexpr (keeps_total<A>) {
        if (has_total)
            total_carry_state(slot + params.map.total, params, state, result);
    }
    if (!params.first) {
        State earlier = slot_read<A>(slot, params.map);
        A::merge(&state, &earlier);
    }
    if (params.last)
        sink_finish<A>(params.sink, state, result, has_total ? TOTAL_OPS : 0);
    else
        slot_write<A>(slot, params.map, state);
}

} // namespace
