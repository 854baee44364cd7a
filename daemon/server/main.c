// axfoldd: the daemon that owns a machine's devices and reduces tensors for its processes.
#include "daemon/monitor/log.h"
#include "daemon/server/server.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

struct run {
    struct config config;
    enum exit_status status;
};

static void run_serve(void *argument)
{
    struct run *run = argument;
    run->status = server_run(&run->config);
}

// The loop runs tiny jobs itself, so it needs an executor's stack.
static enum exit_status serve_on_own_stack(const struct config *config)
{
    struct run run = {.config = *config};
    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE,
                                   .stack_size = PIPELINE_STACK_BYTES};
    uv_thread_t thread;
    int failure = uv_thread_create_ex(&thread, &options, run_serve, &run);
    if (failure) {
        log_error("cannot start a thread: %s", uv_strerror(failure));
        return EXIT_NOT_STARTED;
    }
    uv_thread_join(&thread);
    return run.status;
}

// Each connection and each attached file takes a descriptor.
static void descriptor_limit_raise(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argument_count, char **arguments)
{
    struct config config;
    struct error error = {0};
    log_open();
    if (!config_parse(&config, argument_count, arguments, &error)) {
        log_error("%s", error.message);
        listener_turn_away_inherited(&error);
        return EXIT_NOT_STARTED;
    }
    if (config.action == ACTION_CHECK)
        return EXIT_STOPPED;
    if (config.action != ACTION_SERVE) {
        fputs(config.action == ACTION_HELP ? config_usage : "axfoldd " AXFOLD_RELEASE "\n", stdout);
        return EXIT_STOPPED;
    }

    signal(SIGPIPE, SIG_IGN); // the log's reader may leave
    signal(SIGHUP, SIG_IGN);  // until the loop takes it
    descriptor_limit_raise();
    return (int)serve_on_own_stack(&config);
}
