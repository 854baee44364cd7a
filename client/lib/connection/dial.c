#include "client/lib/connection/dial.h"

#include "client/lib/connection/progress.h"
#include "client/lib/connection/request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 1000 // before it looks for why a daemon does not answer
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
    client->unanswered = number == ENOENT || number == ECONNREFUSED || number == ENOTDIR ||
                         number == EACCES || number == EPERM;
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
    axf_client *client = completion->target;
    if (!reply->welcome || reply->welcome->version != PROTOCOL_VERSION)
        return error_set(error, STATUS_PROTOCOL, "the daemon does not speak protocol %d",
                         PROTOCOL_VERSION);
    client->daemon_is_older = strverscmp(reply->welcome->release, axf_version()) < 0;
    return true;
}

pid_t dial_peer(const axf_client *client)
{
    struct ucred peer = {0};
    getsockopt(client->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

static bool process_is_suspended(pid_t pid)
{
    char path[sizeof "/proc/2147483647/stat"], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    const char *name_end = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    if (file)
        fclose(file);
    return name_end && strncmp(name_end, ") T", 3) == 0;
}

static bool welcome_await(axf_client *client, const axf_request *request)
{
    for (const int64_t deadline = client->call.deadline; request->pending;) {
        const int64_t patience = deadline_after(PATIENCE_MS);
        client->call.deadline = patience < deadline ? patience : deadline;
        const bool received = connection_receive(client);
        client->call.deadline = deadline;
        if (received || !request->pending)
            continue;
        if (client->error.status != STATUS_TIMEOUT || deadline <= patience)
            return false;
        if (process_is_suspended(dial_peer(client)))
            return error_set(&client->error, STATUS_TIMEOUT,
                             "the daemon is stopped by a signal; `kill -CONT %d` lets it go on",
                             dial_peer(client));
    }
    client->error = request->outcome;
    return request->outcome.status == STATUS_OK;
}

bool dial(axf_client *client)
{
    if (!socket_open(client))
        return false;
    Axfold__Hello hello = AXFOLD__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    Axfold__Request message = REQUEST_OF(HELLO, hello, &hello);
    const struct completion completion = {.apply = welcome_apply, .target = client};
    axf_request *request = NULL;
    const bool greeted = request_submit(client, &message, -1, &completion, &request) &&
                         welcome_await(client, request);
    axf_request_release(request);
    if (greeted)
        return true;
    error_prefix(&client->error, client->address.sun_path);
    connection_end(client, &client->error);
    return false;
}

bool dial_probe(axf_client *client)
{
    if (!socket_open(client))
        return client->error.status != STATUS_NO_DAEMON;
    close(client->socket);
    client->socket = -1;
    return true;
}

bool dial_found_nobody(const axf_client *client)
{
    return client->error.status == STATUS_NO_DAEMON || client->error.status == STATUS_DISCONNECTED;
}
