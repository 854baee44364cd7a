#include "daemon/server/server.h"

#include "daemon/monitor/log.h"
#include "daemon/server/connection.h"
#include "proto/spin.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_WAKE = 32,
    // A GPU reduces a gigabyte within this. Longer work may need this core to read its file.
    SPIN_FOR_GPU_NS = 400 * 1000,
    ACCEPT_PAUSE_MS = 50, // out of descriptors, the listener stays readable and would spin the loop
    DRAIN_POLL_MS = 10,
    CHECK_MS = 1000, // of the socket, and for idle GPUs and stalled jobs
};

static bool server_is_stopping(const struct server *server)
{
    return server->ending.status != STATUS_OK;
}

static void accept_ready(uv_poll_t *poll, int status, int events);

static void accept_resume(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    uv_poll_start(&server->accepting, UV_READABLE, accept_ready);
}

static void accept_pause(struct server *server, int cause)
{
    log_warning("new clients must wait: %s", strerror(cause));
    uv_poll_stop(&server->accepting);
    uv_timer_start(&server->accept_pause, accept_resume, ACCEPT_PAUSE_MS, 0);
}

static void accept_some(struct server *server)
{
    for (int i = 0; i < ACCEPTS_PER_WAKE; i++) {
        int socket = accept4(server->listener.socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket >= 0) {
            connection_open(server, socket);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            accept_pause(server, errno);
            return;
        }
    }
}

static void accept_ready(uv_poll_t *poll, int status, int events)
{
    (void)events;
    if (status < 0)
        accept_pause(poll->loop->data, -status);
    else
        accept_some(poll->loop->data);
}

static void listening_end(struct server *server)
{
    uv_poll_stop(&server->accepting);
    uv_timer_stop(&server->accept_pause);
    uv_timer_stop(&server->socket_check);
    listener_close(&server->listener);
}

static void doors_close(struct server *server, enum status fault, const char *cause)
{
    log_write(fault == STATUS_OK ? LOG_INFO : LOG_ERR, "stopping: %s", cause);
    if (!server->draining || fault != STATUS_OK)
        events_note_daemon(&server->service.events, "stop", fault, cause);
    if (server->draining)
        return;
    server->draining = true;
    supervisor_stopping(cause);
    listening_end(server);
}

static void server_end(struct server *server, const struct error *ending, const char *cause)
{
    if (server_is_stopping(server))
        return;
    doors_close(server, ending->status == STATUS_DEVICE_LOST ? STATUS_DEVICE_LOST : STATUS_OK,
                cause);
    server->ending = *ending;
    uv_timer_stop(&server->deadline);
    shutdown_timer_start(&server->shutdown_timer);
    uv_async_send(&server->wake);
}

static const struct error stopped = {STATUS_CANCELLED, "cancelled: the daemon is stopping"};

// Gives up the socket at once. From the loop's next turn on it cancels all work, and leaves when
// that has ended.
static void server_stop(struct service *service, const char *cause)
{
    server_end((struct server *)service, &stopped, cause);
}

// Ends each connection once it has its answers.
static void drain_turn(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    for (struct session *session = LIST_FIRST(&server->service.sessions); session;
         session = LIST_NEXT(session, link))
        if (connection_is_idle(session))
            connection_end(session, &stopped);
    if (LIST_EMPTY(&server->service.sessions))
        server_stop(&server->service, "no work is left");
    else if (uv_now(timer->loop) >= server->grace_end_ms)
        server_stop(&server->service, "stop_grace has passed, so the remaining work is cancelled");
}

static void server_drain(struct server *server)
{
    doors_close(server, STATUS_OK, "SIGTERM");
    server->grace_end_ms = uv_now(&server->service.loop) + server->config->stop_grace_ms;
    uv_timer_start(&server->deadline, drain_turn, 0, DRAIN_POLL_MS);
}

static bool server_is_idle(const struct server *server)
{
    return LIST_EMPTY(&server->service.sessions) && server->service.names.count == 0 &&
           !server->draining;
}

static void idle_expired(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    accept_some(server); // one may have only just connected
    if (server_is_idle(server))
        server_stop(&server->service, "it has been idle");
}

static void idle_begin(struct server *server)
{
    if (server->unreachable && LIST_EMPTY(&server->service.sessions))
        server_stop(&server->service, "no client can reach it");
    else if (server->config->idle_exit_ms > 0 && server_is_idle(server))
        uv_timer_start(&server->deadline, idle_expired, server->config->idle_exit_ms, 0);
}

// A runtime folder goes at logout, and a socket unit takes its path from whoever has it.
static void socket_check(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    if (listener_check(&server->listener))
        return;
    log_write(LOG_WARNING,
              "%s was removed or replaced; the daemon ends with its last client, and so do its %zu "
              "named tensors",
              server->listener.address.sun_path, server->service.names.count);
    accept_some(server);
    listening_end(server);
    server->unreachable = true;
    idle_begin(server);
}

static void rounds_make(uv_timer_t *timer)
{
    struct server *server = timer->loop->data;
    gpus_tend(&server->service);
    for (struct session *session = LIST_FIRST(&server->service.sessions); session;
         session = LIST_NEXT(session, link))
        session_log_stalls(session);
}

static void settings_apply(struct server *server)
{
    quotas_configure(&server->service.quotas, &server->config->limits, &server->service.devices);
    server->service.gpus.idle_ms = server->config->gpu_idle_ms;
    server->service.export_forbidden = server->config->export_forbidden;
}

static void server_reload(struct server *server)
{
    struct error error = {0};
    bool needs_restart;
    supervisor_reloading();
    if (!config_reload(server->config, &needs_restart, &error)) {
        log_error("%s; the old settings stay", error.message);
        events_note_daemon(&server->service.events, "reload", error.status,
                           "the configuration is bad; the old settings stay");
        supervisor_reloaded(&server->supervisor, &error);
        return;
    }
    settings_apply(server);
    uv_timer_stop(&server->deadline);
    idle_begin(server);
    if (needs_restart)
        log_write(LOG_WARNING, "the socket, the devices and the threads change only at a restart");
    log_line("reloaded %s", server->config->path);
    events_note_daemon(&server->service.events, "reload", STATUS_OK, "the settings were reloaded");
    supervisor_reloaded(&server->supervisor, NULL);
}

static void signal_caught(uv_signal_t *handle, int number)
{
    struct server *server = handle->loop->data;
    if (number == SIGINT)
        server_stop(&server->service, "SIGINT");
    else if (number == SIGTERM && server->draining)
        server_stop(&server->service, "SIGTERM again");
    else if (number == SIGTERM)
        server_drain(server);
    else if (!server->draining)
        server_reload(server);
}

static void names_changed(uv_loop_t *loop)
{
    struct server *server = loop->data;
    listener_note_names(&server->listener, server->service.names.count > 0);
    idle_begin(server);
}

void server_add(struct server *server, struct session *session)
{
    LIST_INSERT_HEAD(&server->service.sessions, session, link);
    uv_timer_stop(&server->deadline);
}

void server_remove(struct server *server, struct session *session)
{
    LIST_REMOVE(session, link);
    if (!LIST_EMPTY(&server->service.sessions))
        return;
    if (server_is_stopping(server))
        uv_async_send(&server->wake);
    else
        idle_begin(server);
}

// On an executor's thread.
static void job_ended(void *context, struct job *job)
{
    struct server *server = context;
    pthread_mutex_lock(&server->ended_lock);
    TAILQ_INSERT_TAIL(&server->ended_jobs, job, executor_link);
    server->has_ended_jobs = true;
    bool asleep = !server->spinning;
    pthread_mutex_unlock(&server->ended_lock);
    if (asleep)
        uv_async_send(&server->wake);
}

static void server_woken(uv_async_t *wake)
{
    struct server *server = wake->loop->data;
    struct job_list ended = TAILQ_HEAD_INITIALIZER(ended);
    pthread_mutex_lock(&server->ended_lock);
    TAILQ_CONCAT(&ended, &server->ended_jobs, executor_link);
    server->has_ended_jobs = false;
    pthread_mutex_unlock(&server->ended_lock);

    for (struct job *job = TAILQ_FIRST(&ended), *next; job; job = next) {
        next = TAILQ_NEXT(job, executor_link);
        // A poisoned context cannot be mended within this process.
        if (job->error.status == STATUS_DEVICE_LOST)
            server_end(server, &job->error, job->error.message);
        connection_job_ended(job);
    }
    if (!server_is_stopping(server))
        return;
    for (struct session *session = LIST_FIRST(&server->service.sessions); session;
         session = LIST_NEXT(session, link))
        connection_end(session, &server->ending);
    if (LIST_EMPTY(&server->service.sessions))
        uv_stop(&server->service.loop);
}

static void spinning_set(struct server *server, bool spinning)
{
    pthread_mutex_lock(&server->ended_lock);
    server->spinning = spinning;
    pthread_mutex_unlock(&server->ended_lock);
}

static void spin_turn(uv_idle_t *spin)
{
    struct server *server = spin->loop->data;
    int64_t patience = server->service.gpu_jobs > 0 ? SPIN_FOR_GPU_NS : SPIN_BRIEFLY_NS;
    if (!server->has_ended_jobs && !spin_continues(&server->spinning_since, patience)) {
        uv_idle_stop(spin);
        spinning_set(server, false);
    }
    if (server->has_ended_jobs)
        server_woken(&server->wake);
}

void server_spin(struct server *server)
{
    server->spinning_since = 0;
    if (server->may_spin && !server->spinning) {
        spinning_set(server, true);
        uv_idle_start(&server->spin, spin_turn);
    }
}

static bool loop_check(int result, struct error *error)
{
    return result == 0 || error_set_errno(error, -result, "cannot start the event loop");
}

static bool signal_watch(struct server *server, uv_signal_t *handle, int number,
                         struct error *error)
{
    return loop_check(uv_signal_init(&server->service.loop, handle), error) &&
           loop_check(uv_signal_start(handle, signal_caught, number), error);
}

// It listens before it opens required GPUs, which takes a second: clients wait in the backlog, and
// a daemon that loses the race for the socket leaves at once.
static bool server_start(struct server *server, struct error *error)
{
    uv_loop_t *loop = &server->service.loop;
    uv_timer_init(loop, &server->accept_pause);
    uv_timer_init(loop, &server->deadline);
    uv_timer_init(loop, &server->socket_check);
    uv_timer_init(loop, &server->rounds);
    uv_idle_init(loop, &server->spin);
    server->may_spin = spin_allowance(SPIN_BRIEFLY_NS) > 0;
    supervisor_starting();
    if (!signal_watch(server, &server->signals[0], SIGTERM, error) ||
        !signal_watch(server, &server->signals[1], SIGINT, error) ||
        !signal_watch(server, &server->signals[2], SIGHUP, error) ||
        !loop_check(uv_async_init(loop, &server->wake, server_woken), error) ||
        !listener_open(&server->listener, &server->config->socket, error) ||
        !service_open(&server->service, &server->config->devices, error) ||
        !loop_check(uv_poll_init(loop, &server->accepting, server->listener.socket), error) ||
        !loop_check(uv_poll_start(&server->accepting, UV_READABLE, accept_ready), error))
        return false;

    server->service.names.changed = names_changed;
    uv_timer_start(&server->socket_check, socket_check, CHECK_MS, CHECK_MS);
    uv_timer_start(&server->rounds, rounds_make, CHECK_MS, CHECK_MS);
    settings_apply(server);
    uv_update_time(loop);
    idle_begin(server);
    log_line("listening on %s", server->listener.address.sun_path);
    supervisor_start(&server->supervisor, loop, &server->service);
    return true;
}

// `kept` is a type of handle that stays open without keeping the loop running.
static void handle_close(uv_handle_t *handle, void *kept)
{
    if (handle->type == *(uv_handle_type *)kept)
        uv_unref(handle);
    else if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void loop_drain(uv_loop_t *loop, uv_handle_type kept)
{
    uv_walk(loop, handle_close, &kept);
    uv_run(loop, UV_RUN_DEFAULT);
}

// Undoes as much of server_start as was done. Signals stay caught until the devices are closed,
// and workers, which unpin through the devices, end before that.
static void server_finish(struct server *server)
{
    server->draining = true;
    if (!server_is_stopping(server))
        error_format(&server->ending, STATUS_CANCELLED, "the daemon could not start");
    listener_close(&server->listener);
    names_clear(&server->service.names);
    loop_drain(&server->service.loop, UV_SIGNAL);
    service_close(&server->service);
    loop_drain(&server->service.loop, UV_UNKNOWN_HANDLE);
    uv_loop_close(&server->service.loop);
}

enum exit_status server_run(struct config *config)
{
    struct error error = {0};
    struct server *server = calloc(1, sizeof *server);
    if (!loop_check(server ? uv_loop_init(&server->service.loop) : UV_ENOMEM, &error) || !server) {
        log_error("%s", error.message);
        free(server);
        return EXIT_NOT_STARTED;
    }
    server->config = config;
    server->arena =
        (struct arena){.bytes = server->arena_bytes, .capacity = sizeof server->arena_bytes};
    server->service.job_ended = job_ended;
    server->service.stop = server_stop;
    server->service.wake = connection_wake;
    server->service.answer = connection_answer;
    server->service.loop.data = server;
    server->listener = (struct listener){.socket = -1, .lock = -1};
    pthread_mutex_init(&server->ended_lock, NULL);
    TAILQ_INIT(&server->ended_jobs);

    enum exit_status status = EXIT_NOT_STARTED;
    if (server_start(server, &error)) {
        uv_run(&server->service.loop, UV_RUN_DEFAULT);
        status = server->ending.status == STATUS_DEVICE_LOST ? EXIT_FAILED : EXIT_STOPPED;
    } else {
        log_error("%s", error.message);
        supervisor_failed(&error);
        listener_turn_away(&server->listener, &error);
    }
    server_finish(server);
    shutdown_timer_stop(&server->shutdown_timer);
    pthread_mutex_destroy(&server->ended_lock);
    free(server);
    return status;
}
