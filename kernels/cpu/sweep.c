#include "kernels/cpu/sweep.h"

#include "kernels/cpu/gather.h"
#include "kernels/cpu/layout.h"
#include "kernels/cpu/short.h"
#include "kernels/plan/arithmetic.h"

#include <assert.h>
#include <stdalign.h>
#include <stdlib.h>

enum {
    BLOCK_BYTES = 4096,    // its vectors go down in turn, so it must stay in the first-level cache
    PREFETCH_BYTES = 4096, // covers the latency of a busy memory
    GATHERED_BLOCK_BYTES = 4096, // unless its fewest columns take more
    FAR_STRIDE = 1024,           // from here on, rows go in bands
    // So little is likely in a cache, where prefetching only costs time. From an outer one the
    // processor keeps up by itself only if the rows adjoin.
    INNER_CACHE_BYTES = 1 << 20,
    OUTER_CACHE_BYTES = 32 << 20,
};

struct sweep {
    const struct sweep_plan *plan;
    int size;             // of an element
    const char *tile_end; // in memory; NULL if GATHER_SPARE_BYTES beyond it may be read
    bool is_short;        // it finishes the results of each block
    bool troubled;        // some of those
    int64_t first_output; // of the tile
    struct layout layout;
    int64_t gathered_offsets[CPU_MAX_COLUMNS]; // set for the first column of each vector
    char *pass_runs[ACCUMULATOR_COUNT];
    struct block_operands line_operands;
    alignas(CPU_CACHE_LINE) char gathered[ELEMENT_ROLES][GATHER_BYTES];
    alignas(CPU_MAX_LANES * sizeof(double)) char runs[CPU_MAX_RUN_BYTES * CPU_MAX_COLUMNS];
    alignas(CPU_CACHE_LINE) int64_t sealed[STATES_MAX_WORDS * STATES_PITCH];
    alignas(CPU_CACHE_LINE) int64_t states[STATES_MAX_WORDS * STATES_PITCH];
    alignas(CPU_CACHE_LINE) char file_tile[SWEEP_TILE_BYTES + GATHER_SPARE_BYTES];
};

// Some of a block's rows and columns.
static struct block block_part(const struct block *block, int row, int rows, int column,
                               int columns)
{
    struct block part = *block;
    part.elements += row * block->row_stride;
    part.index = (int32_t)(block->index + (int64_t)row * block->row_index_step);
    part.rows = (int)lesser(rows, block->rows - row);
    part.column_offsets += column;
    part.column_indices += column;
    part.taken = block->taken ? block->taken + column : NULL;
    part.columns = (int)lesser(columns, block->columns - column);
    return part;
}

static void sweep_step_short(struct sweep *sweep, const struct block *block, int first_column)
{
    const struct short_tile tile = {sweep->plan, sweep->first_output, sweep->layout.outputs,
                                    sweep->runs, sweep->states};
    for (int column = 0; column < block->columns; column += SHORT_COLUMNS) {
        const struct block part = block_part(block, 0, block->rows, column, SHORT_COLUMNS);
        sweep->troubled |= short_finish(&tile, &part, sweep->layout.places + first_column + column);
    }
}

static void sweep_step(struct sweep *sweep, const struct block *block, int first_column)
{
    const struct sweep_plan *plan = sweep->plan;
    if (sweep->is_short) {
        sweep_step_short(sweep, block, first_column);
        return;
    }
    for (int i = 0; i < plan->reduction->pass_count; i++) {
        const struct pass *pass = &plan->reduction->passes[i];
        const struct cpu_accumulator *accumulator = &plan->accumulators[pass->accumulator];
        accumulator->step(sweep->pass_runs[i] + accumulator->run_bytes * first_column, block,
                          &pass->options);
    }
}

static int block_rows(int columns, int size, int64_t row_stride)
{
    int rows = (int)round_up(divide_up(BLOCK_BYTES, (int64_t)columns * size), CPU_BATCH_ROWS);
    if (rows > CPU_BATCH_ROWS || row_stride < FAR_STRIDE)
        return rows;
    // Small elements are bound by arithmetic, which longer batches save, unless their rows collide.
    bool collide = (row_stride + size * 8) % (2 * FAR_STRIDE) <= size * 16;
    return size >= 4 || collide ? CPU_BAND_ROWS : rows;
}

// From a block's elements to those that are read some thousand bytes later.
static int64_t sweep_prefetch_distance(const struct sweep *sweep, const struct block *line, int row,
                                       int rows, int columns)
{
    const struct sweep_plan *plan = sweep->plan;
    int64_t row_bytes = (int64_t)columns * sweep->size;
    if (plan->bytes <= (line->row_stride <= row_bytes ? OUTER_CACHE_BYTES : INNER_CACHE_BYTES))
        return 0;
    if (line->row_stride <= row_bytes)
        return greater(PREFETCH_BYTES, lesser(line->rows, rows) * line->row_stride);
    // After a line of rows with gaps between them, the columns beside it come next.
    int64_t beside = greater(row_bytes, PREFETCH_BYTES / rows);
    if (line->rows <= CPU_BATCH_ROWS)
        return beside;
    bool ends = row + rows >= line->rows &&
                plan->tiling.extents[plan->line] == plan->chunk.axes[plan->line].extent;
    return ends ? beside - row * line->row_stride : rows * line->row_stride;
}

static void sweep_in_place(struct sweep *sweep, struct block *line)
{
    const struct layout *layout = &sweep->layout;
    // Strips go one after the other, unless they lie within the stride of the rows.
    int columns = layout->strip_columns;
    if (columns < layout->columns && layout->offsets[columns] < line->row_stride)
        columns = layout->columns;
    const int rows = block_rows(columns, sweep->size, line->row_stride);

    bool read_once = columns == sweep->plan->lanes && sweep->plan->reduction->pass_count == 1;
    if (read_once || line->rows <= rows || sweep->is_short) {
        line->prefetch_distance = sweep_prefetch_distance(sweep, line, 0, rows, columns);
        sweep_step(sweep, line, 0);
        return;
    }
    for (int column = 0; column < line->columns; column += columns) {
        for (int row = 0; row < line->rows; row += rows) {
            struct block block = block_part(line, row, rows, column, columns);
            block.prefetch_distance = sweep_prefetch_distance(sweep, line, row, rows, columns);
            sweep_step(sweep, &block, column);
        }
    }
}

// Copies the block's rows and columns of one tensor, and points `part` at the copy.
static void operand_gather(struct operand_rows *part, char *room, const int64_t *room_offsets,
                           const struct cpu_path *path, const struct block *block,
                           struct gather gather)
{
    gather.elements = part->elements;
    gather.column_offsets = part->column_offsets;
    gather.row_stride = part->row_stride;
    gather.columns = block->columns;
    gather.rows = block->rows;
    gather_run(room, path, &gather);
    *part = (struct operand_rows){room, room_offsets, (int64_t)block->columns * gather.size};
}

static void sweep_gather_input(struct sweep *sweep, struct block *block)
{
    struct operand_rows input = {block->elements, block->column_offsets, block->row_stride};
    operand_gather(
        &input, sweep->gathered[ROLE_INPUT], sweep->gathered_offsets, sweep->plan->path, block,
        (struct gather){
            .size = sweep->size, .swapped = sweep->plan->chunk.swapped, .end = sweep->tile_end});
    block->elements = input.elements;
    block->column_offsets = input.column_offsets;
    block->row_stride = input.row_stride;
}

// The operands' part of a block that begins at `row` and `column` of the line.
static void sweep_fetch_operands(struct block_operands *operands, struct sweep *sweep,
                                 const struct block *block, int row, int column)
{
    *operands = sweep->line_operands;
    for (enum role role = ROLE_INPUT + 1; role < ELEMENT_ROLES; role++) {
        const struct sweep_operand *operand = &sweep->plan->operands[role];
        const struct operand_layout *layout = &sweep->layout.operands[role];
        struct operand_rows *part = &operands->rows[role];
        if (!operand->data)
            continue;
        part->elements += row * part->row_stride;
        part->column_offsets += column;
        if (!layout->in_place || block->taken)
            operand_gather(part, sweep->gathered[role], layout->gathered_offsets, sweep->plan->path,
                           block, (struct gather){.size = operand->size, .end = operand->end});
    }
}

// Here the columns of `line`, and those of its operands, may lie anywhere.
static void sweep_gathered(struct sweep *sweep, const struct block *line)
{
    const struct sweep_plan *plan = sweep->plan;
    const int size = (int)greater(sweep->size, plan->operands[ROLE_OTHER].size);
    const int unit = (int)greater(plan->lanes, GATHER_ROW_BYTES / (plan->has_operands ? 1 : size));
    const int rows = (int)lesser(line->rows, llabs(line->row_stride) <= CPU_CACHE_LINE
                                                 ? GATHER_BYTES / (unit * size)
                                                 : CPU_BATCH_ROWS);
    const int columns = (int)greater(GATHERED_BLOCK_BYTES / (rows * size) / unit, 1) * unit;
    for (int row = 0; row < line->rows; row += rows) {
        for (int column = 0; column < line->columns; column += columns) {
            struct block block = block_part(line, row, rows, column, columns);
            struct block_operands operands;
            if (plan->has_operands) {
                sweep_fetch_operands(&operands, sweep, &block, row, column);
                block.operands = &operands;
            }
            if (!sweep->layout.in_place || block.taken)
                sweep_gather_input(sweep, &block);
            sweep_step(sweep, &block, column);
        }
    }
}

// The operands' rows from `first_row` of a line on, upwards or with a `direction` of -1
// downwards.
static void sweep_aim_operands(struct sweep *sweep, const int64_t *offsets, int first_row,
                               int direction, bool loose)
{
    const struct sweep_plan *plan = sweep->plan;
    sweep->line_operands = (struct block_operands){.other_dtype = plan->other_dtype};
    for (enum role role = ROLE_INPUT + 1; role < ELEMENT_ROLES; role++) {
        const struct operand_layout *layout = &sweep->layout.operands[role];
        const int64_t stride = plan->chunk.axes[plan->line].strides[role] * plan->line_steps;
        if (plan->operands[role].data)
            sweep->line_operands.rows[role] = (struct operand_rows){
                plan->operands[role].data + offsets[role] + first_row * stride,
                loose ? layout->loose_offsets : layout->offsets, direction * stride};
    }
}

static void sweep_line(struct sweep *sweep, const char *data, int64_t index, const int64_t *offsets)
{
    const struct layout *layout = &sweep->layout;
    const struct plan_axis *axis = &layout->tile.axes[sweep->plan->line];
    const int steps = sweep->plan->line_steps;
    const struct block line = {
        .dtype = layout->tile.dtype,
        .elements = data,
        .columns = layout->columns,
        .rows = (int)axis->extent / steps,
        .column_offsets = layout->offsets,
        .row_stride = axis->stride * steps,
        .column_indices = layout->indices,
        .index = (int32_t)index,
        .row_index_step = (int32_t)(axis->step * steps),
    };
    if (line.rows > 0) {
        struct block ascending = line;
        if (axis->step < 0) {
            ascending = block_part(&line, line.rows - 1, 1, 0, line.columns);
            ascending.rows = line.rows;
            ascending.row_stride = -line.row_stride;
            ascending.row_index_step = (int32_t)(-axis->step * steps);
        }
        if (sweep->plan->has_operands)
            sweep_aim_operands(sweep, offsets, axis->step < 0 ? line.rows - 1 : 0,
                               axis->step < 0 ? -1 : 1, false);
        if (layout->in_place && !sweep->plan->has_operands)
            sweep_in_place(sweep, &ascending);
        else
            sweep_gathered(sweep, &ascending);
    }
    if (line.rows * steps < axis->extent) {
        struct block loose = block_part(&line, line.rows, 0, 0, line.columns);
        loose.rows = 1;
        loose.row_stride = loose.row_index_step = 0;
        loose.column_offsets = layout->loose_offsets;
        loose.taken = layout->loose_taken;
        if (sweep->plan->has_operands)
            sweep_aim_operands(sweep, offsets, line.rows, 0, true);
        sweep_gathered(sweep, &loose);
    }
}

// Every line of the tile's first `rank` axes.
static void sweep_lines(struct sweep *sweep, int rank, const char *data, int64_t index,
                        const int64_t *offsets)
{
    const struct plan_axis *axes = sweep->layout.tile.axes;
    uint32_t swept = sweep->plan->row_axes | 1U << sweep->plan->line;
    while (rank > 0 && (!axes[rank - 1].reduced || swept >> (rank - 1) & 1))
        rank--;
    if (rank == 0) {
        sweep_line(sweep, data, index, offsets);
        return;
    }
    const struct plan_axis *axis = &axes[rank - 1];
    for (int64_t place = 0; place < axis->extent; place++) {
        int64_t moved[ELEMENT_ROLES];
        for (enum role role = ROLE_INPUT + 1; role < ELEMENT_ROLES; role++)
            moved[role] = offsets[role] + place * axis->strides[role];
        sweep_lines(sweep, rank - 1, data + place * axis->stride, index + place * axis->step,
                    moved);
    }
}

static void sweep_init_runs(struct sweep *sweep)
{
    const struct sweep_plan *plan = sweep->plan;
    const int columns = sweep->layout.columns;
    char *runs = sweep->runs;
    for (int i = 0; i < plan->reduction->pass_count; i++) {
        const struct cpu_accumulator *accumulator =
            &plan->accumulators[plan->reduction->passes[i].accumulator];
        sweep->pass_runs[i] = runs;
        runs += accumulator->run_bytes * columns;
        if (!sweep->is_short)
            accumulator->init(sweep->pass_runs[i], columns);
    }
    for (int column = 0; column < columns; column += plan->lanes)
        sweep->gathered_offsets[column] = (int64_t)column * sweep->size;
}

static int sweep_tile(struct sweep *sweep, const struct plan *tile, bool first)
{
    const struct sweep_plan *plan = sweep->plan;
    const char *data = plan->source.data;
    struct packing packing;
    sweep->first_output = tile->first_output;
    if (!data) {
        packing_plan(&packing, tile, SWEEP_TILE_GAP);
        assert(packing.bytes <= SWEEP_TILE_BYTES);
        int error = packing_read(sweep->file_tile, &packing, tile, &plan->source, 0, packing.bytes);
        if (error)
            return error;
        data = sweep->file_tile;
        tile = &packing.packed;
    }
    layout_update(&sweep->layout, plan, tile);
    if (first)
        sweep_init_runs(sweep);
    if (plan->tiling.length > 0) {
        bool last =
            plan->source.data && plan_end(tile) + GATHER_SPARE_BYTES > plan_end(&plan->chunk);
        sweep->tile_end = last ? data + plan_end(tile) : NULL;
        sweep_lines(sweep, tile->rank, data + tile->offset,
                    tile->first_index - plan->chunk.first_index, tile->offsets);
    }
    return 0;
}

// Puts the states of each fold side by side, in the order of the outputs.
static void states_unfold(struct states into, struct states from, int words,
                          const struct layout *layout)
{
    const int places = layout->folds * layout->outputs;
    for (int word = 0; word < words; word++) {
        int64_t *to = into.words + word * into.pitch;
        const int64_t *columns = from.words + word * from.pitch;
#pragma GCC unroll 4
        for (int place = 0; place < places; place++)
            to[place] = columns[layout->place_columns[place]];
    }
    states_pad(into, words, places);
}

// A merge spills over into the columns after its last, so those are always the ones merged away.
static void folds_merge(const struct cpu_merger *merger, struct states states, int folds,
                        int outputs)
{
    while (folds > 1) {
        int merged = folds % 2 == 1 ? 1 : folds / 2;
        folds -= merged;
        struct states others = {states.words + folds * outputs, states.pitch};
        merger->merge((struct states){others.words - merged * outputs, states.pitch}, others,
                      merged * outputs);
    }
}

static struct states sweep_seal(struct sweep *sweep)
{
    const struct sweep_plan *plan = sweep->plan;
    const struct layout *layout = &sweep->layout;
    struct states all = {sweep->states, STATES_PITCH};
    struct states sealed = {sweep->sealed, STATES_PITCH};
    for (int i = 0; i < plan->reduction->pass_count; i++) {
        const struct pass *pass = &plan->reduction->passes[i];
        const struct cpu_accumulator *accumulator = &plan->accumulators[pass->accumulator];
        struct states states = states_of_pass(all, pass);
        bool folded = layout->folds > 1;
        accumulator->seal(folded ? sealed : states, folded ? NULL : layout->places,
                          sweep->pass_runs[i], layout->columns, plan->chunk.first_index);
        if (folded) {
            states_unfold(states, sealed, pass->state_words, layout);
            folds_merge(&plan->mergers[pass->accumulator], states, layout->folds, layout->outputs);
        } else {
            states_pad(states, pass->state_words, layout->outputs);
        }
    }
    return all;
}

static int sweep_group(struct sweep *sweep, int64_t group, int64_t first_level, int64_t end_level)
{
    int64_t level = first_level;
    int error;
    do {
        struct plan tile;
        tiling_tile(&tile, &sweep->plan->tiling, &sweep->plan->chunk, group, level);
        error = sweep_tile(sweep, &tile, level == first_level);
    } while (!error && ++level < end_level);
    return error;
}

int sweep_run(const struct sweep_plan *plan, int64_t first_group, int64_t end_group,
              int64_t first_level, int64_t end_level, sweep_receiver *receiver, void *context)
{
    struct sweep sweep;
    sweep.plan = plan;
    sweep.size = dtype_size(plan->chunk.dtype);
    layout_init(&sweep.layout);

    for (int64_t group = first_group; group < end_group; group++) {
        sweep.is_short = plan->short_results != NULL;
        sweep.troubled = false;
        int error = sweep_group(&sweep, group, first_level, end_level);
        if (!error && sweep.troubled) {
            sweep.is_short = false;
            error = sweep_group(&sweep, group, first_level, end_level);
        }
        if (error)
            return error;
        if (!sweep.is_short)
            receiver(context, group, sweep_seal(&sweep), sweep.layout.outputs);
    }
    return 0;
}
