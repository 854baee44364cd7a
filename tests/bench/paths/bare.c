#include "tests/bench/paths/bare.h"

#include <err.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

// Answers until the socket has no more, and returns whether it is still open.
static bool socket_serve(int socket, int flags)
{
    float values[SMALL_COUNT];
    ssize_t size;
    while ((size = recv(socket, values, sizeof values, flags)) > 0)
        if (send(socket, values, BARE_REPLY_BYTES, MSG_NOSIGNAL) != BARE_REPLY_BYTES)
            err(2, "the bare server cannot send");
    return size < 0;
}

static void sockets_serve(const int *sockets, int count)
{
    int poller = epoll_create1(0);
    for (int i = 0; i < count; i++)
        if (epoll_ctl(poller, EPOLL_CTL_ADD, sockets[i],
                      &(struct epoll_event){.events = EPOLLIN, .data.fd = sockets[i]}) != 0)
            err(2, "epoll");
    while (count > 0) {
        struct epoll_event events[BARE_MAX_CLIENTS];
        int ready = epoll_wait(poller, events, BARE_MAX_CLIENTS, -1);
        for (int i = 0; i < ready; i++) {
            if (!socket_serve(events[i].data.fd, MSG_DONTWAIT)) {
                close(events[i].data.fd);
                count--;
            }
        }
    }
}

pid_t bare_start(int *sockets, int count)
{
    int served[BARE_MAX_CLIENTS] = {0};
    for (int i = 0; i < count; i++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
            err(2, "socketpair");
        sockets[i] = pair[0];
        served[i] = pair[1];
    }
    pid_t server = child_fork();
    for (int i = 0; i < count; i++)
        close(server == 0 ? sockets[i] : served[i]);
    if (server != 0)
        return server;
    if (count == 1)
        socket_serve(served[0], 0);
    else
        sockets_serve(served, count);
    _exit(0);
}

void bare_send(int socket, const float values[SMALL_COUNT])
{
    if (send(socket, values, SMALL_COUNT * sizeof *values, MSG_NOSIGNAL) < 0)
        err(2, "cannot send to the bare server");
}

void bare_receive(int socket)
{
    char reply[BARE_REPLY_BYTES];
    if (recv(socket, reply, sizeof reply, 0) != BARE_REPLY_BYTES)
        errx(2, "the bare server did not answer");
}
