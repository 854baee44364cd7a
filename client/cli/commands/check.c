// axfold check. Standard output holds the findings and nothing else.
#include "client/jobs/check.h"
#include "client/cli/commands/command.h"
#include "client/cli/work/report.h"
#include "client/common/number.h"
#include "client/jobs/walk.h"
#include "client/terminal/colour.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

#include <inttypes.h>

struct inspection {
    const struct options *options;
    size_t read, clean; // tensors
};

static struct check_rules rules_of(const struct options *options, const struct visit *visit)
{
    const struct check_rules given = {options->max_abs, options->given & OPTION_BIT(ZEROS)};
    return check_rules_for(given, visit->name, visit->counter);
}

static axf_status tensor_start(void *context, struct visit *visit)
{
    const struct options *options = ((const struct inspection *)context)->options;
    return check_start(&visit->result, visit->tensor, rules_of(options, visit), options->device,
                       &visit->request);
}

static void findings_print_json(const struct visit *visit, const struct check_findings *findings)
{
    char first[SHAPE_TEXT_BYTES];
    shape_format(first, findings->first, axf_tensor_view(visit->tensor)->rank);
    report_print_head(visit->path, visit->name, axf_tensor_view(visit->tensor),
                      axf_result_device(visit->result));
    printf(",\"clean\":%s,\"nan\":%" PRId64 ",\"inf\":%" PRId64 ",\"beyond\":%" PRId64
           ",\"first\":%s%s}\n",
           findings->clean ? "true" : "false", findings->nans, findings->infinities,
           findings->beyond, findings->clean ? "null" : first,
           findings->zeros ? ",\"zeros\":true" : "");
}

static void findings_print_text(const struct visit *visit, const struct check_findings *findings,
                                double limit)
{
    char number[NUMBER_BYTES];
    number_format(number, AXF_F64, &limit, 0);
    const struct {
        int64_t count;
        const char *words, *limit;
    } kinds[] = {{findings->nans, "NaN", ""},
                 {findings->infinities, "infinite", ""},
                 {findings->beyond, "beyond ", number}};

    progress_erase();
    text_print(stdout, visit->path);
    if (visit->source->many) {
        fputs(": ", stdout);
        text_print(stdout, visit->name);
    }
    printf(": %s", colour_code(stdout, COLOUR_BAD));
    if (findings->zeros) {
        printf("all zeros%s\n", colour_code(stdout, COLOUR_PLAIN));
        return;
    }
    const char *separator = "";
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++) {
        if (kinds[i].count > 0) {
            printf("%s%" PRId64 " %s%s", separator, kinds[i].count, kinds[i].words, kinds[i].limit);
            separator = ", ";
        }
    }
    char first[SHAPE_TEXT_BYTES];
    int64_t rank = axf_tensor_view(visit->tensor)->rank;
    printf("%s; first at %s", colour_code(stdout, COLOUR_PLAIN),
           shape_format(first, findings->first, rank));
    if (visit->labels) {
        fputs(" (", stdout);
        text_print(stdout, visit->labels[findings->first[rank - 1]]);
        putchar(')');
    }
    putchar('\n');
}

static bool tensor_finish(void *context, const struct visit *visit)
{
    struct inspection *inspection = context;
    struct check_findings findings;
    check_findings_read(&findings, axf_tensor_view(visit->tensor), visit->result,
                        rules_of(inspection->options, visit));
    inspection->read++;
    inspection->clean += findings.clean;
    if (inspection->options->given & OPTION_BIT(JSON))
        findings_print_json(visit, &findings);
    else if (!findings.clean)
        findings_print_text(visit, &findings, inspection->options->max_abs);
    return true;
}

static int check_run(struct work *work)
{
    const struct options *options = work->options;
    if (options->operand_count == 0) {
        complain("check needs an input, as in 'axfold check model.safetensors'");
        return EXIT_TROUBLE;
    }
    struct inspection inspection = {.options = options};
    struct walker walker = {.start = tensor_start,
                            .finish = tensor_finish,
                            .context = &inspection,
                            .reading = {.every = true, .rounded = true},
                            .refused = REMARK_DOUBT | REMARK_FLAW};
    bool whole = walk_run(&work->job, options->locators, options->operand_count, &walker);
    if (!(options->given & OPTION_BIT(JSON)))
        report_print_tally(inspection.clean, inspection.read, "clean", whole);
    return !whole ? EXIT_TROUBLE : inspection.clean < inspection.read ? EXIT_FOUND : EXIT_DONE;
}

const struct command check_command = {
    .name = "check",
    .operands = "INPUT...",
    .summary = "Find NaNs, infinities and values past a limit",
    .details = "It names each tensor that has any, with the counts and the first coordinates.\n"
               "Exit status: 0 all is clean, 1 something was found, 2 something could not be\n"
               "read, whatever was found in the rest. Every weight file under a folder counts.\n"
               "--max-abs spares the integers that a checkpoint holds beside its floats, and\n"
               "--zeros spares those, biases and single numbers.\n\n"
               "Examples:\n"
               "  axfold check model.safetensors\n"
               "  axfold check checkpoint/ --max-abs 65504 --zeros\n"
               "  axfold check shards/*.npz --json\n",
    .options = OPTIONS_COMMON | OPTIONS_INPUT | OPTIONS_VIEW | OPTION_BIT(MAX_ABS) |
               OPTION_BIT(ZEROS) | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = check_run,
};
