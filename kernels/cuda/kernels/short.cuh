// Reductions of a few elements each, where the work around an output outweighs the work on its
// elements. A thread takes several outputs side by side, in a loop compiled for one operation.
#pragma once

#include "kernels/cuda/kernels/stage.cuh"
#include "kernels/cuda/kernels/tile_loader.cuh"

#include <type_traits>

namespace
{

static_assert(SHORT_MAX_LENGTH <= 64, "so many f8e4m3 add up exactly in f32");

LANE_FUNCTION valuex short_value(const tiles_params &params, const tile &tile, tile_place place,
                                 uint32_t position)
{
    return stage_value(tile.address + params.short_positions[position].offset + place.offset);
}

template <typename A>
constexpr bool is_short_sum = RESULT_IS_F32 &&
                              (A::id == ACCUMULATOR_sum || A::id == ACCUMULATOR_magnitudes);

// Adds up floats with no test for each, and returns whether all the sums are exact. Those of modest
// floats always are. Others are if rounding up and down agree.
template <typename A, int COUNT>
LANE_FUNCTION bool short_sums_try(typename A::run *runs, const tiles_params &params,
                                  const tile &tile, const tile_place *places)
{
    if constexpr (is_short_sum<A>) {
        using real = std::conditional_t<ELEMENT_DTYPE == DTYPE_F8E4M3, float, double>;
        auto term = [&](uint32_t position, int i) -> real {
            const float value = short_value(params, tile, places[i], position);
            return A::id == ACCUMULATOR_sum ? value : fabsf(value);
        };
        real up[COUNT], down[COUNT];
        FOR_UNROLLED (int i = 0; i < COUNT; i++)
            up[i] = down[i] = term(0, i);
        FOR_ROLLED (uint32_t position = 1; position < params.short_length; position++) {
            FOR_UNROLLED (int i = 0; i < COUNT; i++) {
                const real next = term(position, i);
                up[i] = VALUE_IS_MODEST ? up[i] + next : (real)__dadd_ru(up[i], next);
                down[i] = __dadd_rd(down[i], next);
            }
        }
        bool exact = true;
        FOR_UNROLLED (int i = 0; i < COUNT && !VALUE_IS_MODEST; i++)
            exact &= up[i] == down[i];
        FOR_UNROLLED (int i = 0; i < COUNT && exact; i++)
            runs[i].total.high = up[i];
        return exact;
    }
    return false;
}

// Finds each level before any exponential, so that no total is ever rescaled.
template <int COUNT>
LANE_FUNCTION void short_levels_find(logsumexp_run *runs, const tiles_params &params,
                                     const tile &tile, const tile_place *places)
{
    valuex greatest[COUNT];
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        greatest[i] = short_value(params, tile, places[i], 0);
    FOR_ROLLED (uint32_t position = 1; position < params.short_length; position++) {
        FOR_UNROLLED (int i = 0; i < COUNT; i++) {
            const valuex next = short_value(params, tile, places[i], position);
            greatest[i] = ELEMENT_DTYPE == DTYPE_F64 ? PICK(next > greatest[i], next, greatest[i])
                                                     : value_max(greatest[i], next);
        }
    }
    FOR_UNROLLED (int i = 0; i < COUNT; i++)
        runs[i].level = level_raise(runs[i].level, greatest[i]);
}

// The positions' indices are not evenly spaced, as those of a batch must be. Wide elements, and
// float sums that have failed their first try, would not fit the registers.
template <typename A>
constexpr bool takes_batches = A::id != ACCUMULATOR_argmin &&A::id != ACCUMULATOR_argmax &&A::id !=
                                   ACCUMULATOR_beyond &&ELEMENT_BYTES < 8 &&
                               !is_short_sum<A>;

template <typename A>
constexpr int SIDE_BY_SIDE = A::words > 4 ? SHORT_MAX_OUTPUTS / 2 : SHORT_MAX_OUTPUTS;

template <typename A, op OP>
LANE_FUNCTION void short_take(const tiles_params &params, const tile &tile,
                              const sink_result &result, uint32_t warp)
{
    constexpr int together = SIDE_BY_SIDE<A>;
    reduction_options options = params.sink.options;
    options.ops = OP_BIT(OP);
    // Hidden from the compiler, which would otherwise add up each address from three parts.
    sink_result shifted = result;
    shifted.data = (char *)result.data + tile.first_output * result.size;
    asm("" : "+l"(shifted.data));
    __builtin_assume(__isGlobal(shifted.data));
    const uint32_t own_first = warp * WARP_THREADS * together + threadIdx.x % WARP_THREADS;
    FOR_ROLLED (uint32_t first = own_first; first < tile.outputs;
                first += BLOCK_THREADS * together) {
        // At the tile's end the last output is worked out, and written, more than once.
        uint32_t outputs[together];
        tile_place places[together];
        typename A::run runs[together];
        FOR_UNROLLED (int i = 0; i < together; i++) {
            outputs[i] = min(first + i * WARP_THREADS, tile.outputs - 1);
            A::init(&runs[i]);
        }
        tile_walk_to<together>(places, params.output_walk, params.tile_pool, outputs);

        auto step = [&](int32_t position, int size, bool is_first) {
            const auto *positions = params.short_positions + position;
            FOR_UNROLLED (int i = 0; i < together; i++) {
                valuex values[SHORT_BATCH];
                FOR_UNROLLED (int k = 0; k < size; k++)
                    values[k] = stage_value(tile.address + positions[k].offset + places[i].offset);
                batch batch = batch_of(values, size, params.sink, positions->index, 0);
                batch.options = &options;
                batch.later = true;
                batch.earlier = is_first ? 0 : position;
                __builtin_assume(is_first || (position > 0 && position < SHORT_MAX_LENGTH));
                if constexpr (A::id == ACCUMULATOR_logsumexp) // too few terms to compensate
                    runs[i].total.high += logsumexp_terms(&batch, runs[i].level);
                else
                    A::step(&runs[i], &batch);
            }
        };
        const int32_t length =
            (params.short_length - 1) % SHORT_MAX_LENGTH + 1; // so that its range is plain
        int64_t bits[together];
        uint32_t troubled = 0;
        auto finish = [&] {
            FOR_UNROLLED (int i = 0; i < together; i++) {
                typename A::state state;
                A::seal(&state, &runs[i], tally{length, 0, params.sink.first_index});
                bits[i] = A::finish(&state, OP, options, troubled);
            }
        };
        if (short_sums_try<A, together>(runs, params, tile, places)) {
            finish(); // apart, since most of it vanishes here
        } else {
            if constexpr (A::id == ACCUMULATOR_logsumexp)
                short_levels_find<together>(runs, params, tile, places);
            int32_t position = 1;
            step(0, 1, true);
            FOR_ROLLED (; takes_batches<A> && position + SHORT_BATCH <= length;
                        position += SHORT_BATCH)
                step(position, SHORT_BATCH, false);
            FOR_ROLLED (; position < length; position++)
                step(position, 1, false);
            finish();
        }
        if (troubled)
            alarm_raise(params.sink);
        result_visit(shifted, [&](auto *elements) {
            FOR_UNROLLED (int i = 0; i < together; i++)
                elements[places[i].steps] = bits[i];
        });
    }
}

template <typename A> LANE_FUNCTION void short_receive(const tiles_params &params)
{
    grid_wait();
    uint32_t warp = threadIdx.x / WARP_THREADS;
    tile_loader_receive(params, tile_range_find(params), [&](const tile &tile) {
        FOR_ROLLED (int i = 0; i < params.sink.result_count; i++) {
            const sink_result &result = params.sink.results[i];
#define X(constant, number, name, kind, owner, traits) \
    if constexpr (A::id == ACCUMULATOR_##owner)        \
        if (result.op == OP_##constant)                \
            short_take<A, OP_##constant>(params, tile, result, warp);
            OP_LIST(X)
#undef X
        }
        // Those that had less of this tile come first in the next.
        const uint32_t shares = (tile.outputs - 1) / (WARP_THREADS * SIDE_BY_SIDE<A>)+1;
        warp = (warp - shares) % (BLOCK_THREADS / WARP_THREADS);
    });
}

template <typename A>
__global__
__launch_bounds__(BLOCK_THREADS + WARP_THREADS,
                  TILE_BLOCKS) void short_kernel(const __grid_constant__ tiles_params params)
{
    if (!tile_loader_begin(params))
        short_receive<A>(params);
}

} // namespace
