// A layout says where each column of a sweep lies in a tile, and which output it belongs to.
// Tiles with the same kept extents get the same columns, whatever their strides and their line.
#pragma once

#include "kernels/cpu/sweep.h"

// Where the columns lie in a operand.
struct operand_layout {
    bool in_place;
    int64_t offsets[CPU_MAX_COLUMNS];
    int64_t loose_offsets[CPU_MAX_COLUMNS];
    int64_t gathered_offsets[CPU_MAX_COLUMNS];
};

struct layout {
    struct plan tile;
    int outputs;
    int folds;         // for each output
    int columns;       // in whole vectors, which repeat some columns to be whole
    int strip_columns; // the same
    bool in_place;     // the columns of each vector are neighbours in memory

    // By column.
    int64_t offsets[CPU_MAX_COLUMNS];
    int32_t indices[CPU_MAX_COLUMNS];
    int16_t places[CPU_MAX_COLUMNS]; // fold × outputs + output
    // The last row, if the line ends within it. Columns beyond the end are not taken.
    int64_t loose_offsets[CPU_MAX_COLUMNS];
    int32_t loose_taken[CPU_MAX_COLUMNS];

    int16_t place_columns[CPU_MAX_COLUMNS]; // the inverse of `places`

    struct operand_layout operands[ELEMENT_ROLES]; // of those that the plan has
};

static inline void layout_init(struct layout *layout)
{
    layout->tile.rank = 0;
}

// Does nothing for a tile that lies like the last one.
void layout_update(struct layout *layout, const struct sweep_plan *plan, const struct plan *tile);
