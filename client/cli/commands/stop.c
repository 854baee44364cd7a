// axfold stop. It returns once the daemon has hung up, so the next command cannot reach it.
#include "client/cli/commands/command.h"
#include "client/cli/work/daemons.h"
#include "client/common/name_list.h"
#include "client/terminal/text.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    STOP_ATTEMPTS = 3
};

static bool hangup_await(const axf_client *client)
{
    struct pollfd watch = {.fd = axf_descriptor(client), .events = POLLRDHUP};
    return watch.fd < 0 || poll(&watch, 1, -1) > 0 ||
           complain("cannot wait for the daemon to stop: %s", strerror(errno));
}

static bool socket_is_named(const struct options *options)
{
    const char *configured = getenv("AXFOLD_SOCKET");
    return options->socket || (configured && *configured);
}

// Gives the message for once it has stopped, or an empty one.
static void losses_find(struct failure *losses, axf_client *client)
{
    axf_name_list *list = NULL;
    struct name_list names = {0};
    if (axf_name_list_get(&list, client, NULL) == AXF_OK)
        for (size_t i = 0; i < list->count; i++)
            name_list_add(&names, list->names[i]->name);
    if (names.count > 0)
        failure_set(losses, "these resident tensors have gone with the daemon: %s",
                    name_list_text(&names));
    axf_name_list_release(list);
}

static int stop_run(struct work *work)
{
    const struct options *options = work->options;
    axf_connect_options connect = {.size = sizeof connect, .socket = options->socket};
    axf_status status = axf_connect(&work->job.client, &connect);
    axf_client *client = work->job.client;
    // A daemon that is stopping already hangs up with no answer. The next attempt shows if it went.
    int attempt = 1;
    struct failure losses = {0};
    if (status == AXF_OK)
        losses_find(&losses, client);
    for (;; attempt++) {
        if (status == AXF_OK)
            status = axf_stop(client, NULL);
        if (status != AXF_ERROR_DISCONNECTED || attempt == STOP_ATTEMPTS)
            break;
        status = axf_reconnect(client);
    }

    // No daemon is what was asked for, unless a path was given, which may be mistyped.
    bool done = status == AXF_ERROR_NO_DAEMON && (attempt > 1 || !socket_is_named(options));
    if (status == AXF_OK)
        done = hangup_await(client);
    else if (!done)
        complain("%s", axf_message(client));
    if (status == AXF_OK && *losses.text)
        mention(losses.text);
    other_daemons_mention(client);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command stop_command = {
    .name = "stop",
    .operands = "",
    .summary = "Stop the daemon",
    .details = "Only the daemon's own user and root may. If no socket is named and no daemon\n"
               "is running, it does nothing and succeeds. Resident tensors end with it.\n\n"
               "Examples:\n"
               "  axfold stop\n",
    .options = OPTIONS_COMMON,
    .run = stop_run,
};
