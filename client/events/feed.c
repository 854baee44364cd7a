// nanomsg trusts its addresses: it aborts on a long ipc path, and binding deletes whatever file is
// at one. So every address is checked here first.
#include "client/events/feed.h"

#include "client/terminal/text.h"
#include "proto/spin.h"

#include <errno.h>
#include <nanomsg/nn.h>
#include <nanomsg/pubsub.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
    SOCKET_BUFFER_BYTES = 4 << 20 // a message that finds no room is dropped
};

// What follows the scheme, or NULL for another scheme.
static const char *url_rest(const char *url, const char *scheme)
{
    return strncmp(url, scheme, strlen(scheme)) == 0 ? url + strlen(scheme) : NULL;
}

static bool url_check(const char *url)
{
    const size_t longest = sizeof((struct sockaddr_un){0}).sun_path - 1;
    const char *path = url_rest(url, "ipc://");
    if (path ? !path[0] : !url_rest(url, "tcp://"))
        return complain("'%s' is no address; use ipc://PATH or tcp://HOST:PORT", url);
    return !path || strlen(path) <= longest ||
           complain("%s: a socket's path may have at most %zu bytes", url, longest);
}

static bool path_check_free(const char *path)
{
    struct stat facts;
    if (lstat(path, &facts) != 0)
        return errno == ENOENT || complain("%s: %s", path, strerror(errno));
    return S_ISSOCK(facts.st_mode) ||
           complain("%s exists and is not a socket; choose another path", path);
}

static bool option_set(int socket, int option, int value)
{
    return nn_setsockopt(socket, NN_SOL_SOCKET, option, &value, sizeof value) == 0;
}

static int socket_refuse(int socket, const char *verb, const char *url)
{
    int cause = nn_errno();
    bool misspelt = url_rest(url, "tcp://") && (cause == EINVAL || cause == ENODEV);
    complain("cannot %s %s: %s", verb, url,
             misspelt ? "use an address and a port, such as tcp://127.0.0.1:7070"
                      : nn_strerror(cause));
    if (socket >= 0)
        nn_close(socket);
    return -1;
}

int feed_bind(const char *url)
{
    const char *path = url_rest(url, "ipc://");
    if (!url_check(url) || (path && !path_check_free(path)))
        return -1;
    // The events may be every user's, so the socket is never open to all.
    umask(umask(0) | S_IRWXO);
    int socket = nn_socket(AF_SP, NN_PUB);
    if (socket < 0 || !option_set(socket, NN_SNDBUF, SOCKET_BUFFER_BYTES) ||
        !option_set(socket, NN_RCVMAXSIZE, FEED_MESSAGE_BYTES) || nn_bind(socket, url) < 0)
        return socket_refuse(socket, "publish on", url);
    if (!path)
        complain("warning: %s has no authentication; whoever reaches it reads these events", url);
    return socket;
}

int feed_connect(const char *url)
{
    if (!url_check(url))
        return -1;
    // Every topic, since only the whole sequence shows what is missing.
    int socket = nn_socket(AF_SP, NN_SUB);
    if (socket < 0 || nn_setsockopt(socket, NN_SUB, NN_SUB_SUBSCRIBE, "", 0) != 0 ||
        !option_set(socket, NN_RCVBUF, SOCKET_BUFFER_BYTES) || nn_connect(socket, url) < 0)
        return socket_refuse(socket, "subscribe to", url);
    return socket;
}

int64_t feed_clock_ms(void)
{
    return monotonic_ns() / 1000000;
}
