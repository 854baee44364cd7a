// A sheet as a table in GitHub's Markdown. Texts stand in code spans, where no link, tag or mention
// takes effect.
#include "client/jobs/sheets/report.h"

#include <string.h>

static void repeat(FILE *stream, char character, size_t count)
{
    while (count-- > 0)
        putc(character, stream);
}

static void code_print(FILE *stream, const char *text)
{
    size_t fence = 1;
    for (const char *next = text; (next = strchr(next, '`')); next += strspn(next, "`"))
        fence = strspn(next, "`") >= fence ? strspn(next, "`") + 1 : fence;
    repeat(stream, '`', fence);
    repeat(stream, ' ', fence > 1);
    for (const char *next = text; *next; next++) {
        // A bar ends the cell even within code, and readers differ on a backslash before its own.
        if (*next == '\\' && next[1] == '|')
            fputs("\\x5c", stream);
        else if (*next == '|')
            fputs("\\|", stream);
        else
            putc(*next, stream);
    }
    repeat(stream, ' ', fence > 1);
    repeat(stream, '`', fence);
}

static void row_print(FILE *stream, const struct sheet *sheet, const struct row *row,
                      uint32_t shown)
{
    for (int i = 0; i < sheet->kind->column_count; i++) {
        const struct cell *cell = &row->cells[i];
        char number[NUMBER_BYTES];
        if (!(shown >> i & 1))
            continue;
        fputs("| ", stream);
        if (cell->kind != CELL_TEXT)
            fprintf(stream, cell->alarming ? "**%s**" : "%s", cell_format(number, cell, false));
        else if (*cell->text)
            code_print(stream, cell->text);
        putc(' ', stream);
    }
    fputs("|\n", stream);
}

static void markdown_print(FILE *stream, const struct sheet *sheet)
{
    const struct sheet_kind *kind = sheet->kind;
    const uint32_t shown = sheet_columns_shown(sheet);
    for (int i = 0; i < kind->column_count; i++)
        if (shown >> i & 1)
            fprintf(stream, "| %s ", kind->columns[i].name);
    fputs("|\n", stream);
    for (int i = 0; i < kind->column_count; i++)
        if (shown >> i & 1)
            fputs(kind->columns[i].textual ? "|---" : "|--:", stream);
    fputs("|\n", stream);
    for (size_t i = 0; i < sheet->row_count; i++)
        row_print(stream, sheet, sheet->rows[i], shown);
    if (sheet->total)
        row_print(stream, sheet, sheet->total, shown);
    for (size_t i = 0; i < sheet->notes.count; i++) {
        fputs("\n", stream);
        code_print(stream, sheet->notes.items[i].text);
        fputs("\n", stream);
    }
}

const struct report_format markdown_report = {.extensions = {".md"}, .print = markdown_print};
