// What the GPU kernels take for granted about their launches, checked without a GPU on plans of
// every size up to a whole chunk.
#include "kernels/cuda/shape.h"
#include "kernels/plan/arithmetic.h"
#include "tests/support/random.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TRIALS = 10000,
    SCRATCH_BYTES = 64 << 20,
    DEFAULT_SHARED_BYTES = 48 << 10, // for a kernel that has not asked for more
    MAX_STAGE_BYTES = 37 << 10,
    PART_OUTPUTS = 1 << 17, // of a chunk whose states outlive it
};

static const int64_t CHUNK_BYTES = INT64_C(1) << 31;

static char subject[1024]; // the task being checked

// Criterion's assertions are too slow to make millions of.
#define REQUIRE(condition)                                     \
    do {                                                       \
        if (!(condition))                                      \
            cr_assert_fail("%s\nfor %s", #condition, subject); \
    } while (0)

static void subject_describe(const struct task *task, int number)
{
    const struct plan *plan = task->plan;
    int used = snprintf(subject, sizeof subject, "trial %d: states of %d, %s at %" PRId64, number,
                        task->state_bytes, dtype_name(plan->dtype), plan->offset);
    for (const struct plan_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++)
        used +=
            snprintf(subject + used, sizeof subject - (size_t)used, ", %s %" PRId64 " by %" PRId64,
                     axis->reduced ? "reduce" : "keep", axis->extent, axis->stride);
}

// In elements, for an axis beyond those that take `span`.
static int64_t stride_draw(struct random *random, int64_t span)
{
    switch (random_between(random, 0, 7)) {
    case 0:
        return 0;
    case 1:
        return random_magnitude(random, 1, span); // overlapping windows
    case 2:
    case 3:
        return span + random_magnitude(random, 1, 64);
    case 4:
        return span * random_between(random, 2, 3);
    default:
        return span;
    }
}

static void plan_draw(struct plan *plan, struct random *random)
{
    struct view view = {.dtype = (enum dtype)random_between(random, DTYPE_NONE + 1, DTYPE_END - 1)};
    view.rank = (int)random_between(random, 1, random_chance(random, 0.25) ? VIEW_MAX_RANK : 4);
    int64_t size = dtype_size(view.dtype), span = 1, room = CHUNK_BYTES / size;
    if (random_chance(random, 0.6))
        room = random_magnitude(random, 1, room);
    if (random_chance(random, 0.5))
        view.offset = size * random_between(random, 1, 15);
    bool packed = random_chance(random, 0.5);

    for (int left = view.rank; left > 0; left--) {
        // At high ranks every axis leaves room for the others.
        int64_t most = greater(view.rank > 4 ? lesser(room, 2 + 64 / left / left) : room, 1);
        int64_t extent = left == 1 ? room : random_magnitude(random, lesser(most, 2), most);
        if (random_chance(random, 0.3))
            extent = INT64_C(1) << (63 - __builtin_clzll((uint64_t)extent));
        int64_t stride = packed ? span : stride_draw(random, span);
        view.shape[left - 1] = extent;
        view.strides[left - 1] = stride * size;
        span += (extent - 1) * stride;
        room /= extent;
    }
    // Alternating axes cannot fuse, and so make the longest walks.
    uint32_t axes = random_chance(random, 0.3) ? 0x55555U >> random_between(random, 0, 1)
                                               : (uint32_t)random_bits(random);
    struct plan built;
    plan_build(&built, &view, axes & view_all_axes(&view), random_chance(random, 0.5));
    plan_trim(plan, &built);
}

struct spot {
    int64_t offset, steps;
};

static struct spot walk_follow(const struct walk *walk, const struct walk_axis *pool,
                               int64_t number)
{
    REQUIRE(0 <= walk->first_axis && walk->first_axis <= walk->end_axis &&
            walk->end_axis <= WALK_POOL_AXES);
    struct spot spot = {0};
    for (int i = walk->first_axis; i < walk->end_axis; i++) {
        spot.offset += number % pool[i].extent.divisor * pool[i].stride;
        spot.steps += number % pool[i].extent.divisor * pool[i].step;
        number /= pool[i].extent.divisor;
    }
    return (struct spot){spot.offset + number * walk->stride, spot.steps + number * walk->step};
}

static int32_t tile_walk_offset(const struct tile_walk *walk, const struct tile_walk_axis *pool,
                                int64_t number)
{
    REQUIRE(walk->first_axis <= walk->end_axis && walk->end_axis <= TILE_POOL_AXES);
    int64_t offset =
        number * walk->stride + (number * walk->second.reciprocal >> 32) * walk->second.stride;
    for (int i = walk->first_axis; i < walk->end_axis; i++)
        offset += (number * pool[i].reciprocal >> 32) * pool[i].stride;
    return (int32_t)offset;
}

// From the plan's first element to its last.
static int64_t plan_reach(const struct plan *plan)
{
    int64_t reach = 0;
    for (int i = 0; i < plan->rank; i++)
        reach += (plan->axes[i].extent - 1) * plan->axes[i].stride;
    return reach;
}

// Whether `parts` of `length` hold `total`, with none of them empty.
static bool parts_cover(int64_t parts, int64_t length, int64_t total)
{
    return (parts - 1) * length < total && total <= parts * length;
}

static void rows_check(const struct shape *shape, const struct task *task)
{
    const struct plan *plan = task->plan;
    struct rows_params params;
    rows_params_init(&params, shape, plan);
    int64_t size = dtype_size(plan->dtype), lanes = INT64_C(1) << params.lane_bits;
    int64_t lines = plan_length(plan) / params.length, outputs = plan_outputs(plan);

    REQUIRE(plan->axes[0].reduced && plan->axes[0].stride == size);
    REQUIRE(lanes <= BLOCK_THREADS);
    REQUIRE(shape->shared_bytes >= (int64_t)BLOCK_THREADS * task->state_bytes);
    REQUIRE(shape->shared_bytes <= DEFAULT_SHARED_BYTES);
    REQUIRE((int64_t)params.split_steps * ROWS_UNITS * UNIT_BYTES <= LANE_MAX_BYTES);
    REQUIRE(params.steps == lines * params.segments.divisor);
    REQUIRE(parts_cover(shape->splits, params.split_steps, params.steps));
    REQUIRE(parts_cover(params.groups.divisor, BLOCK_THREADS / lanes, outputs));
    REQUIRE(shape->blocks == shape->splits * params.groups.divisor);

    // The segments cover a line wherever it starts within a unit.
    for (int64_t i = 0; i < lesser(lines * outputs, 64); i++) {
        int64_t start = plan->offset + walk_follow(&params.lines, params.pool, i % lines).offset +
                        walk_follow(&params.outputs, params.pool, i % outputs).offset;
        REQUIRE(start % UNIT_BYTES + params.length * size <=
                params.segments.divisor * lanes * ROWS_UNITS * UNIT_BYTES);
    }
    REQUIRE(walk_follow(&params.outputs, params.pool, outputs - 1).offset +
                walk_follow(&params.lines, params.pool, lines - 1).offset +
                (params.length - 1) * size ==
            plan_reach(plan));
}

// Every output and lane of a tile has exactly one thread.
static void seats_check(const struct tiles_params *params, const struct task *task)
{
    int64_t outputs = params->group_edge.whole[0], near = params->near.divisor;
    int64_t lanes = (int64_t)params->along.divisor * params->across.divisor;
    if (lanes > 1) {
        REQUIRE(lanes * outputs <= BLOCK_THREADS);
        REQUIRE(lanes * outputs * task->state_bytes <= params->stage_bytes);
    }
    REQUIRE(outputs <= BLOCK_THREADS || params->depth == 1);

    bool taken[BLOCK_THREADS] = {0};
    int64_t seated = 0;
    for (int64_t thread = 0; thread < BLOCK_THREADS; thread++) {
        int64_t output = thread / near / lanes * near + thread % near;
        int64_t slot = thread / near % lanes * outputs + output;
        if (output >= outputs)
            continue;
        REQUIRE(slot < BLOCK_THREADS && !taken[slot]);
        taken[slot] = true;
        seated++;
    }
    REQUIRE(seated == lesser(lanes * outputs, BLOCK_THREADS));
}

// Copies a tile as the kernel does, and sees that elements are read where they were put.
static void stage_check(const struct tiles_params *params, const struct task *task,
                        const struct tiles_shape *tiles, struct random *random)
{
    const struct plan *plan = task->plan;
    int64_t group = random_between(random, 0, params->groups - 1);
    int64_t level = random_between(random, 0, params->depth - 1);
    struct plan tile;
    tiling_tile(&tile, &tiles->tiling, plan, group, level);
    REQUIRE(tile.offset == plan->offset +
                               walk_follow(&params->group_walk, params->pool, group).offset +
                               walk_follow(&params->level_walk, params->pool, level).offset);

    static int64_t sources[MAX_STAGE_BYTES / UNIT_BYTES]; // the unit of memory that each holds
    for (size_t unit = 0; unit < params->stage_bytes / UNIT_BYTES; unit++)
        sources[unit] = -1;
    int64_t skipped = tile.offset % UNIT_BYTES;
    for (int64_t run = 0; run < params->runs; run++) {
        struct spot spot = walk_follow(&params->run_walk, params->pool, run);
        int64_t from = tile.offset + spot.offset, into = skipped + spot.steps;
        REQUIRE(into >= 0 && into + params->run_bytes <= params->stage_bytes);
        REQUIRE(into % UNIT_BYTES == from % UNIT_BYTES);
        for (int64_t unit = into / UNIT_BYTES; unit * UNIT_BYTES < into + params->run_bytes;
             unit++) {
            REQUIRE(sources[unit] == -1);
            sources[unit] = unit + (from - into) / UNIT_BYTES;
        }
    }

    const struct tile_edge *kept = &params->group_edge, *reduced = &params->level_edge;
    const uint32_t *outputs = (group + 1) % kept->period.divisor ? kept->whole : kept->last;
    const uint32_t *counts = (level + 1) % reduced->period.divisor ? reduced->whole : reduced->last;
    REQUIRE(outputs[0] == plan_outputs(&tile));
    REQUIRE((int64_t)counts[0] * counts[1] == plan_length(&tile));
    for (int sample = 0; sample < 16; sample++) {
        int64_t output = sample ? random_between(random, 0, outputs[0] - 1) : outputs[0] - 1;
        int64_t line = sample ? random_between(random, 0, counts[1] - 1) : counts[1] - 1;
        int64_t position = sample ? random_between(random, 0, counts[0] - 1) : counts[0] - 1;
        int64_t read = skipped + tile_walk_offset(&params->output_walk, params->tile_pool, output) +
                       tile_walk_offset(&params->line_walk, params->tile_pool, line) +
                       position * params->line_stride;
        REQUIRE(read >= 0 && read < params->stage_bytes);
        REQUIRE(params->reading == READ_ELEMENTS || params->line_stride == dtype_size(plan->dtype));
        REQUIRE(params->reading != READ_UNITS ||
                (read - position * params->line_stride) % UNIT_BYTES == 0);

        int64_t wanted = tile.offset;
        for (int i = 0; i < tile.rank; i++) {
            int64_t *number = i == tiles->line ? &position : tile.axes[i].reduced ? &line : &output;
            wanted += *number % tile.axes[i].extent * tile.axes[i].stride;
            *number /= tile.axes[i].extent;
        }
        REQUIRE(sources[read / UNIT_BYTES] * UNIT_BYTES + read % UNIT_BYTES == wanted);
    }
}

// A word holds fewer outputs than its width exactly if it is the last of its axis.
static void words_check(const struct tiles_params *params, const struct plan *narrow,
                        const struct tiles_shape *tiles, struct random *random)
{
    const int64_t row = params->row_words.divisor, extent = narrow->axes->extent;
    const int64_t row_tiles = divide_up(divide_up(extent, tiles->width), row);
    const int64_t group = random_between(random, 0, params->groups - 1);
    const struct tile_edge *edge = &params->group_edge;
    const uint32_t *kept = (group + 1) % edge->period.divisor ? edge->whole : edge->last;
    for (int64_t word = 0; word < kept[0]; word++) {
        const int64_t left = extent - (group % row_tiles * row + word % row) * tiles->width;
        const bool is_last = word % row == (uint16_t)kept[1];
        REQUIRE(lesser(left, tiles->width) ==
                (is_last ? (int)params->last_word_outputs : tiles->width));
    }
}

// Each block's groups follow those of the block before, and the last block has the last group.
static void taper_check(const struct tiles_params *params, struct random *random)
{
    const uint32_t blocks = params->group_blocks.divisor;
    const uint32_t block = (uint32_t)random_between(random, 0, blocks - 1);
    const struct group_span span = taper_span(&params->taper, block);
    const struct group_span last = taper_span(&params->taper, blocks - 1);
    REQUIRE(taper_span(&params->taper, 0).first == 0);
    REQUIRE(span.count > 0 &&
            taper_span(&params->taper, block + 1).first == span.first + span.count);
    REQUIRE(last.first < params->groups && last.first + last.count >= params->groups);
}

static void tiles_check(const struct shape *shape, const struct task *given, struct random *random)
{
    struct tiles_params params;
    REQUIRE(shape->tiles.stage_bytes > 0); // the search found a tile
    tiles_params_init(&params, shape, given->plan);
    struct plan wide;
    struct task seen = *given, *task = &seen;
    if (shape->tiles.width > 1) {
        words_check(&params, given->plan, &shape->tiles, random);
        plan_widen(&wide, given->plan, shape->tiles.width);
        seen.plan = &wide;
    }

    REQUIRE(params.stage_bytes % UNIT_BYTES == 0);
    REQUIRE(params.stage_bytes <= (uint32_t)task->card->stage_bytes);
    REQUIRE(params.stages >= 1 && params.stages <= TILE_MAX_STAGES);
    REQUIRE(shape->shared_bytes == (int64_t)params.stages * params.stage_bytes + STAGE_SPARE_BYTES);
    REQUIRE(params.stages * params.stage_bytes <=
            TILE_MIN_STAGES * (uint32_t)task->card->stage_bytes);
    REQUIRE(params.short_length <= SHORT_MAX_LENGTH);
    REQUIRE(params.short_length == 0 || (params.depth == 1 && task->direct && !task->careful));
    REQUIRE(INT64_C(1) << params.run_thread_bits <= WARP_THREADS);
    REQUIRE(parts_cover(shape->splits, params.block_levels, params.depth));
    taper_check(&params, random);
    REQUIRE(shape->blocks == shape->splits * params.group_blocks.divisor);

    const int64_t line = params.level_edge.whole[0];
    const int64_t turn =
        params.reading == READ_WORDS ? tile_packed_batch(dtype_size(task->plan->dtype)) : 1;
    int64_t share = lesser(divide_up(line, params.along.divisor * turn) * turn, line) *
                    divide_up(params.level_edge.whole[1], params.across.divisor);
    REQUIRE(share * params.block_levels * dtype_size(task->plan->dtype) <= LANE_MAX_BYTES);
    seats_check(&params, task);
    stage_check(&params, task, &shape->tiles, random);
}

static void card_check(const struct card *card)
{
    const char *chosen = getenv("AXFOLD_TEST_SEED");
    uint64_t seed = chosen ? strtoull(chosen, NULL, 10) : 1;
    int by_rows = 0, split = 0, wide = 0;
    for (int number = 0; number < TRIALS; number++) {
        struct random random = random_start(seed, (uint64_t)number);
        struct plan plan;
        plan_draw(&plan, &random);
        struct task task = {.card = card, .plan = &plan};
        task.state_bytes = 8 * (int)random_between(&random, 2, PASS_MAX_WORDS);
        task.crowded = random_chance(&random, 0.5);
        task.careful = random_chance(&random, 0.2);
        task.indexed = random_chance(&random, 0.2);
        task.direct = random_chance(&random, 0.8);
        subject_describe(&task, number);

        struct shape shape;
        if (shape_by_rows(&shape, &task)) {
            rows_check(&shape, &task);
        } else {
            shape_by_tiles(&shape, &task);
            tiles_check(&shape, &task, &random);
        }
        REQUIRE(shape.blocks >= 1 && shape.blocks <= INT32_MAX);
        // A chunk that is a whole reduction needs no states unless its shape splits it.
        if (shape.splits > 1 || plan_outputs(&plan) <= PART_OUTPUTS)
            REQUIRE(shape.splits * plan_outputs(&plan) * task.state_bytes <= card->scratch_bytes);
        by_rows += shape.by_rows;
        wide += !shape.by_rows && shape.tiles.width > 1;
        split += shape.splits > 1;
    }
    cr_expect(
        by_rows > TRIALS / 50 && by_rows < TRIALS / 2 && split > TRIALS / 10 && wide > TRIALS / 500,
        "the plans miss a kind of shape: %d by rows, %d split, %d wide", by_rows, split, wide);
}

static struct card card_make(int multiprocessors, int shared_kib, int reserved_kib)
{
    struct card card = {.multiprocessors = multiprocessors,
                        .shared_bytes = (shared_kib - reserved_kib) << 10,
                        .scratch_bytes = SCRATCH_BYTES};
    card_fit_tiles(&card, shared_kib << 10, reserved_kib << 10);
    return card;
}

Test(shape, suits_the_kernels_on_a_large_card)
{
    const struct card hopper = card_make(132, 228, 1);
    card_check(&hopper);
}

Test(shape, suits_the_kernels_on_a_small_card)
{
    const struct card turing = card_make(14, 64, 0);
    card_check(&turing);
}

Test(shape, plans_for_the_blocks_that_shared_memory_holds)
{
    static const struct {
        int shared_kib, reserved_kib, blocks, stage_kib;
    } cards[] = {{64, 0, 2, 15}, {100, 1, 3, 16}, {164, 1, 3, 26}, {228, 1, 3, 37}};
    for (size_t i = 0; i < sizeof cards / sizeof *cards; i++) {
        const struct card card = card_make(1, cards[i].shared_kib, cards[i].reserved_kib);
        cr_expect_eq(card.tile_blocks, cards[i].blocks);
        cr_expect_eq(card.stage_bytes, cards[i].stage_kib << 10);
    }
}
