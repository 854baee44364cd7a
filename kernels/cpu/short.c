#include "kernels/cpu/short.h"

#include "kernels/plan/arithmetic.h"

static char *result_at(const struct short_tile *tile, enum op op, int place)
{
    return (char *)ref_address(tile->plan->short_results[op]) +
           (tile->first_output + place) * sweep_result_size(tile->plan, op);
}

bool short_finish(const struct short_tile *tile, const struct block *block, const int16_t *places)
{
    const struct sweep_plan *plan = tile->plan;
    const struct pass *pass = plan->reduction->passes;
    const struct reduction_options *options = &pass->options;
    const struct cpu_accumulator *accumulator = &plan->accumulators[pass->accumulator];
    const enum op first = __builtin_ctzll(options->ops);
    if (accumulator->reduce && options->ops == OP_BIT(first) && !options->omit_nan &&
        !options->widened && tile->outputs >= plan->lanes &&
        accumulator->reduce(result_at(tile, first, 0), places, block, first))
        return false;

    // Every block's states come to the same room, wherever its places begin.
    const struct states states = {tile->states + CPU_MAX_COLUMNS, SHORT_COLUMNS + CPU_MAX_LANES};
    accumulator->init(tile->runs, block->columns);
    accumulator->step(tile->runs, block, options);
    accumulator->seal((struct states){states.words - places[0], states.pitch}, places, tile->runs,
                      block->columns, plan->chunk.first_index);
    const int end = places[block->columns - plan->lanes] + plan->lanes;
    const int outputs = (int)lesser(end, tile->outputs) - places[0];
    if (outputs % CPU_MAX_LANES != 0)
        states_pad(states, pass->state_words, outputs);
    bool troubled = false;
    for (uint64_t ops = options->ops; ops; ops &= ops - 1) {
        const enum op op = __builtin_ctzll(ops);
        troubled |= pass_finish(result_at(tile, op, places[0]), sweep_result_size(plan, op), plan,
                                pass, op, states, outputs);
    }
    return troubled;
}
