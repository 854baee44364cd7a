#include "kernels/ops/reduction.h"

#include <float.h>
#include <math.h>

static const enum accumulator op_accumulators[OP_END] = {
#define X(constant, number, name, result, accumulator, traits) [number] = ACCUMULATOR_##accumulator,
    OP_LIST(X)
#undef X
};

static const struct {
    int words;
    int index_word;
} states[ACCUMULATOR_COUNT] = {
#define X(name, words) [ACCUMULATOR_##name] = {words, INDEX_WORD_##name},
    ACCUMULATOR_LIST(X) PAIR_ACCUMULATOR_LIST(X)
#undef X
};

enum accumulator op_accumulator(enum op op, bool weighted)
{
    const enum accumulator plain = op_accumulators[op];
    return !weighted                      ? plain
           : plain == ACCUMULATOR_sum     ? ACCUMULATOR_weighted_sum
           : plain == ACCUMULATOR_moments ? ACCUMULATOR_weighted_moments
                                          : ACCUMULATOR_none;
}

int accumulator_words(enum accumulator accumulator)
{
    return states[accumulator].words;
}

struct limit limit_of(double real)
{
    float narrow = real > FLT_MAX ? INFINITY : (float)real;
    return (struct limit){.real = real,
                          .whole = real < 0x1p64 ? (uint64_t)real : UINT64_MAX,
                          .narrow = narrow > real ? nextafterf(narrow, 0) : narrow};
}

// Two or more of the summary's parts share its one pass.
static void summary_absorb(uint64_t ops[ACCUMULATOR_COUNT])
{
    static const enum accumulator parts[] = {
#define X(name) ACCUMULATOR_##name,
        SUMMARY_PARTS(X)
#undef X
    };
    enum {
        PART_COUNT = sizeof parts / sizeof *parts
    };

    int needed = 0;
    for (int i = 0; i < PART_COUNT; i++)
        needed += ops[parts[i]] != 0;
    for (int i = 0; i < PART_COUNT && needed > 1; i++) {
        ops[ACCUMULATOR_summary] |= ops[parts[i]];
        ops[parts[i]] = 0;
    }
}

void reduction_init(struct reduction *reduction, const struct reduction_options *options)
{
    uint64_t ops[ACCUMULATOR_none + 1] = {0};
    *reduction = (struct reduction){0};
    for (enum op op = OP_NONE + 1; op < OP_END; op++) {
        if (options->ops & OP_BIT(op)) {
            ops[op_accumulator(op, options->weighted)] |= OP_BIT(op);
            reduction->indexed |= op_gives_index(op) || op_traits(op) & OP_TOP;
            reduction->paired |= op_traits(op) & OP_PAIR || options->weighted;
        }
    }
    summary_absorb(ops);

    int words = 0;
    for (enum accumulator accumulator = 0; accumulator < ACCUMULATOR_COUNT; accumulator++) {
        if (!ops[accumulator])
            continue;
        struct pass *pass = &reduction->passes[reduction->pass_count++];
        *pass = (struct pass){accumulator, *options, states[accumulator].words, words,
                              states[accumulator].index_word};
        pass->options.ops = ops[accumulator];
        words += pass->state_words;
    }
    reduction->state_bytes = words * sizeof(int64_t);
}

bool reduction_may_overflow(const struct reduction *reduction, enum dtype dtype, int64_t length)
{
    const int spare_bits = 63 - 8 * dtype_size(dtype);
    const bool sum_may = spare_bits < 0 ? length > 1 : length > INT64_C(1) << spare_bits;
    bool may = false;
    for (const struct pass *pass = reduction->passes;
         pass < reduction->passes + reduction->pass_count; pass++)
        may |= pass->options.ops & OP_BIT(OP_PROD) ||
               (pass->options.ops & OP_BIT(OP_SUM) && !pass->options.widened && sum_may);
    return may && !reduction->paired && dtype_kind(dtype) != KIND_FLOAT;
}
