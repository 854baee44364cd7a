// axfold ls
#include "client/cli/commands/command.h"
#include "client/cli/work/contents.h"
#include "client/cli/work/report.h"
#include "client/terminal/grid.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    CELL_BYTES = 640 // holds @USER/NAME
};

#define RESIDENT_OPTIONS (OPTIONS_COMMON | OPTION_BIT(DEVICE) | OPTION_BIT(JSON))

// "cuda" stands for every GPU.
static bool entry_is_listed(const axf_name_info *entry, const char *device)
{
    size_t length = device ? strlen(device) : 0;
    return !device || (strncmp(entry->device, device, length) == 0 &&
                       (entry->device[length] == '\0' || entry->device[length] == ':'));
}

static void ttl_format(char cell[CELL_BYTES], int64_t ttl_ms)
{
    int64_t seconds = ttl_ms / 1000 + (ttl_ms % 1000 > 0);
    if (ttl_ms == 0)
        snprintf(cell, CELL_BYTES, "-");
    else
        snprintf(cell, CELL_BYTES, "%" PRId64 ":%02d:%02d", seconds / 3600,
                 (int)(seconds / 60 % 60), (int)(seconds % 60));
}

static void row_add(struct grid *grid, const axf_name_info *entry)
{
    char cell[CELL_BYTES], shape[SHAPE_TEXT_BYTES];
    snprintf(cell, sizeof cell, "@%s", entry->name);
    grid_add(grid, COLOUR_PLAIN, cell);
    grid_add(grid, COLOUR_PLAIN, axf_dtype_name(entry->view.dtype));
    grid_add(grid, COLOUR_PLAIN, shape_format(shape, entry->view.shape, entry->view.rank));
    grid_add(grid, COLOUR_PLAIN, entry->device);
    grid_add(grid, COLOUR_PLAIN, text_size(cell, entry->size));
    ttl_format(cell, entry->ttl_ms);
    grid_add(grid, COLOUR_PLAIN, cell);
    grid_add(grid, COLOUR_PLAIN, entry->flags & AXF_NAME_SHARE ? "yes" : "no");
}

static bool list_print_text(const axf_name_list *list, const char *device)
{
    static const char *const headings[] = {"name", "dtype", "shape",  "device",
                                           "size", "ttl",   "shared", NULL};
    struct grid grid = {.left_columns = 4};
    for (size_t i = 0; i < list->count; i++) {
        if (!entry_is_listed(list->names[i], device))
            continue;
        if (grid.count == 0)
            grid_add_headings(&grid, headings);
        row_add(&grid, list->names[i]);
    }
    return grid_print(&grid, "");
}

static void entry_print_json(const axf_name_info *entry)
{
    json_print_text("{\"name\":", entry->name);
    json_print_text(",\"user\":", entry->user);
    putchar(',');
    report_print_layout(&entry->view);
    printf(",\"bytes\":%" PRIu64, entry->size);
    json_print_text(",\"device\":", entry->device);
    if (entry->ttl_ms > 0)
        printf(",\"ttl_ms\":%" PRId64, entry->ttl_ms);
    else
        fputs(",\"ttl_ms\":null", stdout);
    printf(",\"shared\":%s}\n", entry->flags & AXF_NAME_SHARE ? "true" : "false");
}

static int ls_run(struct work *work)
{
    const struct options *options = work->options;
    if (options->operand_count > 0)
        return contents_list(work) ? EXIT_DONE : EXIT_TROUBLE;
    if (options->given & ~RESIDENT_OPTIONS) {
        complain("ls takes --%s only with an input",
                 option_table[__builtin_ctzll(options->given & ~RESIDENT_OPTIONS)].name);
        return EXIT_TROUBLE;
    }
    axf_name_list *list = NULL;
    if (!job_connect(&work->job) ||
        !job_check(&work->job, axf_name_list_get(&list, work->job.client, NULL)))
        return EXIT_TROUBLE;
    progress_erase();
    bool done = true;
    if (options->given & OPTION_BIT(JSON)) {
        for (size_t i = 0; i < list->count; i++)
            if (entry_is_listed(list->names[i], options->device))
                entry_print_json(list->names[i]);
    } else {
        done = list_print_text(list, options->device);
    }
    axf_name_list_release(list);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command ls_command = {
    .name = "ls",
    .operands = "[INPUT...]",
    .summary = "List the tensors in files, or the resident ones",
    .details = "Of files it reads only headers, and needs no daemon. Without an input it lists\n"
               "your resident tensors and those that others share; with --device, only those\n"
               "on that device.\n\n"
               "Examples:\n"
               "  axfold ls model.gguf --sort size --top 5\n"
               "  axfold ls\n"
               "  axfold ls --device cuda --json\n",
    .options = RESIDENT_OPTIONS | OPTIONS_INPUT | OPTION_BIT(SORT) | OPTION_BIT(TOP),
    .run = ls_run,
};
