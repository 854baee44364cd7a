// axfold describe. The table is for people, and rounds; --json has every digit.
#include "client/jobs/describe.h"
#include "client/cli/commands/command.h"
#include "client/cli/terminal/grid.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/report.h"
#include "client/jobs/inputs/folder.h"
#include "client/jobs/walk.h"

#include <inttypes.h>
#include <math.h>

enum {
    DIGITS = 5,
    CELL_BYTES = 32,
    TEXT_COLUMNS = 4
};

static const char *const headings[] = {"source", "tensor", "dtype", "shape", "min",  "max",
                                       "mean",   "std",    "zeros", "nans",  "infs", NULL};

struct description {
    const struct options *options;
    bool sourced;  // the table has its first column
    bool counters; // there are some, which the total leaves out
    bool unlike;   // some rows are named columns, whose total would mean nothing
    struct grid grid;
    size_t rows;
    struct statistics total;
};

// A tensor, or a column of one.
struct row {
    const struct visit *visit;
    const char *column; // its name, or NULL
    int64_t place;      // in the results
    axf_view view;
};

// DIGITS, or all those of the whole part if that is shorter than an exponent would be; but of them
// only as many as are sure, and at least one.
static int digits_choose(long double value, long double uncertainty)
{
    long double magnitude = fabsl(value);
    int digits = magnitude >= 1e7 || magnitude < 1e5 ? DIGITS : magnitude < 1e6 ? 6 : 7;
    while (digits > 1 && uncertainty > 0 && uncertainty * powl(10, digits) > magnitude)
        digits--;
    return digits;
}

static void number_add(struct grid *grid, long double value, long double uncertainty)
{
    char text[CELL_BYTES] = "nan"; // which printf would give a sign
    if (!isnan(value))
        snprintf(text, sizeof text, "%.*g", digits_choose(value, uncertainty), (double)value);
    grid_add(grid, isfinite(value) ? COLOUR_PLAIN : COLOUR_BAD, text);
}

static void extreme_add(struct grid *grid, long double value, bool is_integer)
{
    if (!is_integer) {
        number_add(grid, value, 0);
        return;
    }
    char text[CELL_BYTES];
    snprintf(text, sizeof text, "%.0Lf", value);
    grid_add(grid, COLOUR_PLAIN, text);
}

static void figures_add(struct grid *grid, const struct statistics *statistics,
                        long double uncertainty)
{
    if (statistics->taken > 0) {
        extreme_add(grid, statistics->min, statistics->min_is_integer);
        extreme_add(grid, statistics->max, statistics->max_is_integer);
        number_add(grid, statistics_mean(statistics), uncertainty);
        number_add(grid, statistics_deviation(statistics), uncertainty);
    } else {
        for (int i = 0; i < 4; i++)
            grid_add(grid, COLOUR_FAINT, "-");
    }
    grid_add_count(grid, COLOUR_PLAIN, statistics->zeros);
    grid_add_count(grid, statistics->nans ? COLOUR_BAD : COLOUR_PLAIN, statistics->nans);
    grid_add_count(grid, statistics->infinities ? COLOUR_BAD : COLOUR_PLAIN,
                   statistics->infinities);
}

// A table's columns are described one by one, unless a new shape has mixed them.
static bool visit_is_by_column(const struct visit *visit, const struct options *options)
{
    return visit->tabular && axf_tensor_view(visit->tensor)->rank == 2 &&
           !(options->given & OPTION_BIT(RESHAPE));
}

static axf_status tensor_start(void *context, struct visit *visit)
{
    const struct options *options = ((const struct description *)context)->options;
    bool by_column = visit_is_by_column(visit, options);
    axf_reduce_options chosen = {
        .device = options->device, .axes = by_column ? &(int){0} : NULL, .axis_count = by_column};
    return describe_start(&visit->result, visit->tensor, &chosen, &visit->request);
}

static bool json_print(const struct row *row)
{
    const size_t count = axf_tensor_count(row->visit->tensor) ? DESCRIBE_OPS : DESCRIBE_MIN;
    struct reduce_args args;
    struct failure failure;
    args_init(&args, NULL);
    struct outcome outcome;
    outcome_read(&outcome, row->visit->result, &row->view);
    for (size_t i = 0; i < count; i++) {
        if (!args_add(&args, describe_ops[i], 0, NULL, &failure))
            return complain("%s", failure.text);
        outcome.views[i].rank = 0;
        outcome.data[i] = (const char *)outcome.data[i] +
                          (size_t)row->place * axf_dtype_size(outcome.views[i].dtype);
    }
    report_print_json(&(struct report){.path = row->visit->path,
                                       .name = row->visit->name,
                                       .column = row->column,
                                       .args = &args,
                                       .outcome = &outcome});
    return true;
}

static void headings_add(struct description *description, const struct input *first)
{
    bool sourced = description->sourced =
        description->options->operand_count > 1 || (first->checkpoints && first->checkpoints->next);
    description->grid.left_columns = TEXT_COLUMNS - !sourced;
    grid_add_headings(&description->grid, headings + !sourced);
}

static void row_add(struct description *description, const struct row *row)
{
    const struct visit *visit = row->visit;
    struct grid *grid = &description->grid;
    if (description->rows++ == 0)
        headings_add(description, &visit->source->input);

    const axf_view *view = &row->view;
    char shape[SHAPE_TEXT_BYTES];
    if (description->sourced)
        grid_add(grid, COLOUR_PLAIN, visit->path);
    grid_add(grid, COLOUR_PLAIN,
             row->column            ? row->column
             : description->sourced ? visit->name
                                    : visit->key);
    grid_add(grid, COLOUR_PLAIN, axf_dtype_name(view->dtype));
    grid_add(grid, COLOUR_PLAIN, shape_format(shape, view->shape, view->rank));

    struct statistics statistics;
    statistics_read(&statistics, visit->result, row->place);
    description->counters |= visit->counter;
    if (!visit->counter)
        statistics_add(&description->total, &statistics);
    figures_add(grid, &statistics, 0);
}

static bool row_give(struct description *description, const struct row *row)
{
    if (description->options->given & OPTION_BIT(JSON))
        return json_print(row);
    row_add(description, row);
    return true;
}

static bool tensor_finish(void *context, const struct visit *visit)
{
    struct description *description = context;
    struct row row = {.visit = visit, .view = *axf_tensor_view(visit->tensor)};
    if (!visit_is_by_column(visit, description->options)) {
        row.column = source_column(visit->source);
        return row_give(description, &row);
    }
    description->unlike |= visit->labels && row.view.shape[1] > 1;
    row.view.rank = 1;
    for (; row.place < row.view.shape[1] && !ferror(stdout); row.place++) {
        char number[sizeof "column 9223372036854775807"];
        snprintf(number, sizeof number, "column %" PRId64, row.place);
        row.column = visit->labels ? visit->labels[row.place] : number;
        if (!row_give(description, &row))
            return false;
    }
    return true;
}

static void total_add(struct description *description, bool whole)
{
    struct grid *grid = &description->grid;
    const struct statistics *total = &description->total;
    grid_add(grid, COLOUR_HEADING, whole ? "total" : "partial total");
    if (description->sourced)
        grid_add(grid, COLOUR_PLAIN, "");
    grid_add(grid, COLOUR_PLAIN, description->counters ? "floats" : "");
    grid_add_count(grid, COLOUR_PLAIN, total->elements);
    figures_add(grid, total, total->taken > 0 ? statistics_uncertainty(total) : 0);
}

static int describe_run(struct work *work)
{
    const struct options *options = work->options;
    if (options->operand_count == 0) {
        complain("describe needs an input, as in 'axfold describe model.safetensors'");
        return EXIT_TROUBLE;
    }
    struct description description = {.options = options};
    struct walker walker = {
        .start = tensor_start,
        .finish = tensor_finish,
        .context = &description,
        .reading = {.every = true,
                    .use = options_count_columns(options) ? TABLE_WHOLE : TABLE_BY_COLUMN,
                    .rounded = true}};
    bool whole = walk_run(&work->job, options->locators, options->operand_count, &walker);
    if (description.rows > 1 && !description.unlike)
        total_add(&description, whole);
    return grid_print(&description.grid, "") && whole ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command describe_command = {
    .name = "describe",
    .operands = "INPUT...",
    .summary = "Show each tensor's dtype, shape and statistics, and their total",
    .details = "NaNs are counted, and left out of min, max, mean and std. The table rounds to\n"
               "five digits; --json has them all. A text table has a row for each column of\n"
               "numbers, and a folder one for each tensor of every weight file under it.\n\n"
               "Examples:\n"
               "  axfold describe model.safetensors\n"
               "  axfold describe checkpoint/ --match '*.mlp.*'\n"
               "  axfold describe frames.npy --slice 0:10 --json\n",
    .options =
        OPTIONS_COMMON | OPTIONS_INPUT | OPTIONS_VIEW | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = describe_run,
};
