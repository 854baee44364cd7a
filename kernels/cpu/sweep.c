#include "kernels/cpu/sweep.h"

#include "kernels/arithmetic.h"

#include <assert.h>
#include <stdalign.h>
#include <string.h>

enum {
    CACHE_LINE = 64,
    // Short blocks interleave reading with arithmetic, so that prefetches overlap with the latter.
    BLOCK_VALUES = 512,
    PREFETCH_BYTES = 4096,
    // A line's worth of padding keeps the rows of a wide block out of each other's cache sets.
    BLOCK_MAX_VALUES = (CPU_MAX_COLUMNS + 16) * (CPU_BATCH_ROWS + 1),
    RUNS_MAX_BYTES = 320, // for each column, over all passes
};

struct sweep {
    const struct sweep_plan *plan;
    int size;        // of an element
    int value_bytes; // of a value

    struct plan laid_out; // the tile that the following describe
    int strips;
    int width;   // outputs in a strip
    int columns; // in a strip, with its folds
    int pitch;   // the same, in whole vectors
    int64_t strip_offsets[CPU_MAX_COLUMNS];
    int64_t column_offsets[CPU_MAX_COLUMNS];
    int32_t column_indices[CPU_MAX_COLUMNS];

    char *pass_runs[ACCUMULATOR_COUNT];
    alignas(CACHE_LINE) char runs[RUNS_MAX_BYTES * CPU_MAX_COLUMNS];
    alignas(CACHE_LINE) char values[BLOCK_MAX_VALUES * sizeof(int64_t)];
    alignas(CACHE_LINE) int64_t sealed[STATES_MAX_WORDS * STATES_PITCH];
    alignas(CACHE_LINE) int64_t states[STATES_MAX_WORDS * STATES_PITCH];
    alignas(CACHE_LINE) char stage[SWEEP_TILE_BYTES];
};

int outputs_list(int64_t *places, const struct plan *tile, int first_axis, int end_axis, bool steps)
{
    int count = 1;
    places[0] = 0;
    for (int i = first_axis; i < end_axis; i++) {
        const struct plan_axis *axis = &tile->axes[i];
        if (axis->reduced)
            continue;
        int64_t step = steps ? axis->step : axis->stride;
        for (int place = 1; place < axis->extent; place++)
            for (int j = 0; j < count; j++)
                places[place * count + j] = places[j] + place * step;
        count *= (int)axis->extent;
    }
    return count;
}

static bool tiles_lie_alike(const struct plan *tile, const struct plan *other)
{
    if (tile->rank != other->rank)
        return false;
    for (int i = 0; i < tile->rank; i++)
        if (tile->axes[i].extent != other->axes[i].extent ||
            tile->axes[i].stride != other->axes[i].stride)
            return false;
    return true;
}

static void sweep_lay_out(struct sweep *sweep, const struct plan *tile)
{
    const struct sweep_plan *plan = sweep->plan;
    if (tiles_lie_alike(tile, &sweep->laid_out))
        return;
    sweep->laid_out = *tile;
    sweep->strips = outputs_list(sweep->strip_offsets, tile, plan->strip_axes, tile->rank, false);
    sweep->width = outputs_list(sweep->column_offsets, tile, 0, plan->strip_axes, false);
    sweep->columns = sweep->width * plan->folds;
    sweep->pitch = (int)round_up(sweep->columns, plan->path->lanes);

    const struct plan_axis *line = &tile->axes[plan->line];
    memset(sweep->column_indices, 0, sweep->pitch * sizeof(int32_t));
    for (int column = sweep->width; column < sweep->columns; column++) {
        int before = column - sweep->width;
        sweep->column_offsets[column] = sweep->column_offsets[before] + line->stride;
        sweep->column_indices[column] = (int32_t)(sweep->column_indices[before] + line->step);
    }
}

#define GATHER(type, swap)                                         \
    for (int i = 0; i < count; i++) {                              \
        type element;                                              \
        memcpy(&element, row + offsets[i], sizeof element);        \
        ((type *)elements)[i] = swapped ? swap(element) : element; \
    }

static inline void elements_gather(void *restrict elements, const char *row, const int64_t *offsets,
                                   int count, int size, bool swapped)
{
    if (size == 1)
        for (int i = 0; i < count; i++)
            ((char *)elements)[i] = row[offsets[i]];
    else if (size == 2)
        GATHER(uint16_t, __builtin_bswap16)
    else if (size == 4)
        GATHER(uint32_t, __builtin_bswap32)
    else
        GATHER(uint64_t, __builtin_bswap64)
}

// The address may lie beyond the buffer, which a prefetch allows and pointer arithmetic does not.
static void bytes_prefetch(const char *near, int64_t distance, int64_t bytes)
{
    for (int64_t done = 0; done < bytes; done += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)near + distance + done), 0, 2); // NOLINT
}

// Decodes `count` columns of one row, and pads them.
static void sweep_decode_row(const struct sweep *sweep, char *values, const char *row, int count)
{
    const struct sweep_plan *plan = sweep->plan;
    int64_t gathered[CPU_MAX_COLUMNS];
    if (plan->gathered) {
        if (plan->chunk.swapped)
            elements_gather(gathered, row, sweep->column_offsets, count, sweep->size, true);
        else
            elements_gather(gathered, row, sweep->column_offsets, count, sweep->size, false);
        row = (const char *)gathered;
    }
    plan->path->decoders[plan->chunk.dtype](values, row, count);
    if (count < sweep->pitch)
        memset(values + (size_t)count * sweep->value_bytes, 0,
               (size_t)(sweep->pitch - count) * sweep->value_bytes);
}

static void sweep_decode(struct sweep *sweep, struct block *block, const char *first_row,
                         int64_t row_stride)
{
    const struct sweep_plan *plan = sweep->plan;
    int64_t row_bytes = (int64_t)sweep->columns * sweep->size;
    bool flat = !plan->gathered && row_stride == row_bytes && sweep->pitch == sweep->columns &&
                sweep->columns % 128 != 0;
    block->pitch = flat || sweep->pitch % 128 != 0 ? sweep->pitch : sweep->pitch + 16;
    size_t pitch_bytes = (size_t)block->pitch * sweep->value_bytes;

    if (flat) {
        bytes_prefetch(first_row, PREFETCH_BYTES, block->rows * row_bytes);
        plan->path->decoders[plan->chunk.dtype](sweep->values, first_row,
                                                block->rows * sweep->columns);
    }
    for (int row = 0; row < block->rows && !flat; row++) {
        const char *elements = first_row + row * row_stride;
        if (!plan->gathered)
            bytes_prefetch(elements, divide_up(PREFETCH_BYTES, row_bytes) * row_stride, row_bytes);
        sweep_decode_row(sweep, sweep->values + row * pitch_bytes, elements, sweep->columns);
    }
    if (block->loose_columns > 0)
        sweep_decode_row(sweep, sweep->values + block->rows * pitch_bytes,
                         first_row + block->rows * row_stride, block->loose_columns);
}

// One line of every strip.
static void sweep_line(struct sweep *sweep, const struct plan_axis *line, const char *data,
                       int64_t index)
{
    const struct sweep_plan *plan = sweep->plan;
    const struct reduction *reduction = plan->reduction;
    const int rows = (int)(line->extent / plan->folds);
    const int loose_columns = (int)(line->extent % plan->folds) * sweep->width;
    const int64_t row_stride = line->stride * plan->folds;
    const int block_rows = (int)round_up(divide_up(BLOCK_VALUES, sweep->pitch), CPU_BATCH_ROWS);
    struct block block = {
        .values = sweep->values,
        .columns = sweep->columns,
        .column_indices = sweep->column_indices,
        .row_index_step = (int32_t)(line->step * plan->folds),
    };

    for (int strip = 0; strip < sweep->strips; strip++) {
        int row = 0;
        do {
            block.rows = (int)lesser(block_rows, rows - row);
            block.loose_columns = row + block.rows == rows ? loose_columns : 0;
            block.index = (int32_t)(index + row * line->step * plan->folds);
            sweep_decode(sweep, &block, data + sweep->strip_offsets[strip] + row * row_stride,
                         row_stride);
            for (int i = 0; i < reduction->pass_count; i++) {
                const struct pass *pass = &reduction->passes[i];
                const struct cpu_accumulator *accumulator = &plan->accumulators[pass->accumulator];
                size_t skipped = accumulator->run_bytes * strip * sweep->pitch;
                accumulator->step(sweep->pass_runs[i] + skipped, &block, &pass->options);
            }
            row += block.rows;
        } while (row < rows);
    }
}

// Every line of the tile's first `rank` axes.
static void sweep_lines(struct sweep *sweep, const struct plan *tile, int rank, const char *data,
                        int64_t index)
{
    while (rank > 0 && (!tile->axes[rank - 1].reduced || rank - 1 == sweep->plan->line))
        rank--;
    if (rank == 0) {
        sweep_line(sweep, &tile->axes[sweep->plan->line], data, index);
        return;
    }
    const struct plan_axis *axis = &tile->axes[rank - 1];
    for (int64_t place = 0; place < axis->extent; place++)
        sweep_lines(sweep, tile, rank - 1, data + place * axis->stride, index + place * axis->step);
}

static void sweep_init_runs(struct sweep *sweep)
{
    const struct sweep_plan *plan = sweep->plan;
    int columns = sweep->strips * sweep->pitch;
    char *runs = sweep->runs;
    for (int i = 0; i < plan->reduction->pass_count; i++) {
        const struct cpu_accumulator *accumulator =
            &plan->accumulators[plan->reduction->passes[i].accumulator];
        sweep->pass_runs[i] = runs;
        runs += accumulator->run_bytes * columns;
        assert(runs <= sweep->runs + sizeof sweep->runs);
        accumulator->init(sweep->pass_runs[i], columns);
    }
}

static int sweep_tile(struct sweep *sweep, const struct plan *tile, bool first)
{
    const struct sweep_plan *plan = sweep->plan;
    const char *data = plan->source->data;
    struct packing packing;
    if (!data) {
        packing_plan(&packing, tile, SWEEP_TILE_GAP);
        assert(packing.bytes <= SWEEP_TILE_BYTES);
        int error = packing_read(sweep->stage, &packing, tile, plan->source, 0, packing.bytes);
        if (error)
            return error;
        data = sweep->stage;
        tile = &packing.packed;
    }
    sweep_lay_out(sweep, tile);
    if (first)
        sweep_init_runs(sweep);
    sweep_lines(sweep, tile, tile->rank, data + tile->offset,
                tile->first_index - plan->chunk.first_index);
    return 0;
}

// Puts the columns of one fold next to each other, without the padding between strips.
static void sweep_unfold(const struct sweep *sweep, struct states into, struct states from,
                         int words)
{
    int outputs = sweep->strips * sweep->width;
    for (int word = 0; word < words; word++) {
        for (int column = 0; column < sweep->columns; column++) {
            const int64_t *source = from.words + word * from.pitch + column;
            int64_t *destination = into.words + word * into.pitch +
                                   (int64_t)(column / sweep->width) * outputs +
                                   column % sweep->width;
            for (int64_t strip = 0; strip < sweep->strips; strip++)
                destination[strip * sweep->width] = source[strip * sweep->pitch];
        }
    }
}

static struct states sweep_seal(struct sweep *sweep)
{
    const struct sweep_plan *plan = sweep->plan;
    struct states all = {sweep->states, STATES_PITCH};
    struct states sealed = {sweep->sealed, STATES_PITCH};
    int outputs = sweep->strips * sweep->width;
    bool in_order = sweep->strips == 1 || sweep->pitch == sweep->width;

    for (int i = 0; i < plan->reduction->pass_count; i++) {
        const struct pass *pass = &plan->reduction->passes[i];
        const struct cpu_accumulator *accumulator = &plan->accumulators[pass->accumulator];
        struct states states = states_of_pass(all, pass);
        int columns = sweep->strips * sweep->pitch;
        accumulator->seal(in_order ? states : sealed, sweep->pass_runs[i], columns,
                          plan->chunk.first_index);
        if (!in_order)
            sweep_unfold(sweep, states, sealed, pass->state_words);
        if (!in_order || plan->folds > 1)
            states_pad(states, pass->state_words, outputs * plan->folds);
        for (int half = plan->folds / 2 * outputs; half >= outputs; half /= 2)
            accumulator->merge(states, (struct states){states.words + half, states.pitch}, half);
    }
    return all;
}

int sweep_run(const struct sweep_plan *plan, int64_t first_group, int64_t end_group,
              int64_t first_level, int64_t end_level, sweep_receiver *receiver, void *context)
{
    struct sweep sweep;
    sweep.plan = plan;
    sweep.size = dtype_size(plan->chunk.dtype);
    enum dtype_kind kind = dtype_kind(plan->chunk.dtype);
    sweep.value_bytes = sweep.size <= 2 || (sweep.size == 4 && kind == KIND_FLOAT) ? 4 : 8;
    sweep.laid_out.rank = 0;

    for (int64_t group = first_group; group < end_group; group++) {
        int64_t level = first_level;
        do {
            struct plan tile;
            tiling_tile(&tile, &plan->tiling, &plan->chunk, group, level);
            int error = sweep_tile(&sweep, &tile, level == first_level);
            if (error)
                return error;
        } while (++level < end_level);
        receiver(context, group, sweep_seal(&sweep), sweep.strips * sweep.width);
    }
    return 0;
}
