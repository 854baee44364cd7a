// The loop thread's world: the listener, the connections, and the way back from the executors.
// Nothing on this thread blocks while it serves.
#pragma once

#include "daemon/schedule/session.h"
#include "daemon/server/config.h"
#include "daemon/server/listener.h"
#include "daemon/server/shutdown_timer.h"
#include "daemon/server/supervisor.h"
#include "proto/arena.h"
#include "proto/packet.h"

#include <pthread.h>
#include <stdalign.h>

enum exit_status {
    EXIT_STOPPED = 0,
    EXIT_FAILED = 1,
    EXIT_NOT_STARTED = 2,
};

struct server {
    struct service service; // first, so that either stands for the other
    struct config *config;  // a reload changes it in place
    struct listener listener;
    struct supervisor supervisor;

    uv_poll_t accepting;
    uv_timer_t accept_pause;
    uv_timer_t deadline; // for being idle, and later for draining
    uv_timer_t socket_check;
    uv_timer_t rounds;
    bool unreachable; // its socket has gone, so it serves only the clients that it has
    uv_signal_t signals[3];

    // Executors put ended jobs here, and wake the loop unless it is spinning.
    pthread_mutex_t ended_lock;
    struct job_list ended_jobs;
    atomic_bool has_ended_jobs;
    bool spinning;
    uv_async_t wake;

    bool may_spin;
    uv_idle_t spin;
    int64_t spinning_since;

    // Stopping has two stages. While it drains, work in flight goes on and nobody new comes in.
    bool draining;
    uint64_t grace_end_ms;
    struct error ending; // what cancelled work is told; success until the second stage
    struct shutdown_timer shutdown_timer;

    // One connection's packets at a time pass through these.
    uint8_t request_bytes[PACKET_BATCH][PACKET_MAX_BYTES];
    uint8_t reply_bytes[PACKET_MAX_BYTES];
    struct arena arena;
    alignas(max_align_t) char arena_bytes[256 * 1024]; // a valid request takes little over 64 KiB
};

// Serves until it is stopped, and logs whatever goes wrong. The calling thread runs tiny
// jobs itself, and needs the stack for them.
enum exit_status server_run(struct config *config);

// Keeps the loop from sleeping for a moment, since more work is likely to follow.
void server_spin(struct server *server);

// Connections call these as they come and go.
void server_add(struct server *server, struct session *session);
void server_remove(struct server *server, struct session *session);
