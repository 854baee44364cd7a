// axfold watch
#include "client/cli/commands/command.h"
#include "client/terminal/event_line.h"
#include "client/terminal/streams.h"

static void list_print(const axf_event_list *list, bool json)
{
    event_gap_print(NULL, list->cursor.instance, list->missed, json);
    for (size_t i = 0; i < list->count; i++) {
        struct event_line line = event_line_make(NULL, list->cursor.instance, list->events[i]);
        event_line_print(&line, json);
    }
}

static int watch_run(struct work *work)
{
    bool json = work->options->given & OPTION_BIT(JSON);
    // Not job_connect: waiting is all that this does, so it shows no progress.
    axf_connect_options options = {
        .size = sizeof options, .socket = work->options->socket, .flags = AXF_CONNECT_START};
    axf_status status = axf_connect(&work->job.client, &options);
    axf_event_list *list = NULL;
    if (!job_check(&work->job, status) ||
        !job_check(&work->job, axf_event_list_get(&list, work->job.client, NULL, NULL)))
        return EXIT_TROUBLE;
    struct event_line line = event_line_notice(NULL, list->cursor.instance, "up", "watching");
    event_line_print(&line, json);

    for (bool going = true; going;) {
        list_print(list, json);
        axf_event_cursor cursor = list->cursor;
        axf_event_list_release(list);
        streams_flush();
        going = !ferror(stdout) &&
                job_check(&work->job, axf_event_list_get(&list, work->job.client, &cursor, NULL));
    }
    return EXIT_TROUBLE;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "",
    .summary = "Show jobs, buffers, refusals and faults as they happen",
    .details = "It goes on until it is interrupted or the daemon ends. The daemon's own user\n"
               "and root see every user's events, and others their own.\n\n"
               "Examples:\n"
               "  axfold watch\n"
               "  axfold watch --json | grep refusal\n",
    .options = OPTIONS_COMMON | OPTION_BIT(JSON),
    .run = watch_run,
};
