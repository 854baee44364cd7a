// Chooses the tiles kernel's tile, by estimating what a few dozen candidates would cost.
#include "kernels/cuda/shape.h"
#include "kernels/cuda/stage.h"
#include "kernels/plan/arithmetic.h"

#include <math.h>
#include <stdlib.h>

enum {
    SHORT_MIN_OUTPUTS = 512, // fewer leave most warps idle
    SHORT_MAX_LINE = 32,
    MIN_TILE_BYTES = 4096,
    SPLIT_TILES = 16, // for each word of the state that a split leaves to be merged
    BRIEF_BLOCK_TILES = 4,
    LAST_BLOCK_TILES = 2,
    INPUT_PER_STATE = 128, // bytes read for each byte of partial state
};

// A multiprocessor's rates, for each of its cycles.
static const double MEMORY_BYTES = 18;
static const double INSTRUCTIONS = 3;
static const double SHARED_BYTES = 128;
// What the two ends of a run cost, in bytes.
static const double ALIGNED_RUN_COST = 16;
static const double RAGGED_RUN_COST = 56;
// A warp's instructions for each...
static const double PER_ELEMENT = 4.5;
static const double PER_PACKED_ELEMENT = 3.5;
static const double PER_BATCH = 14;
static const double PER_LINE = 24;
static const double PER_OUTPUT = 60;
static const double PER_TILE = 30;
static const double PER_RUN = 12;
static const double PER_SHORT_OUTPUT = 20;
static const double PER_MERGED_WORD = 12;
// The least that a tile takes, in cycles, however little it holds.
static const double TILE_LATENCY = 600;
static const double BARRIER_LATENCY = 40;
// To start the copy of a run.
static const double BULK_RUN_CYCLES = 14;
static const double SHORT_RUN_CYCLES = 38;

struct search {
    const struct task *task;
    int width;
    int64_t capacity; // elements in a tile
    struct shape best;
    double least;
};

// The most elements that one thread takes from a tile for one output.
static int64_t tiles_share(const struct tiles_shape *tiles)
{
    int64_t line = tiles->tiling.extents[tiles->line];
    // Lanes that read words take whole batches in turn.
    int64_t share = lesser(round_up(divide_up(line, tiles->along), tile_packed_batch(1)), line);
    return share * divide_up(tiles->tiling.length / line, tiles->across);
}

// Whether a tile's places in the result are within 32 bits of each other.
static bool tiles_steps_fit(const struct tiles_shape *tiles, const struct plan *plan)
{
    int64_t span = 0;
    for (int i = 0; i < plan->rank; i++)
        if (!plan->axes[i].reduced)
            span += (tiles->tiling.extents[i] - 1) * llabs(plan->axes[i].step);
    return span <= INT32_MAX;
}

static void tiles_assign_lanes(struct tiles_shape *tiles, const struct plan *plan, int64_t lanes)
{
    const struct tiling *tiling = &tiles->tiling;
    tiles->line = -1;
    for (int i = 0; i < plan->rank; i++)
        if (plan->axes[i].reduced &&
            (tiles->line < 0 || tiling->extents[i] > tiling->extents[tiles->line]))
            tiles->line = i;

    // Lanes go across lines first, so that each keeps long batches.
    int64_t line = tiling->extents[tiles->line];
    int64_t lines = tiling->length / line;
    int64_t along = lines >= lanes ? 1 : clamp(lanes / lines, 1, divide_up(line, 4));
    tiles->along = (int)along;
    tiles->across = (int)lesser(lines, lanes / along);
}

// Longer lines do better in long batches, but for strided floats whose batches are dear.
static bool tiles_suit_short(const struct tiles_shape *tiles, const struct task *task)
{
    const struct tiling *tiling = &tiles->tiling;
    const bool dear =
        task->crowded && dtype_kind(task->plan->dtype) == KIND_FLOAT && tiles->line > 0;
    return task->direct && !task->careful && tiles->width == 1 &&
           tiling->outputs >= SHORT_MIN_OUTPUTS && tiling->length <= SHORT_MAX_LENGTH &&
           (tiling->extents[tiles->line] <= SHORT_MAX_LINE || dear);
}

static void shape_share_out(struct shape *shape, const struct task *task)
{
    struct tiles_shape *tiles = &shape->tiles;
    const struct tiling *tiling = &tiles->tiling;
    int size = dtype_size(task->plan->dtype);
    int64_t resident = (int64_t)task->card->multiprocessors *
                       lesser(task->card->tile_blocks,
                              tiles_blocks(task->state_bytes / 8, tiles->width, task->crowded));
    int64_t worthwhile = divide_up((int64_t)INPUT_PER_STATE * task->state_bytes * tiles->width,
                                   tiling->length * size);

    tiles->block_levels =
        split_length(task, tiling->depth, tiling->groups, resident,
                     greater(worthwhile, (int64_t)SPLIT_TILES * task->state_bytes / 8),
                     greater(LANE_MAX_BYTES / size / tiles_share(tiles), 1));
    shape->splits = divide_up(tiling->depth, tiles->block_levels);
    tiles->taper = (struct taper){(uint32_t)resident, 1, 1};
    // What memory bounds does better in brief blocks, which keep the card on neighbouring pages.
    if (shape->splits == 1 && tiling->depth < BRIEF_BLOCK_TILES) {
        const int64_t half = divide_up(tiling->groups, 2 * resident);
        tiles->taper.first = (uint32_t)(tiles->is_short ? lesser(half, BRIEF_BLOCK_TILES) : half);
        tiles->taper.least = (uint32_t)divide_up(LAST_BLOCK_TILES, tiling->depth);
    }
    shape->blocks = taper_blocks(&tiles->taper, (uint32_t)tiling->groups) * shape->splits;
}

// What the busiest lane does for one line.
struct line_work {
    int64_t batches;
    int64_t packed; // elements
    int64_t loose;  // elements that are read singly
    int64_t reads;
};

static struct line_work line_work_of(const struct tiles_shape *tiles, int size)
{
    const int64_t line = tiles->tiling.extents[tiles->line], batch = tile_packed_batch(size);
    struct line_work work = {.loose = divide_up(line, tiles->along)};
    if (tiles->reading == READ_UNITS) {
        work.batches = line / tiles->along / batch;
        work.loose -= work.batches * batch;
        work.reads = work.batches * batch * size / UNIT_BYTES;
    } else if (tiles->reading == READ_WORDS) {
        work.loose = line % batch > TILE_LOOSE_ELEMENTS ? 0 : line % batch;
        work.batches = divide_up(line - work.loose, tiles->along * batch);
        // Lanes that share a warp wait for the one that takes the masked end.
        if (tiles->near < WARP_THREADS && line % batch > work.loose)
            work.batches = divide_up(line / batch, tiles->along) + 1;
        work.reads = work.batches * (batch * size / 4 + 1);
    }
    work.packed = work.batches * batch;
    work.batches +=
        work.loose / tile_batch(size) + work.loose % tile_batch(size) / 4 + work.loose % 4;
    work.reads += work.loose;
    return work;
}

// In one multiprocessor's cycles, summed over all tiles.
static double shape_cost(const struct shape *shape, const struct task *task, int read_cycles)
{
    const struct tiles_shape *tiles = &shape->tiles;
    const struct tiling *tiling = &tiles->tiling;
    int64_t lanes = (int64_t)tiles->along * tiles->across;
    int64_t line = tiling->extents[tiles->line];
    const struct line_work work = line_work_of(tiles, dtype_size(task->plan->dtype));
    double lines_per_thread = (double)divide_up(tiling->length / line, tiles->across);
    double warps = (double)divide_up(tiling->outputs * lanes, WARP_THREADS);
    double ends = (double)shape->splits / (double)tiling->depth; // of an output, for each tile
    double words = task->state_bytes / 8.0;

    double bytes = (double)(tiles->runs * tiles->run_bytes);
    double partials = shape->splits > 1
                          ? 3 * ends * (double)tiling->outputs * tiles->width * task->state_bytes
                          : 0;
    double memory = (bytes + partials +
                     (double)tiles->runs * (tiles->aligned ? ALIGNED_RUN_COST : RAGGED_RUN_COST)) /
                    MEMORY_BYTES;
    double instructions = warps * lines_per_thread *
                              (PER_LINE + (double)work.batches * PER_BATCH * tiles->width +
                               (double)work.loose * (PER_ELEMENT + 3 * (tiles->width - 1)) +
                               (double)work.packed * PER_PACKED_ELEMENT) +
                          ends * tiles->width *
                              ((double)divide_up(tiling->outputs, WARP_THREADS) * PER_OUTPUT +
                               (lanes > 1 ? warps * words * PER_MERGED_WORD : 0)) +
                          (double)tiles->runs * PER_RUN + PER_TILE * BLOCK_THREADS / WARP_THREADS;
    if (tiles->is_short)
        instructions = warps * (PER_SHORT_OUTPUT + (double)tiling->length * PER_ELEMENT) +
                       (double)tiles->runs * PER_RUN + PER_TILE * BLOCK_THREADS / WARP_THREADS;
    double issue = instructions / INSTRUCTIONS;
    double shared =
        warps * lines_per_thread * (double)work.reads * read_cycles + bytes / SHARED_BYTES;
    // Idle warps leave the others less to hide their latency behind.
    double latency = TILE_LATENCY + ends * BARRIER_LATENCY * log2((double)lanes) +
                     issue * (fmax(BLOCK_THREADS / (WARP_THREADS * warps), 1) - 1) / 2;

    double copying = (double)tiles->runs *
                     (tiles->run_bytes >= BULK_RUN_BYTES ? BULK_RUN_CYCLES : SHORT_RUN_CYCLES);
    double slowest = fmax(fmax(fmax(memory, copying), latency), fmax(issue, shared));
    double tile_count = (double)tiling->groups * (double)tiling->depth;
    double unused = fmax((double)task->card->multiprocessors / (double)shape->blocks, 1);
    return (slowest + 0.15 * (memory + issue + shared + latency)) * tile_count * unused;
}

// Returns whether no other way to place the same threads can be better.
static bool search_offer(struct search *search, struct shape *shape)
{
    const struct task *task = search->task;
    struct tiles_shape *tiles = &shape->tiles;
    int size = dtype_size(task->plan->dtype);
    tiles->reading = task->careful || tiles->is_short || tiles->width > 1
                         ? READ_ELEMENTS
                         : stage_reading(tiles, task->plan);
    if (tiles->stage_bytes > task->card->stage_bytes || shape_cost(shape, task, 1) >= search->least)
        return false;
    tiles->shuffle = 0;
    int cycles = stage_read_cycles(tiles, task->plan);
    if (tiles->reading == READ_UNITS && !task->indexed) {
        tiles->shuffle = tile_packed_batch(size) * size / UNIT_BYTES - 1;
        int shuffled = stage_read_cycles(tiles, task->plan);
        tiles->shuffle *= shuffled < cycles;
        cycles = (int)lesser(cycles, shuffled);
    }
    double cost = shape_cost(shape, task, cycles);
    if (cost < search->least) {
        search->least = cost;
        search->best = *shape;
    }
    return cycles <= divide_up(tiles->reading == READ_UNITS ? UNIT_BYTES : size, 4);
}

// Threads may go first through the outputs that lie within a line's stride, or through all outputs.
static bool search_orders(struct search *search, struct shape *shape)
{
    const struct plan *plan = search->task->plan;
    struct tiles_shape *tiles = &shape->tiles;
    int all = (int)lesser(tiles->tiling.outputs, BLOCK_THREADS);
    tiles->near = 1;
    for (int i = 0; i < tiles->line; i++)
        if (!plan->axes[i].reduced)
            tiles->near *= (int)tiles->tiling.extents[i];
    if (tiles->along * tiles->across > 1 && tiles->near != all && search_offer(search, shape))
        return true;
    tiles->near = all;
    return search_offer(search, shape);
}

// Tries ever shorter runs, with padding between them, until a warp crowds no bank.
static void search_banks(struct search *search, struct shape *shape)
{
    const struct plan *plan = search->task->plan;
    struct tiles_shape *tiles = &shape->tiles;
    if (search_orders(search, shape))
        return;
    for (int rank = tiles->run_rank; rank > 0; rank--) {
        for (int skew = UNIT_BYTES; skew <= 4 * UNIT_BYTES; skew *= 2) {
            stage_lay_out(tiles, plan, rank, skew);
            if (tiles->runs > 1 && search_orders(search, shape))
                return;
        }
    }
}

// Fills a tile with up to `outputs`, and with as much of their reductions as fits.
static void search_try(struct search *search, int64_t outputs, bool balanced)
{
    const struct plan *plan = search->task->plan;
    struct shape shape = {.tiles.width = search->width};
    struct tiles_shape *tiles = &shape.tiles;
    struct tiling *tiling = &tiles->tiling;

    tiling_fill(tiling, plan, outputs, 1);
    if (balanced)
        tiling_balance(tiling, plan);
    outputs = tiling->outputs;
    // Lanes merge their states within a stage.
    int64_t threads =
        lesser(BLOCK_THREADS, search->task->card->stage_bytes / search->task->state_bytes);
    int64_t lanes = greater(threads / outputs, 1);
    for (int64_t length = greater(search->capacity / outputs, 1);;) {
        int64_t unit = length >= lanes * TILE_BATCH ? lanes * TILE_BATCH
                       : length >= lanes            ? lanes
                                                    : 1;
        tiling_fill(tiling, plan, outputs,
                    length >= plan_length(plan) ? length : length / unit * unit);
        if (balanced)
            tiling_balance(tiling, plan);
        stage_lay_out(tiles, plan, plan->rank, 0);
        if (tiles->stage_bytes <= search->task->card->stage_bytes)
            break;
        if (tiling->length == 1)
            return;
        length = clamp(tiling->length * search->task->card->stage_bytes / tiles->stage_bytes, 1,
                       tiling->length - 1);
    }
    // A thread holds one run, so one with several outputs must finish each within the tile.
    if (outputs > BLOCK_THREADS && tiling->depth > 1)
        return;

    if (!tiles_steps_fit(tiles, plan))
        return;

    tiles_assign_lanes(tiles, plan, lanes);
    tiles->is_short = tiles_suit_short(tiles, search->task);
    if (tiles_share(tiles) * dtype_size(plan->dtype) > LANE_MAX_BYTES)
        return;
    shape_share_out(&shape, search->task);
    tiles->reading = !tiles->is_short && tiles->line == 0 ? READ_UNITS : READ_ELEMENTS; // at best
    if (shape_cost(&shape, search->task, 1) < search->least)
        search_banks(search, &shape);
}

// Gives it as many stages as it can use.
static void shape_settle(struct shape *shape, const struct task *task)
{
    struct tiles_shape *tiles = &shape->tiles;
    int64_t threads = tiles->tiling.outputs * tiles->along * tiles->across;
    if (threads > tiles->tiling.outputs)
        tiles->stage_bytes =
            greater(tiles->stage_bytes, round_up(threads * task->state_bytes, 128));
    tiles->stages = lesser((int64_t)TILE_MIN_STAGES * task->card->stage_bytes / tiles->stage_bytes,
                           TILE_MAX_STAGES);
    tiles->stages = lesser(tiles->stages, tiles->taper.first * tiles->block_levels);
    shape->shared_bytes = tiles->stages * tiles->stage_bytes + STAGE_SPARE_BYTES;
}

static void search_run(struct search *search, const struct task *task, int width)
{
    const struct plan *plan = task->plan;
    int size = dtype_size(plan->dtype);
    int64_t outputs = plan_outputs(plan);
    int64_t length = plan_length(plan);

    // An eighth of the stage is left for padding. A small tensor is spread over the whole card.
    int64_t full = task->card->stage_bytes / 9 * 8 / MIN_TILE_BYTES * MIN_TILE_BYTES;
    int64_t spread =
        round_up(outputs * length * size / task->card->multiprocessors / 2 + 1, MIN_TILE_BYTES);
    search->task = task;
    search->width = width;
    search->capacity = lesser(full, spread) / size;

    // Whole reductions first, then ever more lanes for ever fewer outputs.
    int64_t whole = lesser(search->capacity / length, outputs);
    for (int64_t tried = whole; tried > BLOCK_THREADS; tried /= 2)
        search_try(search, tried == outputs ? tried : tried / BLOCK_THREADS * BLOCK_THREADS, false);
    if (whole > 0 && whole <= BLOCK_THREADS)
        search_try(search, whole, false);
    static const int lanes[] = {1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128, 256};
    for (size_t i = 0; i < sizeof lanes / sizeof *lanes; i++) {
        if (i + 1 < sizeof lanes / sizeof *lanes && BLOCK_THREADS / lanes[i + 1] >= outputs)
            continue;
        search_try(search, BLOCK_THREADS / lanes[i], false);
        search_try(search, BLOCK_THREADS / lanes[i], true);
    }
}

void shape_by_tiles(struct shape *shape, const struct task *task)
{
    struct search search = {.least = INFINITY};
    search_run(&search, task, 1);

    const struct plan_axis *nearest = task->plan->axes;
    const int size = dtype_size(task->plan->dtype), width = tile_width(size, task->state_bytes / 8);
    if (width > 1 && !task->careful && !nearest->reduced && nearest->stride == size) {
        struct plan plan;
        struct card card = *task->card;
        struct task wide = *task;
        plan_widen(&plan, task->plan, width);
        card.scratch_bytes /= width;
        wide.plan = &plan;
        wide.card = &card;
        search_run(&search, &wide, width);
    }
    *shape = search.best;
    shape_settle(shape, task);
}
