// The daemon's settings, from its command line and environment.
#pragma once

#include "daemon/devices.h"

struct config {
    enum {
        ACTION_SERVE,
        ACTION_HELP,
        ACTION_VERSION
    } action;
    const char *socket_path; // NULL for the user's own socket
    struct device_choice devices;
    uint64_t idle_exit_ms; // 0 for never
    bool export_forbidden;
};

extern const char config_usage[];

bool config_parse(struct config *config, int argument_count, char **arguments, struct error *error);
