// Making a client, and connecting it again.
#include "client/lib/connection/buffer.h"
#include "client/lib/connection/find.h"
#include "client/lib/connection/request.h"
#include "proto/spin.h"

#include <string.h>

bool client_reach(axf_client *client)
{
    if (!client->deferred)
        return true;
    client->deferred = false; // for the greeting, which comes this way too
    client->deferred = !daemon_reach(client);
    return !client->deferred;
}

static bool options_keep(axf_client *client, const axf_connect_options *given)
{
    axf_connect_options options;
    if (!options_read(&options, sizeof options, given, &client->error) ||
        !flags_check(options.flags, AXF_CONNECT_START | AXF_CONNECT_LAZY, "the connection",
                     &client->error))
        return false;
    const char *path = options.socket ? options.socket : address_configured();
    client->named_socket = path ? strdup(path) : NULL;
    client->program = options.daemon ? strdup(options.daemon) : NULL;
    if ((path && !client->named_socket) || (options.daemon && !client->program))
        return error_set(&client->error, STATUS_NO_MEMORY, "out of memory");
    client->may_start = options.flags & AXF_CONNECT_START;
    client->deferred = options.flags & AXF_CONNECT_LAZY;
    client->timeout_ms = options.timeout_ms;
    client->spin_ns = spin_allowance(SPIN_BRIEFLY_NS);
    client->progress = options.progress;
    client->progress_context = options.progress_context;
    client->has_options = true;
    return true;
}

axf_status axf_connect(axf_client **client, const axf_connect_options *options)
{
    if (!client)
        return AXF_ERROR_INVALID;
    axf_client *made = *client = client_create();
    if (!made)
        return AXF_ERROR_NO_MEMORY;
    return call_end(made, options_keep(made, options) && call_begin(made, NULL) &&
                              (made->deferred || daemon_reach(made)));
}

axf_status axf_reconnect(axf_client *client)
{
    if (!call_begin(client, NULL))
        return call_end(client, false);
    if (!client->has_options)
        return CALL_REFUSE(client, STATUS_INVALID,
                           "axf_connect did not take this client's options");
    struct error cause;
    error_format(&cause, STATUS_STALE, "the client reconnected before the request had ended");
    connection_end(client, &cause);
    error_format(&client->ended, STATUS_DISCONNECTED, "the client could not reconnect");
    staging_clear(client);
    client->generation++;
    client->deferred = false;
    return call_end(client, daemon_reach(client));
}
