// axfold status
#include "client/cli/colour.h"
#include "client/cli/command.h"
#include "client/cli/progress.h"
#include "client/cli/text.h"

#include <inttypes.h>

static void bytes_print(uint64_t bytes)
{
    char text[TEXT_SIZE_BYTES];
    printf("  %10s", text_size(text, bytes));
}

static void info_print_text(const axf_info *info)
{
    uint64_t seconds = info->uptime_ms / 1000;
    fputs("axfoldd ", stdout);
    text_print(stdout, info->version);
    fputs(" at ", stdout);
    text_print(stdout, info->socket);
    printf("\npid %" PRId64 ", up %" PRIu64 ":%02d:%02d, clients %" PRIu64 ", requests %" PRIu64
           "\n\n",
           info->pid, seconds / 3600, (int)(seconds / 60 % 60), (int)(seconds % 60),
           info->client_count, info->request_count);
    printf("%s%-7s  %10s  %10s  %7s  %4s  %s%s\n", colour_code(stdout, COLOUR_HEADING), "device",
           "used", "memory", "buffers", "jobs", "description", colour_code(stdout, COLOUR_PLAIN));
    for (size_t i = 0; i < info->device_count; i++) {
        const axf_device_info *device = info->devices[i];
        printf("%-7s", device->name);
        bytes_print(device->memory_used);
        bytes_print(device->memory_total);
        printf("  %7" PRIu64 "  %4" PRIu64 "  ", device->buffer_count, device->job_count);
        text_print(stdout, device->description);
        putchar('\n');
    }
}

static void info_print_json(const axf_info *info)
{
    fputs("{\"version\":", stdout);
    text_print_json(stdout, info->version);
    fputs(",\"socket\":", stdout);
    text_print_json(stdout, info->socket);
    printf(",\"pid\":%" PRId64 ",\"uptime_ms\":%" PRIu64 ",\"clients\":%" PRIu64
           ",\"requests\":%" PRIu64 ",\"devices\":[",
           info->pid, info->uptime_ms, info->client_count, info->request_count);
    for (size_t i = 0; i < info->device_count; i++) {
        const axf_device_info *device = info->devices[i];
        printf("%s{\"name\":", i ? "," : "");
        text_print_json(stdout, device->name);
        fputs(",\"description\":", stdout);
        text_print_json(stdout, device->description);
        printf(",\"memory_total\":%" PRIu64 ",\"memory_used\":%" PRIu64 ",\"buffers\":%" PRIu64
               ",\"jobs\":%" PRIu64 "}",
               device->memory_total, device->memory_used, device->buffer_count, device->job_count);
    }
    puts("]}");
}

static int status_run(struct work *work)
{
    axf_info *info = NULL;
    bool done = work_connect(work) && work_check(work, axf_info_get(&info, work->client, NULL));
    progress_erase();
    if (done && (work->options->given & OPTION_BIT(JSON)))
        info_print_json(info);
    else if (done)
        info_print_text(info);
    axf_info_release(info);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command status_command = {
    .name = "status",
    .operands = "",
    .summary = "Show the daemon and its devices",
    .details = "If no socket is named and no daemon answers, it starts one.\n\n"
               "Examples:\n"
               "  axfold status\n"
               "  axfold status --json --timeout 2\n",
    .options = OPTIONS_COMMON | OPTION_BIT(JSON),
    .run = status_run,
};
