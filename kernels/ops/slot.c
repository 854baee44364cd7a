#include "kernels/ops/slot.h"

#include <assert.h>

#define X(name, words) static_assert((words) <= PASS_MAX_WORDS, "the state of " #name);
ACCUMULATOR_LIST(X)
PAIR_ACCUMULATOR_LIST(X)
#undef X

enum {
    INTEGER_SUM_WORDS = 3,
    OP_MAX_FIELDS = 2
};

// A field, as some words of an accumulator's state. A total has none of them.
struct field {
    enum op tag;
    int first;
    int words;
};

// Returns how many fields the operation reads. Most read their accumulator's whole state.
static int op_fields(struct field fields[OP_MAX_FIELDS], enum op op, bool weighted,
                     enum dtype dtype)
{
    const bool floats = dtype_kind(dtype) == KIND_FLOAT;
    const enum accumulator accumulator = op_accumulator(op, weighted);
    enum op tag = OP_NONE + 1;
    while (op_accumulator(tag, weighted) != accumulator)
        tag++;
    fields[0] = (struct field){tag, 0, accumulator_words(accumulator)};

    if (accumulator == ACCUMULATOR_sum || accumulator == ACCUMULATOR_magnitudes) {
        fields[0].words = floats ? 0 : INTEGER_SUM_WORDS;
    } else if (accumulator == ACCUMULATOR_moments && !floats) {
        fields[1] = (struct field){OP_SUM, 0, INTEGER_SUM_WORDS};
        fields[0] = (struct field){tag, INTEGER_SUM_WORDS, fields[0].words - INTEGER_SUM_WORDS};
        return 2;
    } else if (op == OP_ABSMAX && !floats) {
        fields[0] = (struct field){OP_MIN, 0, 1};
        fields[1] = (struct field){OP_MAX, 1, 1};
        return 2;
    } else if (accumulator == ACCUMULATOR_extremes) {
        fields[0] = (struct field){op, (int)(op - OP_MIN), 1};
    } else if (accumulator == ACCUMULATOR_counts) {
        fields[0] = (struct field){op, op == OP_COUNT ? 0 : op == OP_COUNT_NAN ? 1 : 2, 1};
    }
    return 1;
}

// Where an operation's accumulator begins in the state of its pass.
static int part_offset(const struct pass *pass, enum op op)
{
    static const enum accumulator parts[] = {
#define X(name) ACCUMULATOR_##name,
        SUMMARY_PARTS(X)
#undef X
    };
    int offset = 0;
    for (size_t i = 0; pass->accumulator == ACCUMULATOR_summary &&
                       i < sizeof parts / sizeof *parts && parts[i] != op_accumulator(op, false);
         i++)
        offset += accumulator_words(parts[i]);
    return offset;
}

static void map_fill(struct slot_map *map, const struct pass *pass, const int *starts,
                     enum dtype dtype)
{
    for (int word = 0; word < PASS_MAX_WORDS; word++)
        map->places[word] = NOT_KEPT;
    map->total = NOT_KEPT;
    map->format = total_format_of(dtype);
    for (uint64_t ops = pass->options.ops; ops; ops &= ops - 1) {
        const enum op op = __builtin_ctzll(ops);
        struct field fields[OP_MAX_FIELDS];
        for (int i = op_fields(fields, op, pass->options.weighted, dtype); i-- > 0;) {
            int16_t *places = map->places + part_offset(pass, op) + fields[i].first;
            for (int word = 0; word < fields[i].words; word++)
                places[word] = (int16_t)(starts[fields[i].tag] + word);
            if (fields[i].words == 0)
                map->total = starts[fields[i].tag];
        }
    }
}

void slot_layout_init(struct slot_layout *layout, const struct reduction *reduction,
                      enum dtype dtype)
{
    memset(layout->field_words, 0, sizeof layout->field_words);
    for (int pass = 0; pass < reduction->pass_count; pass++) {
        for (uint64_t ops = reduction->passes[pass].options.ops; ops; ops &= ops - 1) {
            struct field fields[OP_MAX_FIELDS];
            for (int i = op_fields(fields, __builtin_ctzll(ops),
                                   reduction->passes[pass].options.weighted, dtype);
                 i-- > 0;)
                layout->field_words[fields[i].tag] =
                    (uint8_t)(fields[i].words ? fields[i].words : total_format_of(dtype).words);
        }
    }
    int starts[OP_END];
    layout->words = 0;
    for (enum op tag = OP_NONE; tag < OP_END; tag++) {
        starts[tag] = layout->words;
        layout->words += layout->field_words[tag];
    }
    for (int pass = 0; pass < reduction->pass_count; pass++)
        map_fill(&layout->maps[pass], &reduction->passes[pass], starts, dtype);
}
