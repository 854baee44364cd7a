// axfold diff. Text leaves out the tensors that are equal, and JSON has them all.
#include "client/jobs/diff/diff.h"
#include "client/cli/commands/command.h"
#include "client/cli/work/listing.h"
#include "client/cli/work/operand.h"
#include "client/cli/work/report.h"
#include "client/terminal/grid.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

#include <inttypes.h>

static void json_print(const void *item)
{
    const struct comparison *comparison = item;
    progress_erase();
    json_print_text("{\"tensor\":", comparison->sides[!comparison->sides[0].path].name);
    printf(",\"verdict\":\"%s\"", verdict_name(comparison->verdict));
    for (int i = 0; i < 2; i++) {
        const struct diff_side *side = &comparison->sides[i];
        printf(",\"%c\":", "ab"[i]);
        if (side->path)
            report_print_head(side->path, side->name, &side->view, NULL);
        if (side->encoding)
            json_print_text(",\"encoding\":", side->encoding);
        fputs(side->path ? "}" : "null", stdout);
    }
    if (comparison->device[0]) {
        const struct diff_findings *findings = &comparison->findings;
        json_print_text(",\"device\":", comparison->device);
        for (int i = 0; i < DIFF_MEASURES; i++) {
            printf(",\"%s\":", axf_op_name(diff_ops[i]));
            report_print_number(AXF_F64, findings->measures, i);
        }
        char first[SHAPE_TEXT_BYTES];
        shape_format(first, findings->first, comparison->sides[0].view.rank);
        printf(",\"count_mismatch\":%" PRId64 ",\"first_mismatch\":%s", findings->mismatches,
               findings->mismatches ? first : "null");
    }
    puts(comparison->transposed ? ",\"transposed\":true}" : "}");
}

static bool json_add(void *listing, const struct comparison *comparison)
{
    return listing_add_json(listing, json_print, comparison);
}

static bool row_is_measured(const struct row *row)
{
    return row->cells[COLUMN_MISMATCHES].kind != CELL_EMPTY;
}

// The pairs that were compared make a table, and a list of the others follows.
static bool rows_print(const struct listing *listing)
{
    const struct sheet *sheet = &listing->sheet;
    struct grid others = {.columns = 2, .left_columns = 2};
    uint32_t hidden = 1U << COLUMN_ELEMENTS | 1U << COLUMN_VERDICT | 1U << COLUMN_NOTE;
    for (size_t i = 0; i < sheet->row_count; i++) {
        const struct cell *cells = sheet->rows[i]->cells;
        if (!row_is_measured(sheet->rows[i])) {
            grid_add(&others, COLOUR_PLAIN, cells[COLUMN_TENSOR].text);
            grid_add(&others, COLOUR_BAD, cells[COLUMN_NOTE].text);
        } else if (cells[COLUMN_NOTE].kind != CELL_EMPTY) {
            hidden &= ~(1U << COLUMN_NOTE);
        }
    }
    const bool printed = listing_print(listing, ~hidden, row_is_measured);
    return grid_print(&others, "") && printed;
}

static void tally_print(const struct diff_total *total, bool whole)
{
    const size_t close = total->verdicts[VERDICT_CLOSE];
    const size_t passed = total->verdicts[VERDICT_EQUAL] + close;
    report_print_tally(passed, passed + diff_total_failures(total),
                       close ? "within the tolerance" : "equal", whole);
}

static bool inputs_compare(struct source sources[2], struct source *mask, struct diff *diff,
                           struct work *work)
{
    const struct options *options = work->options;
    if (!operand_open(&diff->options.mask, mask, ROLE_MASK, work))
        return false;
    for (int i = 0; i < 2; i++) {
        struct reading reading = {.every =
                                      diff_takes_every(options->operands[i], options->operands[!i]),
                                  .pairing = true};
        if (!source_open(&sources[i], &work->job, &options->locators[i], reading))
            return false;
    }
    return diff_run(diff);
}

static bool operands_check(const struct options *options)
{
    if (options->operand_count != 2)
        return complain("diff needs two inputs, as in 'axfold diff new.npy reference.npy'");
    return options->dash_count < 2 || complain("only one of the two can be standard input");
}

static int listing_fill(struct listing *listing, struct work *work)
{
    const struct options *options = work->options;
    struct source sources[2] = {0}, mask = {0};
    if (listing->printed) // the table is wide enough
        listing->picturing.bins = 0;
    struct diff diff = {.sources = {&sources[0], &sources[1]},
                        .options = {.size = sizeof diff.options,
                                    .device = options->device,
                                    .atol = options->atol,
                                    .rtol = options->rtol},
                        .pairing = {*options->renames ? options->renames : NULL,
                                    options->given & OPTION_BIT(COMMON)},
                        .mask_axes = mask.axes,
                        .transposes = options->given & OPTION_BIT(TRANSPOSE),
                        .only_failures = options->given & OPTION_BIT(FAILURES),
                        .only_unequal = listing->printed,
                        .picturing = listing->picturing,
                        .report = listing->json ? json_add : NULL,
                        .context = listing};
    const bool whole = inputs_compare(sources, &mask, &diff, work);
    job_begin(&work->job, NULL);
    const bool shown = listing_finish(listing, whole) && (!listing->printed || rows_print(listing));
    if (!listing->json)
        tally_print(&diff.total, whole);
    source_close(&sources[0]);
    source_close(&sources[1]);
    axf_tensor_release(diff.options.mask);
    source_close(&mask);
    return !shown || !whole                       ? EXIT_TROUBLE
           : diff_total_failures(&diff.total) > 0 ? EXIT_FOUND
                                                  : EXIT_DONE;
}

static int diff_command_run(struct work *work)
{
    if (!operands_check(work->options))
        return EXIT_TROUBLE;
    struct listing listing;
    const int status =
        listing_open(&listing, &diff_sheet, work) ? listing_fill(&listing, work) : EXIT_TROUBLE;
    listing_close(&listing);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "Compare two tensors, or two checkpoints by name, across dtypes",
    .details = "Elements mismatch where |a - b| > atol + rtol * |b|; NaN matches NaN. Each\n"
               "tensor that is not equal gets a row, with its max_abs_diff, max_rel_diff,\n"
               "rel_l2_error, cosine, count_mismatch and first_mismatch. reduce --other has\n"
               "these over any axes, and dot, l2_error and other_norm2 too.\n"
               "A Llama-family GGUF pairs with its Hugging Face source by itself.\n"
               "-o writes a .csv, .md or .html report.\n"
               "Exit status: 0 all match, 1 there is a mismatch, a missing tensor or another\n"
               "shape, 2 something could not be read, whatever was found in the rest.\n\n"
               "Examples:\n"
               "  axfold diff output.npy reference.npy --atol 1e-6 --rtol 1e-3\n"
               "  axfold diff bf16.safetensors checkpoint/ --rtol 0.004\n"
               "  axfold diff model.gguf source/ --sort rel_l2 --top 10\n"
               "  axfold diff ddp.pt model.safetensors --rename module.= -o report.html\n"
               "  axfold diff @weight model.safetensors --match lm_head.weight --json\n",
    .options = OPTIONS_COMMON | OPTION_BIT(ATOL) | OPTION_BIT(RTOL) | OPTION_BIT(RENAME) |
               OPTION_BIT(COMMON) | OPTION_BIT(TRANSPOSE) | OPTION_BIT(FAILURES) | OPTIONS_MASKS |
               OPTIONS_SHEET | OPTIONS_INPUT | OPTIONS_VIEW | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = diff_command_run,
};
