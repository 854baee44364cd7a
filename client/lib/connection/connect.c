// Finding a daemon, and starting one.
//
// When many clients start one at once, the daemons settle it by a lock: one serves and the others
// exit. So a client only keeps connecting. If its own daemon has gone and still nothing answers,
// the lock's holder was on its way out, and it starts another.
#include "client/lib/connection/buffer.h"
#include "client/lib/connection/progress.h"
#include "client/lib/connection/request.h"
#include "client/lib/connection/spawn.h"
#include "proto/address.h"
#include "proto/spin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    RETRY_MS = 2,
    START_LIMIT_MS = 30 * 1000, // for a daemon that lives but does not listen
    START_ATTEMPTS = 7,
    FIRST_RESTART_MS = 25 // doubles at each attempt: three seconds in all
};

static int socket_create(void)
{
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    // A standard stream is closed: what the program prints must not reach the daemon.
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

// Returns 0 or an errno. connect waits while the daemon's backlog is full, for the send timeout.
static int socket_connect(int descriptor, const axf_client *client)
{
    for (;;) {
        int remaining = deadline_remaining_ms(client->call.deadline);
        if (remaining >= 0) {
            struct timeval limit = {remaining / 1000, remaining % 1000 * 1000 + 1};
            setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
        }
        if (connect(descriptor, (const struct sockaddr *)&client->address,
                    sizeof client->address) == 0)
            return 0;
        if (errno != EINTR)
            return errno;
    }
}

static bool socket_open(axf_client *client)
{
    int descriptor = socket_create();
    if (descriptor < 0)
        return error_set_errno(&client->error, errno, "cannot make a socket");
    int number = socket_connect(descriptor, client);
    if (number == 0) {
        client->socket = descriptor;
        client->fault.status = STATUS_OK;
        return true;
    }
    close(descriptor);
    const char *path = client->address.sun_path;
    if (number == ENOENT || number == ECONNREFUSED || number == ENOTDIR)
        return error_set(&client->error, STATUS_NO_DAEMON,
                         "no daemon answers at %s; check the path, or start axfoldd there", path);
    if (number == EAGAIN)
        return error_set(&client->error, STATUS_TIMEOUT, "timed out connecting to %s", path);
    return error_set_errno(&client->error, number, "cannot connect to %s", path);
}

static bool welcome_apply(const struct completion *completion, const Axfold__Reply *reply,
                          struct error *error)
{
    (void)completion;
    return (reply->welcome && reply->welcome->version == PROTOCOL_VERSION) ||
           error_set(error, STATUS_PROTOCOL, "the daemon does not speak protocol %d",
                     PROTOCOL_VERSION);
}

// Connects to the client's address.
static bool connection_open(axf_client *client)
{
    if (!socket_open(client))
        return false;
    Axfold__Hello hello = AXFOLD__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    Axfold__Request message = REQUEST_OF(HELLO, hello, &hello);
    if (request_submit(client, &message, -1, &(struct completion){.apply = welcome_apply}, NULL))
        return true;
    error_prefix(&client->error, client->address.sun_path);
    connection_end(client, &client->error);
    return false;
}

// Whether the last attempt found nobody, or a daemon that was leaving.
static bool daemon_is_absent(const axf_client *client)
{
    return client->error.status == STATUS_NO_DAEMON || client->error.status == STATUS_DISCONNECTED;
}

// Keeps connecting until `grace_ms` after the daemon behind `alive` has exited.
static bool daemon_await(axf_client *client, int alive, int grace_ms)
{
    struct pollfd watch = {.fd = alive, .events = POLLIN};
    for (int64_t end = deadline_after(START_LIMIT_MS); deadline_remaining_ms(end) > 0;) {
        if (poll(&watch, 1, RETRY_MS) > 0) {
            watch.fd = -1;
            end = deadline_after(grace_ms);
        }
        if (connection_open(client))
            return true;
        if (!daemon_is_absent(client) || !progress_report(client))
            return false;
        if (deadline_remaining_ms(client->call.deadline) == 0)
            break;
    }
    if (watch.fd >= 0 || deadline_remaining_ms(client->call.deadline) == 0)
        error_format(&client->error, STATUS_TIMEOUT,
                     "timed out waiting for a daemon to start at %s", client->address.sun_path);
    return false;
}

static bool daemon_start(axf_client *client)
{
    for (int attempt = 0; attempt < START_ATTEMPTS; attempt++) {
        int alive = spawn_daemon(client->program, client->address.sun_path, &client->error);
        if (alive < 0)
            return false;
        bool connected = daemon_await(client, alive, FIRST_RESTART_MS << attempt);
        close(alive);
        if (connected || !daemon_is_absent(client))
            return connected;
    }
    spawn_explain(&client->error, client->address.sun_path);
    return false;
}

// Only the user's own daemon is ever started. Its directory is checked each time, since it may have
// been removed, or made anew by another user.
static bool user_daemon_reach(axf_client *client)
{
    if (!address_check_user(&client->address, client->may_start, &client->error)) {
        if (client->error.status == STATUS_NOT_FOUND && !client->may_start)
            error_format(&client->error, STATUS_NO_DAEMON,
                         "no daemon answers; start one with axfoldd");
        return false;
    }
    return connection_open(client) ||
           (client->may_start && daemon_is_absent(client) && daemon_start(client));
}

static bool daemon_find(axf_client *client)
{
    struct error *error = &client->error;
    if (client->named_socket)
        return address_init(&client->address, client->named_socket, error) &&
               connection_open(client);

    // A user who may not use the system's daemon still gets one of their own.
    if (address_init(&client->address, address_system(), error) && connection_open(client))
        return true;
    bool barred = error->status == STATUS_PERMISSION;
    if (!daemon_is_absent(client) && !barred)
        return false;
    client->is_users = address_init_user(&client->address, error) && user_daemon_reach(client);
    if (barred && !client->may_start && error->status == STATUS_NO_DAEMON && !client->is_users)
        error_format(error, STATUS_NO_DAEMON,
                     "no daemon of your own answers, and you have no permission to use %s",
                     address_system());
    return client->is_users;
}

static bool client_connect(axf_client *client)
{
    bool connected = client->is_users      ? user_daemon_reach(client)
                     : client->has_address ? connection_open(client)
                                           : daemon_find(client);
    if (!connected)
        return false;
    client->has_address = true;
    client->error = (struct error){0}; // of the attempts that came first
    return true;
}

bool client_reach(axf_client *client)
{
    if (!client->deferred)
        return true;
    client->deferred = false; // for the greeting, which comes this way too
    client->deferred = !client_connect(client);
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
                              (made->deferred || client_connect(made)));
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
    return call_end(client, client_connect(client));
}
