#include "client/terminal/grid.h"

#include "client/common/number.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    GAP = 2,
    WIDEST = 160 // a wider cell sticks out, rather than pad every other row
};

void grid_add(struct grid *grid, enum colour colour, const char *text)
{
    if (grid->count == 0)
        grid->stream = open_memstream(&grid->cells, &grid->size);
    grid->exhausted |= !grid->stream || fprintf(grid->stream, "%c%s%c", colour, text, '\0') < 0;
    size_t width = (size_t)text_width(text);
    size_t *widest = &grid->widths[grid->count++ % grid->columns];
    if (width > *widest && width <= WIDEST)
        *widest = width;
}

void grid_add_headings(struct grid *grid, const char *const *headings)
{
    for (grid->columns = 0; headings[grid->columns];)
        grid->columns++;
    while (*headings)
        grid_add(grid, COLOUR_HEADING, *headings++);
}

void grid_add_count(struct grid *grid, enum colour colour, int64_t count)
{
    char text[NUMBER_BYTES];
    number_format(text, AXF_I64, &count, 0);
    grid_add(grid, colour, text);
}

static void cell_print(enum colour colour, const char *text, size_t spaces)
{
    while (spaces--)
        putchar_unlocked(' ');
    if (colour != COLOUR_PLAIN)
        fputs(colour_code(stdout, colour), stdout);
    text_print(stdout, text);
    if (colour != COLOUR_PLAIN)
        fputs(colour_code(stdout, COLOUR_PLAIN), stdout);
}

// Returns the next row. Spaces are owed until text follows them, so no line ends in any.
static const char *row_print(const struct grid *grid, const char *cell)
{
    size_t owed = 0;
    for (size_t column = 0; column < grid->columns; column++) {
        const char *text = cell + 1;
        size_t width = (size_t)text_width(text);
        size_t padding = width < grid->widths[column] ? grid->widths[column] - width : 0;
        size_t before = column < grid->left_columns ? 0 : padding;
        owed += before;
        if (*text) {
            cell_print((enum colour)cell[0], text, owed);
            owed = 0;
        }
        owed += padding - before + GAP;
        cell = text + strlen(text) + 1;
    }
    putchar('\n');
    return cell;
}

bool grid_print(struct grid *grid, const char *indent)
{
    grid->exhausted |= grid->stream && fclose(grid->stream) != 0;
    bool whole = !grid->exhausted || complain("out of memory for the table; --json needs none");
    const char *cell = grid->cells;
    progress_erase();
    for (size_t i = 0; whole && i < grid->count && !ferror(stdout); i += grid->columns) {
        fputs(indent, stdout);
        cell = row_print(grid, cell);
    }
    free(grid->cells);
    *grid = (struct grid){.columns = grid->columns, .left_columns = grid->left_columns};
    return whole;
}
