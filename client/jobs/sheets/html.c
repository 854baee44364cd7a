// A sheet as one page that loads nothing else. The table is complete without its script, which
// sorts and filters the rows and draws the chart from them.
#include "client/common/printable.h"
#include "client/jobs/sheets/report.h"

#include <limits.h>

// page.css and page.js
extern const char page_css[], page_js[];

static void escaped_print(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '&' || *text == '<' || *text == '>' || *text == '"' || *text == '\'')
            fprintf(stream, "&#%d;", *text);
        else
            putc(*text, stream);
    }
}

static void title_print(FILE *stream, const struct sheet *sheet)
{
    enum {
        NAMED_INPUTS = 4
    };
    fprintf(stream, "axfold %s", sheet->kind->command);
    for (int i = 0; i < sheet->input_count && i < NAMED_INPUTS; i++) {
        char name[PATH_MAX];
        text_escape(name, sizeof name, sheet->inputs[i]);
        putc(' ', stream);
        escaped_print(stream, name);
    }
    if (sheet->input_count > NAMED_INPUTS)
        fprintf(stream, " and %d more", sheet->input_count - NAMED_INPUTS);
}

// The reference is filled, and the tensor that is compared with it is a line over that.
static void distribution_print(FILE *stream, const struct distribution *distribution)
{
    fprintf(stream,
            "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\">"
            "<title>from %.*g to %.*g</title>",
            distribution->bins, DISTRIBUTION_TOP, SHEET_DIGITS, distribution->low, SHEET_DIGITS,
            distribution->high);
    for (int side = distribution->sides - 1; side >= 0; side--) {
        fprintf(stream, "<path class=\"%s\" d=\"M0 %d",
                side == distribution->sides - 1 ? "filled" : "outline", DISTRIBUTION_TOP);
        for (int i = 0; i < distribution->bins; i++)
            fprintf(stream, "V%dh1", DISTRIBUTION_TOP - distribution->heights[side][i]);
        fprintf(stream, "V%d\"/>", DISTRIBUTION_TOP);
    }
    fputs("</svg>", stream);
}

static void row_print(FILE *stream, const struct sheet *sheet, const struct row *row,
                      uint32_t shown)
{
    fputs("<tr>", stream);
    for (int i = 0; i < sheet->kind->column_count; i++) {
        const struct cell *cell = &row->cells[i];
        char number[NUMBER_BYTES];
        if (!(shown >> i & 1))
            continue;
        fputs(cell->alarming ? "<td class=\"alarming\"" : "<td", stream);
        if (cell->kind > CELL_TEXT)
            fprintf(stream, " title=\"%s\"", cell_format(number, cell, true));
        putc('>', stream);
        escaped_print(stream, cell_format(number, cell, false));
        fputs("</td>", stream);
    }
    fputs("<td>", stream);
    if (row->distribution)
        distribution_print(stream, row->distribution);
    fputs("</td></tr>\n", stream);
}

static void table_print(FILE *stream, const struct sheet *sheet)
{
    const struct sheet_kind *kind = sheet->kind;
    const uint32_t shown = sheet_columns_shown(sheet);
    fprintf(stream, "<table data-charted=\"%s\">\n<thead><tr>", kind->columns[kind->charted].name);
    for (int i = 0; i < kind->column_count; i++)
        if (shown >> i & 1)
            fprintf(stream, "<th%s><button>%s</button></th>",
                    kind->columns[i].textual ? "" : " class=\"numeric\"", kind->columns[i].name);
    fputs("<th>distribution</th></tr></thead>\n<tbody>\n", stream);
    for (size_t i = 0; i < sheet->row_count; i++)
        row_print(stream, sheet, sheet->rows[i], shown);
    fputs("</tbody>\n<tfoot>", stream);
    if (sheet->total)
        row_print(stream, sheet, sheet->total, shown);
    fputs("</tfoot></table>\n", stream);
}

static void html_print(FILE *stream, const struct sheet *sheet)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
          stream);
    title_print(stream, sheet);
    fprintf(stream, "</title>\n<style>\n%s</style>\n<h1>", page_css);
    title_print(stream, sheet);
    fputs("</h1>\n", stream);
    for (size_t i = 0; i < sheet->notes.count; i++) {
        fputs("<p class=\"note\">", stream);
        escaped_print(stream, sheet->notes.items[i].text);
        fputs("</p>\n", stream);
    }
    fputs(
        "<section hidden><h2><select aria-label=\"column\"></select> by layer</h2>"
        "<svg id=\"chart\" role=\"img\"></svg><ul id=\"legend\"></ul></section>\n"
        "<p><input type=\"search\" placeholder=\"Filter tensors\" aria-label=\"filter\"> "
        "<span class=\"note\">Click a heading to sort. A distribution runs from the least value to "
        "the greatest, with logarithmic heights; of two, the reference is filled.</span></p>\n",
        stream);
    table_print(stream, sheet);
    fprintf(stream, "<script>\n%s</script>\n</html>\n", page_js);
}

const struct report_format html_report = {.extensions = {".html", ".htm"},
                                          .print = html_print,
                                          .picturing = {DISTRIBUTION_MAX_BINS, true}};
