#include "kernels/cpu/delivery.h"

#include "kernels/cpu/repair.h"
#include "kernels/devices/transfer.h"

#include <errno.h>
#include <stdlib.h>

// Where a group's outputs go.
struct places {
    int64_t first;
    bool consecutive;
    int64_t offsets[CPU_MAX_COLUMNS]; // unless consecutive
};

static void outputs_list(int64_t *offsets, const struct plan *tile)
{
    int64_t count = 1;
    offsets[0] = 0;
    for (int i = 0; i < tile->rank; i++) {
        const struct plan_axis axis = tile->axes[i];
        if (axis.reduced)
            continue;
        for (int64_t place = 1; place < axis.extent; place++)
            for (int64_t j = 0; j < count; j++)
                offsets[place * count + j] = offsets[j] + place * axis.step;
        count *= axis.extent;
    }
}

static void places_find(struct places *places, const struct delivery *delivery,
                        const struct plan *numbered, int64_t group)
{
    struct plan tile;
    tiling_tile(&tile, &delivery->plan->tiling, numbered, group, 0);
    places->first = tile.first_output;
    places->consecutive = outputs_are_consecutive(&tile);
    if (!places->consecutive)
        outputs_list(places->offsets, &tile);
}

static inline int64_t places_at(const struct places *places, int output)
{
    // NOLINTNEXTLINE(clang-analyzer-core.U*,clang-analyzer-core.u*): all of a tile's are listed
    return places->first + (places->consecutive ? output : places->offsets[output]);
}

#define STORE(type)                   \
    for (int i = 0; i < outputs; i++) \
    ((type *)result)[offsets[i]] = (type)bits[i]

static void result_scatter(void *restrict result, int size, const int64_t *offsets,
                           const int64_t *bits, int outputs)
{
    if (size == 1)
        STORE(uint8_t);
    else if (size == 2)
        STORE(uint16_t);
    else if (size == 4)
        STORE(uint32_t);
    else
        STORE(uint64_t);
}

void delivery_init(struct delivery *delivery, const struct sweep_plan *plan,
                   const struct target *target)
{
    delivery->plan = plan;
    delivery->target = target;
    delivery->carries = !target->first || !target->last;
    if (!delivery->carries)
        return;
    delivery->slots = plan->chunk;
    if (!target->states_span_result)
        plan_number_outputs(&delivery->slots, &plan->chunk);
    slot_layout_init(&delivery->layout, plan->reduction, plan->chunk.dtype);
}

// One pass over one group.
struct parcel {
    const struct delivery *delivery;
    const struct pass *pass;
    const struct slot_map *map; // if it carries
    int outputs;
    struct places results, slots;
};

static void parcel_open(struct parcel *parcel, const struct delivery *delivery, int64_t group,
                        int outputs)
{
    parcel->delivery = delivery;
    parcel->outputs = outputs;
    places_find(&parcel->results, delivery, &delivery->plan->chunk, group);
    if (delivery->carries)
        places_find(&parcel->slots, delivery, &delivery->slots, group);
}

static void parcel_turn_to(struct parcel *parcel, int pass)
{
    parcel->pass = &parcel->delivery->plan->reduction->passes[pass];
    parcel->map = parcel->delivery->carries ? &parcel->delivery->layout.maps[pass] : NULL;
}

static int64_t *parcel_slot(const struct parcel *parcel, int output)
{
    const struct delivery *delivery = parcel->delivery;
    return (int64_t *)ref_address(delivery->target->states) +
           places_at(&parcel->slots, output) * delivery->layout.words;
}

// ---- Taking

// Returns whether any is left to a repair.
static bool totals_carry(const struct parcel *parcel, struct states states)
{
    bool pending = false;
    for (int i = 0; i < parcel->outputs; i++) {
        int64_t *total = parcel_slot(parcel, i) + parcel->map->total, state[SUM_WORDS];
        if (parcel->delivery->target->first)
            total_clear(total, parcel->map->format);
        for (int word = 0; word < SUM_WORDS; word++)
            state[word] = states.words[word * states.pitch + i];
        pending |= !total_add_state(total, parcel->map->format, state);
    }
    return pending;
}

static void words_carry(const struct parcel *parcel, struct states states)
{
    const struct delivery *delivery = parcel->delivery;
    const int words = parcel->pass->state_words;
    if (!delivery->target->first) {
        int64_t room[PASS_MAX_WORDS * STATES_PITCH];
        const struct states earlier = {room, STATES_PITCH};
        for (int i = 0; i < parcel->outputs; i++)
            slot_read(earlier, i, parcel_slot(parcel, i), parcel->map, words);
        states_pad(earlier, words, parcel->outputs);
        delivery->plan->mergers[parcel->pass->accumulator].merge(states, earlier, parcel->outputs);
    }
    for (int i = 0; i < parcel->outputs && !delivery->target->last; i++)
        slot_write(parcel_slot(parcel, i), parcel->map, words, states, i);
}

static void total_finish(const struct parcel *parcel, int output, const int64_t *total)
{
    const struct delivery *delivery = parcel->delivery;
    for (uint64_t ops = parcel->pass->options.ops & TOTAL_OPS; ops; ops &= ops - 1) {
        const enum op op = __builtin_ctzll(ops);
        total_store(ref_address(delivery->target->results[op]), places_at(&parcel->results, output),
                    sweep_result_size(parcel->delivery->plan, op), op, total,
                    total_format_of(delivery->plan->chunk.dtype));
    }
}

static bool states_finish(const struct parcel *parcel, struct states states, uint64_t ops)
{
    const struct delivery *delivery = parcel->delivery;
    const struct places *places = &parcel->results;
    bool troubled = false;
    for (; ops; ops &= ops - 1) {
        const enum op op = __builtin_ctzll(ops);
        const int size = sweep_result_size(parcel->delivery->plan, op);
        char *result = (char *)ref_address(delivery->target->results[op]) + places->first * size;
        int64_t bits[CPU_MAX_COLUMNS];
        troubled |= places->consecutive ? pass_finish(result, size, delivery->plan, parcel->pass,
                                                      op, states, parcel->outputs)
                                        : pass_finish(bits, sizeof *bits, delivery->plan,
                                                      parcel->pass, op, states, parcel->outputs);
        if (!places->consecutive)
            result_scatter(result, size, places->offsets, bits, parcel->outputs);
    }
    return troubled;
}

static void indices_look_up(const struct parcel *parcel, struct states states)
{
    int64_t *indices = states.words + parcel->pass->index_word * states.pitch;
    for (int i = 0; i < parcel->outputs; i++)
        if (indices[i] != INT64_MAX)
            indices[i] = index_look_up(parcel->delivery->plan->index_list,
                                       places_at(&parcel->results, i), indices[i]);
}

static bool parcel_take(const struct parcel *parcel, struct states states)
{
    if (parcel->delivery->plan->index_list && parcel->pass->index_word != NO_INDEX)
        indices_look_up(parcel, states);
    const bool has_totals = parcel->map && parcel->map->total != NOT_KEPT;
    const uint64_t other_ops = parcel->pass->options.ops & ~(has_totals ? TOTAL_OPS : 0);
    const bool pending = has_totals && totals_carry(parcel, states);
    if (parcel->map && other_ops)
        words_carry(parcel, states);
    if (!parcel->delivery->target->last)
        return pending;
    for (int i = 0; has_totals && i < parcel->outputs; i++)
        total_finish(parcel, i, parcel_slot(parcel, i) + parcel->map->total);
    return states_finish(parcel, states, other_ops) || pending;
}

bool delivery_take(const struct delivery *delivery, int64_t group, struct states states,
                   int outputs)
{
    struct parcel parcel;
    parcel_open(&parcel, delivery, group, outputs);
    bool troubled = false;
    for (int pass = 0; pass < delivery->plan->reduction->pass_count; pass++) {
        parcel_turn_to(&parcel, pass);
        troubled |= parcel_take(&parcel, states_of_pass(states, parcel.pass));
    }
    return troubled;
}

// ---- Mending

static bool output_is_marked(const struct parcel *parcel, int output)
{
    if (parcel->map)
        return parcel_slot(parcel, output)[parcel->map->total + TOTAL_FLAGS] & TOTAL_PENDING;
    bool marked = false;
    for (uint64_t ops = parcel->pass->options.ops & TOTAL_OPS; ops; ops &= ops - 1) {
        const enum op op = __builtin_ctzll(ops);
        marked |= result_is_doubtful(ref_address(parcel->delivery->target->results[op]),
                                     places_at(&parcel->results, output),
                                     sweep_result_size(parcel->delivery->plan, op));
    }
    return marked;
}

static int parcel_repair(const struct parcel *parcel, int64_t group, struct pool *pool)
{
    const struct delivery *delivery = parcel->delivery;
    const struct total_format format = total_format_of(delivery->plan->chunk.dtype);
    struct repair repair = {
        .plan = delivery->plan, .options = &parcel->pass->options, .group = group};
    for (int i = 0; i < parcel->outputs; i++)
        repair.numbers[i] = (int16_t)(output_is_marked(parcel, i) ? repair.count++ : NOT_REPAIRED);
    if (repair.count == 0)
        return 0;
    int64_t *totals = calloc((size_t)repair.count * (size_t)format.words, sizeof *totals);
    const int error = totals ? repair_run(totals, &repair, pool) : ENOMEM;
    for (int i = 0; i < parcel->outputs && !error; i++) {
        if (repair.numbers[i] == NOT_REPAIRED)
            continue;
        const int64_t *total = totals + repair.numbers[i] * format.words;
        if (parcel->map) {
            int64_t *kept = parcel_slot(parcel, i) + parcel->map->total;
            total_settle(kept, format, total);
            total = kept;
        }
        if (delivery->target->last)
            total_finish(parcel, i, total);
    }
    free(totals);
    return error;
}

int delivery_mend(const struct delivery *delivery, int64_t group, struct pool *pool)
{
    const struct sweep_plan *plan = delivery->plan;
    if (dtype_kind(plan->chunk.dtype) != KIND_FLOAT)
        return RESULT_OVERFLOWED;
    struct plan tile;
    struct parcel parcel;
    tiling_tile(&tile, &plan->tiling, &plan->chunk, group, 0);
    parcel_open(&parcel, delivery, group, (int)plan_outputs(&tile));
    int error = 0;
    for (int pass = 0; pass < plan->reduction->pass_count && !error; pass++) {
        parcel_turn_to(&parcel, pass);
        if (pass_may_need_repair(parcel.pass, plan->chunk.dtype))
            error = parcel_repair(&parcel, group, pool);
    }
    return error;
}
