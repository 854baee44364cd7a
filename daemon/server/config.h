// The daemon's settings: the defaults, then the environment, then a file, then the command line.
#pragma once

#include "daemon/memory/quota.h"
#include "kernels/devices/registry.h"
#include "proto/address.h"

// X(key, default): the [daemon] section. The keys of [limits] are in quota.h.
#define SETTING_LIST(X)   \
    X(socket, "")         \
    X(socket_mode, "")    \
    X(socket_group, "")   \
    X(device, "auto")     \
    X(threads, "auto")    \
    X(gpu_idle, "30")     \
    X(export, "yes")      \
    X(idle_exit, "never") \
    X(stop_grace, "5")

struct socket_choice {
    struct sockaddr_un address; // an empty path for the user's own socket
    int mode;                   // -1 leaves it to the umask
    gid_t group;                // -1 for the daemon's
    char tag[TAG_BYTES];        // as in struct lock_note
};

struct config {
    enum {
        ACTION_SERVE,
        ACTION_CHECK,
        ACTION_HELP,
        ACTION_VERSION
    } action;
    int argument_count;
    char **arguments;
    const char *path; // of the file; NULL for none

    // These hold until the daemon ends.
    struct socket_choice socket;
    struct device_choice devices;

    bool export_forbidden;
    uint64_t gpu_idle_ms, idle_exit_ms; // 0 for never
    uint64_t stop_grace_ms;
    struct limits limits;
};

extern const char config_usage[];

// Keeps `arguments`, to apply them again at each reload.
bool config_parse(struct config *config, int argument_count, char **arguments, struct error *error);

// Reads the file again, and changes all that can change or nothing. `needs_restart` tells whether
// the file now differs in a setting that cannot.
bool config_reload(struct config *config, bool *needs_restart, struct error *error);
