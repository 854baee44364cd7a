// What becomes of the states of a group of outputs: they join those of other chunks in their slots,
// or are finished into results.
#pragma once

#include "kernels/cpu/sweep.h"
#include "kernels/devices/pool.h"
#include "kernels/ops/slot.h"

struct delivery {
    const struct sweep_plan *plan;
    const struct target *target;
    bool carries;      // there are slots, and then:
    struct plan slots; // the chunk, with the places of its slots as its outputs
    struct slot_layout layout;
};

void delivery_init(struct delivery *delivery, const struct sweep_plan *plan,
                   const struct target *target);
// It may change the states. Returns whether some output is in trouble, and so must be mended.
bool delivery_take(const struct delivery *delivery, int64_t group, struct states states,
                   int outputs);
// Repairs the group's float sums, on the pool if there is one. Returns 0, RESULT_OVERFLOWED for
// integers, or a failure to read.
int delivery_mend(const struct delivery *delivery, int64_t group, struct pool *pool);

// One pass's words of one output, between its slot and a column of states.
static inline void slot_read(struct states states, int column, const int64_t *slot,
                             const struct slot_map *map, int words)
{
    for (int word = 0; word < words; word++)
        states.words[word * states.pitch + column] =
            map->places[word] == NOT_KEPT ? 0 : slot[map->places[word]];
}

static inline void slot_write(int64_t *slot, const struct slot_map *map, int words,
                              struct states states, int column)
{
    for (int word = 0; word < words; word++)
        if (map->places[word] != NOT_KEPT)
            slot[map->places[word]] = states.words[word * states.pitch + column];
}
