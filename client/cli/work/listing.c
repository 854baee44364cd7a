#include "client/cli/work/listing.h"

#include "client/common/array.h"
#include "client/jobs/sheets/report.h"
#include "client/terminal/grid.h"
#include "client/terminal/interrupt.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

#include <string.h>
#include <unistd.h>

enum {
    SPARKLINE_BINS = 12
};

bool listing_open(struct listing *listing, const struct sheet_kind *kind, struct work *work)
{
    const struct options *options = work->options;
    const struct sheet_options wanted = {options->sort, options->top, options->output};
    const bool json = options->given & OPTION_BIT(JSON);
    *listing = (struct listing){.work = work, .json = json, .printed = !json && !wanted.output};
    struct failure failure;
    if (!sheet_open(&listing->sheet, kind, &wanted, options->operands, options->operand_count,
                    &failure))
        return complain("%s", failure.text);
    if (!json || sheet_is_wanted(&wanted))
        work->job.sheet = &listing->sheet;
    if (listing->sheet.format)
        listing->picturing = listing->sheet.format->picturing;
    else if (listing->printed && isatty(STDOUT_FILENO))
        listing->picturing.bins = SPARKLINE_BINS;
    return true;
}

void listing_close(struct listing *listing)
{
    listing->work->job.sheet = NULL;
    sheet_close(&listing->sheet);
    for (size_t i = 0; i < listing->line_count; i++)
        free(listing->lines[i]);
    free(listing->lines);
}

// ---- JSON and reports

// What would have gone to standard output; NULL if there is no memory.
static char *output_capture(void (*print)(const void *item), const void *item)
{
    char *text = NULL;
    size_t size;
    FILE *const usual = stdout, *const memory = open_memstream(&text, &size);
    if (!memory)
        return NULL;
    stdout = memory;
    print(item);
    stdout = usual;
    if (fclose(memory) == 0)
        return text;
    free(text);
    return NULL;
}

bool listing_add_json(struct listing *listing, void (*print)(const void *item), const void *item)
{
    if (!listing->work->job.sheet) {
        print(item);
        return true;
    }
    char **lines =
        array_reserve(listing->lines, &listing->line_capacity, listing->line_count, sizeof *lines);
    listing->lines = lines ? lines : listing->lines;
    if (!lines || !(lines[listing->line_count] = output_capture(print, item)))
        return job_no_memory(&listing->work->job);
    listing->line_count++;
    return true;
}

bool listing_finish(struct listing *listing, bool whole)
{
    struct sheet *sheet = &listing->sheet;
    const char *path = sheet->options.output;
    struct failure failure;
    progress_erase();
    if (!sheet_arrange(sheet, &failure))
        return complain("%s", failure.text);
    for (size_t i = 0; listing->json && i < sheet->row_count; i++)
        fputs(listing->lines[sheet->rows[i]->number], stdout);
    if (!path)
        return true;
    if (!whole)
        return complain("%s: not written, since it would lack what could not be read", path);
    interrupt_hold();
    const bool saved = report_save(sheet, &listing->work->job.audience, &failure);
    interrupt_resume(NULL);
    return saved || complain("%s: %s", path, failure.text);
}

// ---- Tables

static void sparkline_add(struct grid *grid, const struct distribution *distribution)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    char text[SPARKLINE_BINS * sizeof "█"] = "", *end = text;
    for (int i = 0; distribution && i < SPARKLINE_BINS; i++)
        end = stpcpy(
            end,
            blocks[(distribution->heights[0][i] * 8 + DISTRIBUTION_TOP - 1) / DISTRIBUTION_TOP]);
    grid_add(grid, COLOUR_PLAIN, text);
}

static void row_add(struct grid *grid, const struct listing *listing, const struct row *row,
                    uint32_t columns)
{
    const struct sheet *sheet = &listing->sheet;
    const bool total = row == sheet->total;
    for (int i = 0; i < sheet->kind->column_count; i++) {
        // A total has no shape, so it can have its count of elements there.
        const bool counts = total && i == COLUMN_SHAPE && !(columns >> COLUMN_ELEMENTS & 1);
        const struct cell *cell = &row->cells[counts ? COLUMN_ELEMENTS : i];
        char number[NUMBER_BYTES];
        if (!(columns >> i & 1))
            continue;
        // The last column, if it is text, is for a remark that few rows have.
        if (cell->kind == CELL_EMPTY && i > COLUMN_SHAPE &&
            !(sheet->kind->columns[i].textual && i + 1 == sheet->kind->column_count))
            grid_add(grid, COLOUR_FAINT, "-");
        else
            grid_add(grid,
                     cell->alarming                ? COLOUR_BAD
                     : total && i <= COLUMN_TENSOR ? COLOUR_HEADING
                                                   : COLOUR_PLAIN,
                     cell_format(number, cell, false));
    }
    if (listing->picturing.bins > 0)
        sparkline_add(grid, row->distribution);
}

static void headings_add(struct grid *grid, const struct listing *listing, uint32_t columns)
{
    const struct sheet_kind *kind = listing->sheet.kind;
    const char *headings[GRID_MAX_COLUMNS] = {0};
    size_t count = 0;
    for (int i = 0; i < kind->column_count; i++) {
        if (!(columns >> i & 1))
            continue;
        grid->left_columns += i <= COLUMN_SHAPE;
        headings[count++] = kind->columns[i].name;
    }
    headings[count] = listing->picturing.bins > 0 ? "distribution" : NULL;
    grid_add_headings(grid, headings);
}

bool listing_print(const struct listing *listing, uint32_t columns,
                   bool (*takes)(const struct row *row))
{
    const struct sheet *sheet = &listing->sheet;
    struct grid grid = {0};
    columns = sheet->sourced ? columns : columns & ~(1U << COLUMN_SOURCE);
    columns |= sheet->sorted < 0 ? 0 : 1U << sheet->sorted;
    for (size_t i = 0; listing->printed && i < sheet->row_count; i++) {
        if (takes && !takes(sheet->rows[i]))
            continue;
        if (grid.count == 0)
            headings_add(&grid, listing, columns);
        row_add(&grid, listing, sheet->rows[i], columns);
    }
    if (grid.count > 0 && sheet->total)
        row_add(&grid, listing, sheet->total, columns);
    return grid_print(&grid, "");
}
