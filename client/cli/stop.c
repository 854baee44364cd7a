// axfold stop. It returns once the daemon has hung up, so the next command cannot reach it.
#include "client/cli/command.h"
#include "client/cli/text.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>

static bool hangup_await(const axf_client *client, int64_t timeout_ms)
{
    struct pollfd watch = {.fd = axf_descriptor(client), .events = POLLRDHUP};
    int limit = timeout_ms > 0 && timeout_ms <= INT_MAX ? (int)timeout_ms : -1;
    return watch.fd < 0 || poll(&watch, 1, limit) > 0 ||
           complain("timed out waiting for the daemon to stop");
}

static bool socket_is_named(const struct options *options)
{
    const char *configured = getenv("AXFOLD_SOCKET");
    return options->socket || (configured && *configured);
}

static int stop_run(const struct options *options)
{
    axf_client *client;
    axf_status status = command_connect(&client, options, 0);
    if (status == AXF_OK)
        status = axf_stop(client, NULL);

    // No daemon is what was asked for, unless a path was given, which may be mistyped.
    bool done = status == AXF_ERROR_NO_DAEMON && !socket_is_named(options);
    if (status == AXF_OK)
        done = hangup_await(client, options->timeout_ms);
    else if (!done)
        complain("%s", axf_message(client));
    axf_disconnect(client);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command stop_command = {
    .name = "stop",
    .operands = "",
    .summary = "Stop the daemon",
    .details = "Only the daemon's own user and root may. If no socket is named and no daemon\n"
               "is running, it does nothing and succeeds.\n",
    .options = OPTIONS_COMMON,
    .run = stop_run,
};
