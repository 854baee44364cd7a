// The least that a server can do with a small request: read it, and answer with its first bytes.
#pragma once

#include "tests/bench/paths/paths.h"

enum {
    BARE_MAX_CLIENTS = 8,
    BARE_REPLY_BYTES = 64,
};

// Starts a process with one thread that serves `count` SOCK_SEQPACKET sockets, until all are
// closed. With one socket it blocks in recv; with more it uses epoll.
pid_t bare_start(int *sockets, int count);
void bare_send(int socket, const float values[SMALL_COUNT]);
void bare_receive(int socket);
