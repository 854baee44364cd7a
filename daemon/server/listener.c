#include "daemon/server/listener.h"

#include "daemon/rpc/request.h"
#include "proto/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

static bool path_names(const char *path, const struct stat *identity)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && facts.st_dev == identity->st_dev &&
           facts.st_ino == identity->st_ino;
}

static bool refuse_taken(const struct listener *listener, struct error *error)
{
    return error_set(error, STATUS_IO, "%s is in use: another daemon is already running there",
                     listener->address.sun_path);
}

static bool refuse_locked(const struct listener *listener, struct error *error)
{
    if (access(listener->address.sun_path, F_OK) == 0)
        return refuse_taken(listener, error);
    return error_set(error, STATUS_IO, "a daemon with no socket holds %s, and is about to leave",
                     address_lock(&listener->address).text);
}

static bool note_write(const struct listener *listener)
{
    return listener->lock < 0 || pwrite(listener->lock, &listener->note, sizeof listener->note,
                                        0) == sizeof listener->note;
}

static bool lock_take(struct listener *listener, struct error *error)
{
    const struct lock_path path = address_lock(&listener->address);
    for (;;) {
        int lock = open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (lock < 0)
            return error_set_errno(error, errno, "cannot open %s", path.text);
        struct stat identity;
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 || fstat(lock, &identity) != 0) {
            int cause = errno;
            close(lock);
            return cause == EWOULDBLOCK
                       ? refuse_locked(listener, error)
                       : error_set_errno(error, cause, "cannot lock %s", path.text);
        }
        if (path_names(path.text, &identity)) {
            listener->lock = lock;
            return note_write(listener) ||
                   error_set_errno(error, errno, "cannot write %s", path.text);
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
        return error_set(error, STATUS_IO, "%s exists and is not a socket", path);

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

// Nobody can connect before listen, so nobody gets in under the umask's mode.
static bool socket_listen(struct listener *listener, const struct socket_choice *choice,
                          struct error *error)
{
    const char *path = listener->address.sun_path;
    const struct sockaddr *address = (const struct sockaddr *)&listener->address;
    listener->socket = socket_create();
    if (listener->socket < 0 || bind(listener->socket, address, sizeof listener->address) != 0 ||
        lstat(path, &listener->identity) != 0)
        return error_set_errno(error, errno, "cannot listen on %s", path);
    if (choice->group != (gid_t)-1 && lchown(path, (uid_t)-1, choice->group) != 0)
        return error_set_errno(error, errno, "cannot give %s to group %u", path, choice->group);
    if (choice->mode >= 0 && chmod(path, (mode_t)choice->mode) != 0)
        return error_set_errno(error, errno, "cannot set the mode of %s", path);
    return listen(listener->socket, SOMAXCONN) == 0 ||
           error_set_errno(error, errno, "cannot listen on %s", path);
}

static bool socket_make(struct listener *listener, const struct socket_choice *choice,
                        struct error *error)
{
    listener->address = choice->address;
    memcpy(listener->note.tag, choice->tag, TAG_BYTES);
    return (choice->address.sun_path[0] || (address_init_user(&listener->address, error) &&
                                            address_check_user(&listener->address, true, error))) &&
           lock_take(listener, error) && path_clear(listener, error) &&
           socket_listen(listener, choice, error);
}

static bool socket_inherit(struct listener *listener, int count, struct error *error)
{
    if (count < 0)
        return error_set_errno(error, -count, "cannot take the socket that $LISTEN_FDS announces");
    if (count > 1)
        return error_set(error, STATUS_INVALID,
                         "%d sockets were passed in, and the daemon listens on one", count);
    int socket = SD_LISTEN_FDS_START;
    if (sd_is_socket_unix(socket, SOCK_SEQPACKET, true, NULL, 0) <= 0)
        return error_set(error, STATUS_INVALID,
                         "the socket that was passed in is of the wrong kind: its unit needs "
                         "ListenSequentialPacket=PATH and Accept=no");
    socklen_t length = sizeof listener->address - 1; // the path stays terminated
    if (getsockname(socket, (struct sockaddr *)&listener->address, &length) != 0 ||
        fcntl(socket, F_SETFL, O_NONBLOCK) != 0)
        return error_set_errno(error, errno, "cannot use the socket that was passed in");
    listener->socket = socket;
    listener->inherited = true;
    return listener_check(listener);
}

bool listener_open(struct listener *listener, const struct socket_choice *choice,
                   struct error *error)
{
    *listener = (struct listener){.socket = -1, .lock = -1};
    int passed = sd_listen_fds(0);
    if (passed ? socket_inherit(listener, passed, error) : socket_make(listener, choice, error))
        return true;
    listener_close(listener);
    return false;
}

void listener_note_names(struct listener *listener, bool holds_names)
{
    if (listener->note.holds_names == holds_names)
        return;
    listener->note.holds_names = holds_names;
    note_write(listener); // over bytes that it has written before
}

static bool lock_is_in_place(const struct listener *listener)
{
    struct stat identity;
    return fstat(listener->lock, &identity) == 0 &&
           path_names(address_lock(&listener->address).text, &identity);
}

// The lock may have been cleaned away, and that of an inherited socket may still be held by the
// daemon that it has displaced.
bool listener_check(struct listener *listener)
{
    if (!listener->inherited && !path_names(listener->address.sun_path, &listener->identity))
        return false;
    if (listener->lock >= 0 && !lock_is_in_place(listener)) {
        close(listener->lock);
        listener->lock = -1;
    }
    if (listener->lock < 0 && listener->address.sun_path[0])
        lock_take(listener, &(struct error){0});
    return true;
}

void listener_turn_away(const struct listener *listener, const struct error *cause)
{
    struct error told = *cause;
    error_prefix(&told, "the daemon could not start");
    uint8_t bytes[2 * sizeof told];
    const size_t size = refusal_pack(bytes, &told);
    for (int client; (client = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         close(client))
        packet_send(client, bytes, size, NULL, 0, MSG_DONTWAIT);
}

void listener_turn_away_inherited(const struct error *cause)
{
    struct listener listener = {.socket = -1, .lock = -1};
    const int passed = sd_listen_fds(0);
    if (passed && socket_inherit(&listener, passed, &(struct error){0}))
        listener_turn_away(&listener, cause);
    listener_close(&listener);
}

void listener_close(struct listener *listener)
{
    if (listener->socket >= 0) {
        if (!listener->inherited && path_names(listener->address.sun_path, &listener->identity))
            unlink(listener->address.sun_path);
        close(listener->socket);
    }
    if (listener->lock >= 0) {
        if (lock_is_in_place(listener))
            unlink(address_lock(&listener->address).text);
        close(listener->lock);
    }
    listener->socket = listener->lock = -1;
}
