#include "client/cli/work/bars.h"

#include "client/common/shape.h"
#include "client/terminal/text.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    USUAL_COLUMNS = 80,
    SHORTEST_BAR = 10,
    LONGEST_BAR = 60,
    SPARE_DIGITS = 3, // of a rounded edge, beyond those that tell it from the next
    GAP = 2
};

struct chart {
    const struct edges *edges;
    axf_dtype dtype; // of the counts, which with weights are f64
    const void *counts;
    bool drawn;
    int digits; // of an edge beside a bar, which is for people; others have them all
    int edge_width, count_width, bar_width;
};

bool bars_are_wanted(void)
{
    return isatty(STDOUT_FILENO);
}

int edge_format(char text[NUMBER_BYTES], const struct edges *edges, int64_t index)
{
    const double edge = edges_at(edges, index);
    return edges->dtype == DTYPE_F64 ? number_format(text, AXF_F64, &edge, 0)
                                     : number_format(text, AXF_F32, &(float){(float)edge}, 0);
}

static int label_format(char text[NUMBER_BYTES], const struct chart *chart, int64_t index)
{
    if (!chart->drawn)
        return edge_format(text, chart->edges, index);
    const double edge = edges_at(chart->edges, index);
    return snprintf(text, NUMBER_BYTES, "%.*g", chart->digits,
                    fabs(edge) < chart->edges->step * 1e-9 ? 0 : edge);
}

static double count_at(const struct chart *chart, int64_t index)
{
    return (double)number_load(chart->dtype, (const int64_t *)chart->counts + index);
}

static struct chart chart_lay_out(const struct edges *edges, const axf_view *view,
                                  const void *counts, int margin)
{
    int64_t bins = edges->bins;
    double low = edges_at(edges, 0), high = edges_at(edges, bins);
    double steps = fmax(fabs(low), fabs(high)) / (high - low) * (double)bins;
    struct chart chart = {.edges = edges,
                          .dtype = view->dtype,
                          .counts = counts,
                          .drawn = bars_are_wanted(),
                          .digits = (int)fmin(fmax(ceil(log10(steps)), 2) + SPARE_DIGITS, 17)};
    char text[NUMBER_BYTES];
    for (int64_t i = 0; i <= bins; i++) {
        int width = label_format(text, &chart, i);
        chart.edge_width = width > chart.edge_width ? width : chart.edge_width;
    }
    for (int64_t i = 0; i < view_count_elements(view); i++) {
        int width = number_format(text, view->dtype, counts, i);
        chart.count_width = width > chart.count_width ? width : chart.count_width;
    }
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    int room = (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1 - margin - 2 * chart.edge_width -
               chart.count_width - 3 * GAP;
    chart.bar_width = room < SHORTEST_BAR ? SHORTEST_BAR : room > LONGEST_BAR ? LONGEST_BAR : room;
    return chart;
}

static void chart_print(const struct chart *chart, int64_t first, int margin)
{
    int64_t bins = chart->edges->bins;
    double peak = 0;
    for (int64_t bin = 0; bin < bins; bin++)
        peak = fmax(peak, count_at(chart, first + bin));
    for (int64_t bin = 0; bin < bins && !ferror(stdout); bin++) {
        char low[NUMBER_BYTES], high[NUMBER_BYTES], count[NUMBER_BYTES];
        number_format(count, chart->dtype, chart->counts, first + bin);
        label_format(low, chart, bin);
        label_format(high, chart, bin + 1);
        printf("%*s%*s%*s", margin + chart->edge_width, low, GAP + chart->edge_width, high,
               GAP + chart->count_width, count);
        const double share = count_at(chart, first + bin) / peak;
        if (chart->drawn && share > 0 && share <= 1) {
            // Rounded up, so that a lone outlier shows.
            char bar[LONGEST_BAR + 1] = "";
            memset(bar, '#', (size_t)ceil(share * chart->bar_width));
            printf("%*s%s", GAP, "", bar);
        }
        putchar('\n');
    }
}

void bars_print(const struct edges *edges, const axf_view *view, const void *counts,
                const char *const *labels, const char *indent)
{
    axf_view slices = *view;
    slices.rank--;
    int margin = (int)strlen(indent) + (slices.rank > 0 ? GAP : 0);
    struct chart chart = chart_lay_out(edges, view, counts, margin);
    for (int64_t i = 0; i < view_count_elements(&slices) && !ferror(stdout); i++) {
        if (slices.rank > 0) {
            int64_t place[AXF_MAX_RANK];
            char text[SHAPE_TEXT_BYTES];
            view_locate(place, &slices, i);
            bool named = labels && slices.shape[slices.rank - 1] == view_count_elements(&slices);
            fputs(indent, stdout);
            text_print(stdout, named ? labels[i] : shape_format(text, place, slices.rank));
            puts(":");
        }
        chart_print(&chart, i * edges->bins, margin);
    }
}
