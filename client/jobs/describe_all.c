#include "client/jobs/describe_all.h"

#include "client/jobs/inputs/folder.h"
#include "client/jobs/lazy/lazy.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static const struct column columns[DESCRIBE_COLUMNS] = {SHEET_COLUMNS,
                                                        {.name = "min"},
                                                        {.name = "max"},
                                                        {.name = "absmax"},
                                                        {.name = "mean"},
                                                        {.name = "std"},
                                                        {.name = "zeros"},
                                                        {"nans", "count_nan", false},
                                                        {"infs", "count_inf", false},
                                                        {"missing", "count_missing", false}};

const struct sheet_kind describe_sheet = {"describe", columns, DESCRIBE_COLUMNS, COLUMN_STD};

struct survey {
    const struct describing *describing;
    struct job *job;
    struct statistics total;
    int64_t missing;
    bool counters; // there are some, which the total leaves out
    bool ties;     // likewise
    bool unlike;   // some rows are named columns, whose total would mean nothing
};

// ---- Cells

// SHEET_DIGITS, or all those of the whole part if that is shorter than an exponent would be; but of
// them only as many as are sure, and at least one. What cannot be told from 0 is 0.
static struct cell figure_cell(long double value, long double uncertainty, bool single)
{
    long double magnitude = fabsl(value);
    int digits = magnitude >= 1e7 || magnitude < 1e5 ? SHEET_DIGITS : magnitude < 1e6 ? 6 : 7;
    while (digits > 1 && uncertainty > 0 && uncertainty * powl(10, digits) > magnitude)
        digits--;
    struct cell cell = cell_real(magnitude < uncertainty ? 0 : (double)value, digits);
    cell.single = single;
    return cell;
}

static struct cell extreme_cell(long double value, bool is_integer, bool single)
{
    if (!is_integer)
        return figure_cell(value, 0, single);
    return value < 0 ? cell_count((int64_t)value, false)
                     : (struct cell){.natural = (uint64_t)value, .kind = CELL_UNSIGNED};
}

static void figures_fill(struct cell *cells, const struct statistics *of, long double uncertainty,
                         bool single)
{
    if (of->taken > 0) {
        const bool low = -of->min > of->max;
        cells[COLUMN_MIN] = extreme_cell(of->min, of->min_is_integer, single);
        cells[COLUMN_MAX] = extreme_cell(of->max, of->max_is_integer, single);
        cells[COLUMN_ABSMAX] = extreme_cell(fabsl(low ? of->min : of->max),
                                            low ? of->min_is_integer : of->max_is_integer, single);
        cells[COLUMN_MEAN] = figure_cell(statistics_mean(of), uncertainty, single);
        cells[COLUMN_STD] = figure_cell(statistics_deviation(of), uncertainty, single);
    }
    cells[COLUMN_ZEROS] = cell_count(of->zeros, false);
    cells[COLUMN_NANS] = cell_count(of->nans, of->nans > 0);
    cells[COLUMN_INFS] = cell_count(of->infinities, of->infinities > 0);
}

// ---- Rows

static bool row_add(struct survey *survey, const struct described *described)
{
    const struct visit *visit = described->visit;
    struct sheet *sheet = survey->job->sheet;
    const struct checkpoint *checkpoints = visit->source->input.checkpoints;
    sheet->sourced |= sheet->input_count > 1 || (checkpoints && checkpoints->next);
    struct row *row = sheet_add(sheet, visit->model);
    if (!row)
        return job_no_memory(survey->job);
    const axf_view *view = &described->view;
    row_label(sheet, row, visit->path,
              described->column ? described->column
              : sheet->sourced  ? visit->name
                                : visit->key,
              type_name(view, visit->encoding), view);

    struct statistics statistics;
    statistics_read(&statistics, visit->result, described->place);
    figures_fill(row->cells, &statistics, 0, dtype_is_float(view->dtype) && view->dtype != AXF_F64);
    if (tensor_has_gaps(visit->tensor))
        row->cells[COLUMN_MISSING] = cell_count(described->missing, false);
    survey->missing += described->missing;
    survey->counters |= visit->counter;
    survey->ties |= visit->tied != NULL;
    if (!visit->counter && !visit->tied)
        statistics_add(&survey->total, &statistics);
    const struct range range = {statistics.taken > 0, (double)statistics.min,
                                (double)statistics.max};
    return distribution_measure(&row->distribution, &visit->source, view, 1, range,
                                survey->describing->picturing.bins, survey->describing->device);
}

static bool total_add(struct survey *survey, bool whole)
{
    struct sheet *sheet = survey->job->sheet;
    const struct statistics *total = &survey->total;
    struct row *row =
        sheet_add_total(sheet, total->elements + survey->missing, whole, survey->counters);
    if (!row)
        return job_no_memory(survey->job);
    figures_fill(row->cells, total, total->taken > 0 ? statistics_uncertainty(total) : 0, false);
    if (survey->missing > 0)
        row->cells[COLUMN_MISSING] = cell_count(survey->missing, false);
    if (survey->ties)
        job_mention(survey->job, TIES_REMARK);
    return true;
}

// ---- The walk

static bool described_give(struct survey *survey, const struct described *described)
{
    const struct describing *describing = survey->describing;
    return (!describing->report || describing->report(describing->context, described)) &&
           (!survey->job->sheet || row_add(survey, described));
}

// Unless a new shape has mixed its columns.
static bool visit_is_by_column(const struct visit *visit)
{
    return visit->tabular && axf_tensor_view(visit->tensor)->rank == 2 &&
           !visit->source->options.reshape;
}

static bool tensor_admit(void *context, struct source *source)
{
    return distribution_prepare(source, ((struct survey *)context)->describing->picturing);
}

static axf_status tensor_start(void *context, struct visit *visit)
{
    const bool by_column = visit_is_by_column(visit);
    const axf_reduce_options options = {.device = ((struct survey *)context)->describing->device,
                                        .axes = by_column ? &(int){0} : NULL,
                                        .axis_count = by_column};
    return describe_start(&visit->result, visit->tensor, &options, &visit->request);
}

static bool tensor_finish(void *context, const struct visit *visit)
{
    struct survey *survey = context;
    struct described one = {.visit = visit, .view = *axf_tensor_view(visit->tensor)};
    if (!visit_is_by_column(visit)) {
        one.column = visit->tabular ? source_column(visit->source) : NULL;
        struct statistics statistics;
        statistics_read(&statistics, visit->result, 0);
        one.missing = axf_tensor_count(visit->tensor) - statistics.elements;
        return described_give(survey, &one);
    }
    survey->unlike |= visit->labels && one.view.shape[1] > 1;
    one.view.rank = 1;
    for (; one.place < one.view.shape[1] && !job_is_over(survey->job); one.place++) {
        char number[sizeof "column 9223372036854775807"];
        snprintf(number, sizeof number, "column %" PRId64, one.place);
        one.column = visit->labels ? visit->labels[one.place] : number;
        if (!described_give(survey, &one))
            return false;
        one.view.offset += one.view.strides[1];
    }
    return true;
}

bool describe_all_run(struct job *job, const struct locator *inputs, int count,
                      const struct describing *describing)
{
    struct survey survey = {.describing = describing, .job = job};
    const struct walker walker = {
        .admit = tensor_admit,
        .start = tensor_start,
        .finish = tensor_finish,
        .context = &survey,
        .strict = describing->strict,
        .serial = describing->picturing.bins > 0,
        .reading = {.every = true, .use = describing->use, .rounded = true}};
    const bool whole = walk_run(job, inputs, count, &walker);
    const bool totals = job->sheet && job->sheet->row_count > 1 && !survey.unlike;
    return (!totals || total_add(&survey, whole)) && whole;
}
