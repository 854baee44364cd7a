// What comparisons add up to, and their rows in a sheet.
#include "client/jobs/diff/diff.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COSINE_DIGITS = 9 // what matters lies after a run of nines
};

static const struct column columns[DIFF_COLUMNS] = {SHEET_COLUMNS,
                                                    {"max_abs", "max_abs_diff", false},
                                                    {"max_rel", "max_rel_diff", false},
                                                    {"rel_l2", "rel_l2_error", false},
                                                    {"cosine", NULL, false},
                                                    {"mismatches", "count_mismatch", false},
                                                    {"first", NULL, true},
                                                    {"verdict", NULL, true},
                                                    {"note", NULL, true}};

const struct sheet_kind diff_sheet = {"diff", columns, DIFF_COLUMNS, COLUMN_MEASURES + DIFF_REL_L2};

static double larger_or_nan(double first, double second)
{
    return isnan(first) || first > second ? first : second;
}

void diff_total_add(struct diff_total *total, const struct comparison *comparison,
                    struct pair_roles roles)
{
    const struct diff_findings *findings = &comparison->findings;
    total->verdicts[comparison->verdict]++;
    if (!comparison->device[0] || roles.tied)
        return;
    total->compared++;
    total->mismatches += findings->mismatches;
    total->counters |= roles.counter;
    if (roles.counter)
        return;
    total->elements += view_count_elements(&comparison->sides[0].view);
    total->max_abs = larger_or_nan(total->max_abs, findings->measures[DIFF_MAX_ABS]);
    total->max_rel = larger_or_nan(total->max_rel, findings->measures[DIFF_MAX_REL]);
    // A norm that f64 cannot hold follows from the other and their ratio.
    const long double ratio = findings->measures[DIFF_REL_L2];
    const long double error = isinf(findings->error) && ratio > 0 && findings->reference > 0
                                  ? ratio * findings->reference
                                  : findings->error;
    const long double reference =
        isinf(findings->reference) && ratio > 0 ? findings->error / ratio : findings->reference;
    total->errors += error * error;
    total->references += reference * reference;
}

double diff_total_error(const struct diff_total *total)
{
    return total->errors == 0 ? 0 : (double)sqrtl(total->errors / total->references);
}

size_t diff_total_failures(const struct diff_total *total)
{
    size_t count = 0;
    for (int verdict = VERDICT_DIFFERENT; verdict < VERDICT_COUNT; verdict++)
        count += total->verdicts[verdict];
    return count;
}

// ---- Rows

static struct cell measure_cell(double value, enum diff_measure measure)
{
    struct cell cell = cell_real(value, measure == DIFF_COSINE ? COSINE_DIGITS : SHEET_DIGITS);
    cell.alarming = false; // the mismatches say whether it matters
    return cell;
}

static void findings_fill(struct cell *cells, struct sheet *sheet,
                          const struct comparison *comparison)
{
    const struct diff_findings *findings = &comparison->findings;
    char first[SHAPE_TEXT_BYTES];
    for (int i = 0; i < DIFF_MEASURES; i++)
        cells[COLUMN_MEASURES + i] = measure_cell(findings->measures[i], i);
    cells[COLUMN_MISMATCHES] = cell_count(findings->mismatches, findings->mismatches > 0);
    if (findings->mismatches > 0)
        cells[COLUMN_FIRST] = cell_text(
            sheet, "%s", shape_format(first, findings->first, comparison->sides[0].view.rank));
}

static struct cell note_cell(struct sheet *sheet, const struct diff *diff,
                             const struct comparison *comparison)
{
    const axf_view *a = &comparison->sides[0].view, *b = &comparison->sides[1].view;
    char shapes[2][SHAPE_TEXT_BYTES];
    if (comparison->verdict == VERDICT_SHAPE)
        return cell_text(sheet, "shapes differ: %s and %s",
                         shape_format(shapes[0], a->shape, a->rank),
                         shape_format(shapes[1], b->shape, b->rank));
    if (!comparison->device[0])
        return cell_text(sheet, "only in %s",
                         diff->sources[comparison->verdict == VERDICT_ONLY_B]->operand);
    return comparison->transposed ? cell_text(sheet, "transposed") : (struct cell){0};
}

bool diff_row_add(const struct diff *diff, const struct comparison *comparison,
                  struct pair_roles roles, struct distribution *distribution)
{
    struct job *job = diff->sources[0]->job;
    struct row *row = sheet_add(job->sheet, roles.model);
    if (!row) {
        free(distribution);
        return job_no_memory(job);
    }
    row->distribution = distribution;
    const struct diff_side *a = &comparison->sides[!comparison->sides[0].path];
    const struct diff_side *b = &comparison->sides[comparison->sides[1].path != NULL];
    const char *own = type_name(&a->view, a->encoding), *other = type_name(&b->view, b->encoding);
    char types[NUMBER_BYTES];
    snprintf(types, sizeof types, strcmp(own, other) == 0 ? "%s" : "%s/%s", own, other);
    row_label(job->sheet, row, a->path, a->key, types, &a->view);
    if (comparison->device[0])
        findings_fill(row->cells, job->sheet, comparison);
    row->cells[COLUMN_VERDICT] =
        cell_text(job->sheet, "%s", verdict_name((int)comparison->verdict));
    row->cells[COLUMN_NOTE] = note_cell(job->sheet, diff, comparison);
    return true;
}

bool diff_row_add_total(const struct diff *diff, bool whole)
{
    struct job *job = diff->sources[0]->job;
    const struct diff_total *total = &diff->total;
    struct row *row = sheet_add_total(job->sheet, total->elements, whole, total->counters);
    if (!row)
        return job_no_memory(job);
    struct cell *measures = row->cells + COLUMN_MEASURES;
    measures[DIFF_MAX_ABS] = measure_cell(total->max_abs, DIFF_MAX_ABS);
    measures[DIFF_MAX_REL] = measure_cell(total->max_rel, DIFF_MAX_REL);
    measures[DIFF_REL_L2] = measure_cell(diff_total_error(total), DIFF_REL_L2);
    row->cells[COLUMN_MISMATCHES] = cell_count(total->mismatches, total->mismatches > 0);
    return true;
}
