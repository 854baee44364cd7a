// axfold ls
#include "client/cli/command.h"
#include "client/cli/progress.h"
#include "client/cli/report.h"
#include "client/cli/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    COLUMNS = 7,
    CELL_BYTES = 640 // holds USER/NAME, and the longest shape
};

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

static void row_format(char cells[COLUMNS][CELL_BYTES], const axf_name_info *entry)
{
    cells[0][0] = '@';
    text_escape(cells[0] + 1, CELL_BYTES - 1, entry->name);
    snprintf(cells[1], CELL_BYTES, "%s", axf_dtype_name(entry->view.dtype));
    int used = snprintf(cells[2], CELL_BYTES, "[");
    for (int axis = 0; axis < entry->view.rank; axis++)
        used += snprintf(cells[2] + used, CELL_BYTES - used, "%s%" PRId64, axis ? "," : "",
                         entry->view.shape[axis]);
    snprintf(cells[2] + used, CELL_BYTES - used, "]");
    text_size(cells[3], entry->size);
    text_escape(cells[4], CELL_BYTES, entry->device);
    ttl_format(cells[5], entry->ttl_ms);
    snprintf(cells[6], CELL_BYTES, "%s", entry->flags & AXF_NAME_SHARE ? "yes" : "no");
}

static void row_print(char cells[COLUMNS][CELL_BYTES], const int widths[COLUMNS])
{
    printf("%-*s  %-*s  %-*s  %*s  %-*s  %*s  %s\n", widths[0], cells[0], widths[1], cells[1],
           widths[2], cells[2], widths[3], cells[3], widths[4], cells[4], widths[5], cells[5],
           cells[6]);
}

static void widths_grow(int widths[COLUMNS], char cells[COLUMNS][CELL_BYTES])
{
    for (int column = 0; column < COLUMNS; column++) {
        int width = (int)strlen(cells[column]);
        widths[column] = width > widths[column] ? width : widths[column];
    }
}

static void list_print_text(const axf_name_list *list, const char *device)
{
    char titles[COLUMNS][CELL_BYTES] = {"name",   "dtype", "shape", "size",
                                        "device", "ttl",   "shared"};
    char cells[COLUMNS][CELL_BYTES];
    int widths[COLUMNS] = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (entry_is_listed(list->names[i], device)) {
            row_format(cells, list->names[i]);
            widths_grow(widths, cells);
        }
    }
    if (widths[0] == 0)
        return;
    widths_grow(widths, titles);
    row_print(titles, widths);
    for (size_t i = 0; i < list->count; i++) {
        if (entry_is_listed(list->names[i], device)) {
            row_format(cells, list->names[i]);
            row_print(cells, widths);
        }
    }
}

static void entry_print_json(const axf_name_info *entry)
{
    fputs("{\"name\":", stdout);
    text_print_json(stdout, entry->name);
    fputs(",\"user\":", stdout);
    text_print_json(stdout, entry->user);
    putchar(',');
    report_print_layout(&entry->view);
    printf(",\"bytes\":%" PRIu64 ",\"device\":", entry->size);
    text_print_json(stdout, entry->device);
    if (entry->ttl_ms > 0)
        printf(",\"ttl_ms\":%" PRId64, entry->ttl_ms);
    else
        fputs(",\"ttl_ms\":null", stdout);
    printf(",\"shared\":%s}\n", entry->flags & AXF_NAME_SHARE ? "true" : "false");
}

// An empty list for a mistyped device would look like the truth.
static bool device_check(const char *device)
{
    if (!device || strcmp(device, "cpu") == 0 || strcmp(device, "cuda") == 0)
        return true;
    const char *number =
        strncmp(device, "cuda:", strlen("cuda:")) == 0 ? strchr(device, ':') + 1 : "";
    return (*number && !number[strspn(number, "0123456789")]) ||
           complain("--device '%s': use cpu, cuda or cuda:N", device);
}

static int ls_run(struct work *work)
{
    const struct options *options = work->options;
    axf_name_list *list = NULL;
    if (!device_check(options->device) || !work_connect(work) ||
        !work_check(work, axf_name_list_get(&list, work->client, NULL)))
        return EXIT_TROUBLE;
    progress_erase();
    if (options->given & OPTION_BIT(JSON)) {
        for (size_t i = 0; i < list->count; i++)
            if (entry_is_listed(list->names[i], options->device))
                entry_print_json(list->names[i]);
    } else {
        list_print_text(list, options->device);
    }
    axf_name_list_release(list);
    return EXIT_DONE;
}

const struct command ls_command = {
    .name = "ls",
    .operands = "",
    .summary = "List resident tensors: yours, and those that others share",
    .details = "With --device, it lists only those on that device.\n\n"
               "Examples:\n"
               "  axfold ls\n"
               "  axfold ls --device cuda --json\n",
    .options = OPTIONS_COMMON | OPTION_BIT(DEVICE) | OPTION_BIT(JSON),
    .run = ls_run,
};
