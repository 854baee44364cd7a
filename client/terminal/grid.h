// An aligned table on standard output. Cells are added row by row, and kept until it is printed.
// They may hold any bytes, which show as text_print shows them.
#pragma once

#include "client/terminal/colour.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    GRID_MAX_COLUMNS = 80
};

// Set the first two fields, or let the headings set `columns`, and leave the rest zero.
struct grid {
    size_t columns;
    size_t left_columns; // so many of the first are flush left, and the rest flush right
    size_t widths[GRID_MAX_COLUMNS];
    size_t count; // of cells
    FILE *stream; // into `cells`, so a grid that has any must not move
    char *cells;  // each is its colour, its text and a zero
    size_t size;
    bool exhausted; // memory ran out
};

// Sets the columns. The headings end with a NULL.
void grid_add_headings(struct grid *grid, const char *const *headings);
void grid_add(struct grid *grid, enum colour colour, const char *text);
void grid_add_count(struct grid *grid, enum colour colour, int64_t count);

// Leaves the grid empty, and holding no memory. Complains before it returns false.
bool grid_print(struct grid *grid, const char *indent);
