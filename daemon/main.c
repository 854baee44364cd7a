// axfoldd: the daemon that owns a machine's devices and reduces tensors for its processes.
#include "daemon/log.h"
#include "daemon/server.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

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
    if (!config_parse(&config, argument_count, arguments, &error)) {
        log_line("%s", error.message);
        return EXIT_NOT_STARTED;
    }
    if (config.action != ACTION_SERVE) {
        fputs(config.action == ACTION_HELP ? config_usage : "axfoldd " AXFOLD_RELEASE "\n", stdout);
        return EXIT_STOPPED;
    }

    signal(SIGPIPE, SIG_IGN); // the log's reader may leave
    descriptor_limit_raise();
    return (int)server_run(&config);
}
