// axfold describe. The table is for people, and rounds; --json has every digit.
#include "client/cli/commands/command.h"
#include "client/cli/work/listing.h"
#include "client/cli/work/report.h"
#include "client/jobs/describe_all.h"
#include "client/terminal/text.h"

static void json_print(const void *item)
{
    const struct described *described = item;
    const struct visit *visit = described->visit;
    const size_t count = axf_tensor_count(visit->tensor) ? DESCRIBE_OPS : DESCRIBE_MIN;
    struct reduce_args args;
    args_init(&args, NULL);
    struct outcome outcome;
    outcome_read(&outcome, visit->result, &described->view);
    for (size_t i = 0; i < count; i++) {
        args_add(&args, describe_ops[i], 0, NULL, &(struct failure){0});
        outcome.views[i].rank = 0;
        outcome.data[i] = (const char *)outcome.data[i] +
                          (size_t)described->place * axf_dtype_size(outcome.views[i].dtype);
    }
    report_print_json(&(struct report){.path = visit->path,
                                       .name = visit->name,
                                       .encoding = visit->encoding,
                                       .column = described->column,
                                       .missing = described->missing,
                                       .args = &args,
                                       .outcome = &outcome});
}

static bool json_add(void *listing, const struct described *described)
{
    return listing_add_json(listing, json_print, described);
}

static bool inputs_describe(struct listing *listing, struct work *work)
{
    const struct options *options = work->options;
    const struct describing describing = {.device = options->device,
                                          .use = options_count_columns(options) ? TABLE_WHOLE
                                                                                : TABLE_BY_COLUMN,
                                          .picturing = listing->picturing,
                                          .report = listing->json ? json_add : NULL,
                                          .context = listing};
    const bool whole =
        describe_all_run(&work->job, options->locators, options->operand_count, &describing);
    const uint32_t hidden =
        1U << COLUMN_ELEMENTS | 1U << COLUMN_ABSMAX |
        (work->job.sheet ? ~sheet_columns_shown(work->job.sheet) & 1U << COLUMN_MISSING : 0);
    return listing_finish(listing, whole) && listing_print(listing, ~hidden, NULL) && whole;
}

static int describe_run(struct work *work)
{
    if (work->options->operand_count == 0) {
        complain("describe needs an input, as in 'axfold describe model.safetensors'");
        return EXIT_TROUBLE;
    }
    struct listing listing;
    const bool done =
        listing_open(&listing, &describe_sheet, work) && inputs_describe(&listing, work);
    listing_close(&listing);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command describe_command = {
    .name = "describe",
    .operands = "INPUT...",
    .summary = "Show each tensor's dtype, shape and statistics, and their total",
    .details = "NaNs are counted, and left out of min, max, mean and std. The table rounds to\n"
               "five digits; --json has them all. A text table has a row for each column of\n"
               "numbers, and a folder one for each tensor of every weight file under it.\n"
               "--sort also takes absmax and elements. -o writes a .csv, .md or .html report.\n\n"
               "Examples:\n"
               "  axfold describe model.safetensors\n"
               "  axfold describe checkpoint/ --match '*.mlp.*'\n"
               "  axfold describe model.gguf --sort absmax --top 10\n"
               "  axfold describe frames.npy --slice 0:10 --json\n",
    .options = OPTIONS_COMMON | OPTIONS_INPUT | OPTIONS_VIEW | OPTIONS_SHEET | OPTION_BIT(DEVICE) |
               OPTION_BIT(JSON),
    .run = describe_run,
};
