// The process's clients of the library.
//
// A client belongs to one thread at a time, so each has a lock. Work on the process's own memory
// takes one that never connects, and there are as many of those as threads need. Threads share a
// few connections to the daemon. Shared arrays and resident tensors all live on the first, the
// home, so that one call can take any of them together.
//
// A connection outlives its clients. It makes a new one when the daemon has gone, after fork, and
// when another socket is named; each time its generation rises, and what earlier ones made goes
// stale.
#pragma once

#include "client/python/core/python.h"

#include <pthread.h>

// What a call needs. Each serves what those before it do.
enum reach {
    REACH_PROCESS,
    REACH_DAEMON,
    REACH_HOME
};

// One of the library's objects, beyond the call that made it.
struct kept {
    void *object;
    void (*release)(void *object);
    uint64_t generation;
    struct kept *next;
};

// But for the lock, it is guarded by the GIL.
struct connection {
    enum reach reach;
    pthread_mutex_t lock;
    unsigned long owner; // the thread that has it, or 0
    axf_client *client;
    uint64_t generation;
    uint64_t abandoned; // nothing of an earlier generation may be touched
    char *socket;       // that was named when it connected, or NULL
    bool interrupted;   // a signal's handler has raised the exception that is set
    int64_t served_at;  // when a call on it last ended well
    size_t kept_count;
    struct kept *dropped; // to be released when it is next free
    struct connection *next;
};

// An idle one where there is a choice. A state asks for one that is `lasting`, and gets one to
// itself while there are few, lest its calls wait for those of other threads.
struct connection *connection_choose(enum reach reach, bool lasting);
// Waits for it, and gives it a client that works.
bool connection_take(struct connection *connection);
void connection_give_back(struct connection *connection);
bool connection_is_alive(const struct connection *connection);

// Takes memory from malloc. It never waits for another call, so a finalizer may call it.
void connection_drop(struct connection *connection, struct kept *kept);

// Runs Python's signal handlers, with or without the GIL. Its context is the connection.
axf_progress_function signals_check;
