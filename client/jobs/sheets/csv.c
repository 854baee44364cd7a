// A sheet for programs and spreadsheets: every column, every digit, and no total.
#include "client/jobs/sheets/report.h"

#include <string.h>

static bool text_begins_formula(const char *text)
{
    const char first = text[strspn(text, " \"")];
    return first && strchr("=+-@", first);
}

// A spreadsheet that splits at semicolons does not heed these quotes, so a cell may begin after
// one.
static void text_quote(FILE *stream, const char *text)
{
    const bool quoted = strpbrk(text, ",;\"");
    fputs(quoted ? "\"" : "", stream);
    for (const char *next = text; *next; next++) {
        if ((next == text || next[-1] == ';') && text_begins_formula(next))
            putc('\'', stream);
        if (*next == '"')
            putc('"', stream);
        putc(*next, stream);
    }
    fputs(quoted ? "\"" : "", stream);
}

static void csv_print(FILE *stream, const struct sheet *sheet)
{
    const int count = sheet->kind->column_count;
    for (int i = 0; i < count; i++)
        fprintf(stream, "%s%c", sheet->kind->columns[i].name, i + 1 < count ? ',' : '\n');
    for (size_t row = 0; row < sheet->row_count; row++) {
        for (int i = 0; i < count; i++) {
            const struct cell *cell = &sheet->rows[row]->cells[i];
            char number[NUMBER_BYTES];
            if (cell->kind == CELL_TEXT)
                text_quote(stream, cell->text);
            else
                fputs(cell_format(number, cell, true), stream);
            putc(i + 1 < count ? ',' : '\n', stream);
        }
    }
}

const struct report_format csv_report = {.extensions = {".csv"}, .print = csv_print};
