#include "kernels/cpu/layout.h"

#include "kernels/plan/arithmetic.h"

#include <assert.h>

struct column {
    int64_t offsets[ELEMENT_ROLES];
    int64_t index;
    int output;
    int fold;
    int line_step;
};

struct columns {
    int count;
    int outputs;
    int folds;
    struct column list[CPU_MAX_COLUMNS];
};

// Repeats the columns for each of `extent` steps along the axis.
static void columns_extend(struct columns *columns, struct plan_axis axis, int extent, bool is_line)
{
    const int count = columns->count;
    const int64_t index_step = axis.reduced ? axis.step : 0;
    const int output_step = axis.reduced ? 0 : columns->outputs;
    const int fold_step = axis.reduced ? columns->folds : 0;
    assert(count * extent <= CPU_MAX_COLUMNS);
    for (int i = count; i < count * extent; i++) {
        const struct column *before = &columns->list[i - count];
        columns->list[i] = (struct column){
            .index = before->index + index_step,
            .output = before->output + output_step,
            .fold = before->fold + fold_step,
            .line_step = before->line_step + is_line,
        };
        for (enum role role = 0; role < ELEMENT_ROLES; role++)
            columns->list[i].offsets[role] = before->offsets[role] + axis.strides[role];
    }
    columns->count *= extent;
    *(axis.reduced ? &columns->folds : &columns->outputs) *= extent;
}

// The last vector overlaps the one before it, so that nothing beyond the row is read.
static void columns_fill_vectors(struct columns *columns, int lanes)
{
    const int count = columns->count;
    columns->count = (int)round_up(count, lanes);
    if (count >= lanes)
        memmove(&columns->list[columns->count - lanes], &columns->list[count - lanes],
                lanes * sizeof(struct column));
    for (int i = count; i < lanes; i++)
        columns->list[i] = columns->list[0];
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

static bool layout_holds_vectors(const struct layout *layout, const int64_t *offsets, int size,
                                 int lanes)
{
    for (int first = 0; first < layout->strip_columns; first += lanes)
        for (int i = first + 1; i < first + lanes; i++)
            if (offsets[i] != offsets[i - 1] + size)
                return false;
    return true;
}

static void layout_place_operand(struct layout *layout, const struct sweep_plan *plan,
                                 const struct columns *columns, enum role role)
{
    struct operand_layout *operand = &layout->operands[role];
    const int size = plan->operands[role].size;
    for (int i = 0; i < columns->count; i++) {
        operand->offsets[i] = columns->list[i].offsets[role];
        operand->loose_offsets[i] = layout->loose_taken[i] ? operand->offsets[i] : 0;
        operand->gathered_offsets[i] = (int64_t)i * size;
    }
    operand->in_place = layout_holds_vectors(layout, operand->offsets, size, plan->lanes);
}

void layout_update(struct layout *layout, const struct sweep_plan *plan, const struct plan *tile)
{
    if (tiles_lie_alike(tile, &layout->tile))
        return;
    const struct plan_axis *line = &tile->axes[plan->line];
    struct columns columns;
    columns.count = columns.outputs = columns.folds = 1;
    columns.list[0] = (struct column){0};
    for (int i = 0; i < tile->rank; i++)
        if (plan->row_axes >> i & 1)
            columns_extend(&columns, tile->axes[i], (int)tile->axes[i].extent, false);
    columns_extend(&columns, *line, plan->line_steps, true);
    columns_fill_vectors(&columns, plan->lanes);
    layout->strip_columns = columns.count;
    for (int i = 0; i < tile->rank; i++)
        if (!(plan->row_axes >> i & 1) && !tile->axes[i].reduced)
            columns_extend(&columns, tile->axes[i], (int)tile->axes[i].extent, false);

    layout->tile = *tile;
    layout->outputs = columns.outputs;
    layout->folds = columns.folds;
    layout->columns = columns.count;
    const int loose_steps = (int)(line->extent % plan->line_steps);
    for (int i = 0; i < columns.count; i++) {
        const struct column *column = &columns.list[i];
        int place = column->fold * columns.outputs + column->output;
        layout->offsets[i] = column->offsets[ROLE_INPUT];
        layout->indices[i] = (int32_t)column->index;
        layout->places[i] = (int16_t)place;
        layout->place_columns[place] = (int16_t)i;
        layout->loose_offsets[i] = column->line_step < loose_steps ? layout->offsets[i] : 0;
        layout->loose_taken[i] = column->line_step < loose_steps ? -1 : 0;
    }
    layout->in_place = !tile->swapped && layout_holds_vectors(layout, layout->offsets,
                                                              dtype_size(tile->dtype), plan->lanes);
    for (enum role role = ROLE_INPUT + 1; role < ELEMENT_ROLES; role++)
        if (plan->operands[role].data)
            layout_place_operand(layout, plan, &columns, role);
}
