#include "daemon/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static bool path_names(const char *path, const struct stat *identity)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && facts.st_dev == identity->st_dev &&
           facts.st_ino == identity->st_ino;
}

static bool refuse_taken(const struct listener *listener, struct error *error)
{
    return error_set(error, STATUS_EXISTS, "%s is in use: another daemon is already running there",
                     listener->address.sun_path);
}

static bool lock_take(struct listener *listener, struct error *error)
{
    snprintf(listener->lock_path, sizeof listener->lock_path, "%s.lock",
             listener->address.sun_path);
    for (;;) {
        int lock = open(listener->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (lock < 0)
            return error_set_errno(error, errno, "cannot open %s", listener->lock_path);
        struct stat identity;
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 || fstat(lock, &identity) != 0) {
            int cause = errno;
            close(lock);
            return cause == EWOULDBLOCK
                       ? refuse_taken(listener, error)
                       : error_set_errno(error, cause, "cannot lock %s", listener->lock_path);
        }
        if (path_names(listener->lock_path, &identity)) {
            listener->lock = lock;
            return true;
        }
        close(lock); // a daemon that was leaving removed this file meanwhile
    }
}

static int socket_create(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

// Removes a socket on which nobody listens. Anything else at the path stays, and is an error.
static bool path_clear(const struct listener *listener, struct error *error)
{
    const char *path = listener->address.sun_path;
    struct stat facts;
    if (lstat(path, &facts) != 0)
        return errno == ENOENT || error_set_errno(error, errno, "%s", path);
    if (!S_ISSOCK(facts.st_mode))
        return error_set(error, STATUS_EXISTS, "%s exists and is not a socket", path);

    int probe = socket_create();
    if (probe < 0)
        return error_set_errno(error, errno, "cannot make a socket");
    const struct sockaddr *address = (const struct sockaddr *)&listener->address;
    int outcome = connect(probe, address, sizeof listener->address) == 0 ? 0 : errno;
    close(probe);
    if (outcome == 0 || outcome == EAGAIN)
        return refuse_taken(listener, error);
    if (outcome != ECONNREFUSED)
        return error_set_errno(error, outcome, "%s may be in use", path);
    return unlink(path) == 0 || error_set_errno(error, errno, "cannot remove the stale %s", path);
}

static bool socket_listen(struct listener *listener, struct error *error)
{
    const char *path = listener->address.sun_path;
    const struct sockaddr *address = (const struct sockaddr *)&listener->address;
    listener->socket = socket_create();
    if (listener->socket < 0 || bind(listener->socket, address, sizeof listener->address) != 0 ||
        lstat(path, &listener->identity) != 0 || listen(listener->socket, SOMAXCONN) != 0)
        return error_set_errno(error, errno, "cannot listen on %s", path);
    return true;
}

bool listener_open(struct listener *listener, const char *path, struct error *error)
{
    *listener = (struct listener){.socket = -1, .lock = -1};
    bool addressed = path ? address_init(&listener->address, path, error)
                          : address_init_user(&listener->address, true, error);
    if (addressed && lock_take(listener, error) && path_clear(listener, error) &&
        socket_listen(listener, error))
        return true;
    listener_close(listener);
    return false;
}

void listener_close(struct listener *listener)
{
    if (listener->socket >= 0) {
        if (path_names(listener->address.sun_path, &listener->identity))
            unlink(listener->address.sun_path);
        close(listener->socket);
    }
    if (listener->lock >= 0) {
        unlink(listener->lock_path);
        close(listener->lock);
    }
    listener->socket = listener->lock = -1;
}
