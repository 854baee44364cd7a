// A slot is what one output keeps between chunks, in a running state and in a saved one. It has
// only the fields that its operations need, each tagged with the number of the first operation that
// does. docs/states.md fixes their words, and these maps say how an accumulator's state relates to
// them.
#pragma once

#include "kernels/ops/reduction.h"
#include "proto/total.h"

enum {
    PASS_MAX_WORDS = 18,
    NOT_KEPT = -1
};

// For one pass.
struct slot_map {
    int16_t places[PASS_MAX_WORDS]; // in the slot, of each word of the state; or NOT_KEPT
    // The first words of a float sum's state are kept as a total, which begins here; or NOT_KEPT.
    int total;
    struct total_format format;
};

struct slot_layout {
    int words;
    uint8_t field_words[OP_END]; // by tag, which is their order too; 0 for none
    struct slot_map maps[ACCUMULATOR_COUNT];
};

void slot_layout_init(struct slot_layout *layout, const struct reduction *reduction,
                      enum dtype dtype);
