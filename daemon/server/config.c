#include "daemon/server/config.h"

#include "daemon/server/config_file.h"
#include "daemon/server/setting.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char config_usage[] =
    "Usage: axfoldd [OPTION]...\n"
    "Reduce tensors on this machine's GPUs and CPU for its processes. Runs in the foreground.\n"
    "\n"
    "  --socket PATH        listen here (default: $AXFOLD_SOCKET, or the user's own socket)\n"
    "  --config FILE        read settings and limits here, and again at SIGHUP; the other\n"
    "                       options override it\n"
    "  --device DEVICE      auto (any GPU, while jobs need it; the default), cpu (no GPU),\n"
    "                       or a GPU to keep open: cuda[:N] or opencl[:N]. May be repeated,\n"
    "                       or a list with commas. The CPU always serves too.\n"
    "  --idle-exit SECONDS  leave after this long without a client or a named tensor\n"
    "  --no-export          refuse to let clients map GPU memory\n"
    "  --tag TAG            given by a client that starts it, for its own limits and GPUs\n"
    "  --check              check the options and the file, and leave\n"
    "  --help               print this and leave\n"
    "  --version            print the version and leave\n"
    "\n"
    "$AXFOLD_CPU_PATH forces an instruction set: avx512, avx2 or portable.\n"
    "Exit status: 0 stopped, 1 failed while serving, 2 could not start.\n";

static bool options_apply(struct config *config, struct error *error)
{
    static const struct option options[] = {
        {"socket", required_argument, NULL, 's'}, {"config", required_argument, NULL, 'c'},
        {"device", required_argument, NULL, 'd'}, {"idle-exit", required_argument, NULL, 'i'},
        {"tag", required_argument, NULL, 't'},    {"no-export", no_argument, NULL, 'x'},
        {"check", no_argument, NULL, 'k'},        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},      {0},
    };
    struct device_choice devices = {.threads = config->devices.threads};

    for (optind = 1; optind < config->argument_count;) {
        const char *word = config->arguments[optind];
        switch (getopt_long(config->argument_count, config->arguments, "+:h", options, NULL)) {
        case 's':
            if (!address_init(&config->socket.address, optarg, error))
                return false;
            break;
        case 'c':
            config->path = optarg;
            break;
        case 'd':
            if (!setting_add_devices(&devices, optarg, error)) {
                error_prefix(error, "--device");
                return false;
            }
            config->devices = devices;
            break;
        case 'i':
            if (setting_set(config, "idle_exit", optarg, error))
                break;
            error_prefix(error, "--idle-exit");
            return false;
        case 't':
            snprintf(config->socket.tag, sizeof config->socket.tag, "%s", optarg);
            break;
        case 'x':
            config->export_forbidden = true;
            break;
        case 'k':
            config->action = ACTION_CHECK;
            break;
        case 'h':
            config->action = ACTION_HELP;
            return true;
        case 'v':
            config->action = ACTION_VERSION;
            return true;
        case ':':
            return error_set(error, STATUS_INVALID, "%s needs a value", word);
        default:
            return error_set(error, STATUS_INVALID, "'%s' is not an option: see axfoldd --help",
                             word);
        }
    }
    return true;
}

bool config_parse(struct config *config, int argument_count, char **arguments, struct error *error)
{
    *config = (struct config){.argument_count = argument_count, .arguments = arguments};
    settings_default(config);
    if (!options_apply(config, error))
        return false;
    if (config->action == ACTION_HELP || config->action == ACTION_VERSION)
        return true;
    // The options name the file and then override it, so they are applied twice.
    if (config->path &&
        !(config_file_read(config, config->path, error) && options_apply(config, error)))
        return false;
    const char *socket = address_configured();
    return config->socket.address.sun_path[0] || !socket ||
           address_init(&config->socket.address, socket, error);
}

bool config_reload(struct config *config, bool *needs_restart, struct error *error)
{
    struct config fresh;
    if (!config->path)
        return error_set(error, STATUS_NOT_FOUND, "the daemon was started without --config");
    if (!config_parse(&fresh, config->argument_count, config->arguments, error))
        return false;
    *needs_restart = strcmp(fresh.socket.address.sun_path, config->socket.address.sun_path) != 0 ||
                     fresh.socket.mode != config->socket.mode ||
                     fresh.socket.group != config->socket.group ||
                     fresh.devices.threads != config->devices.threads ||
                     fresh.devices.every_gpu != config->devices.every_gpu ||
                     memcmp(fresh.devices.required, config->devices.required,
                            sizeof fresh.devices.required) != 0;
    fresh.socket = config->socket;
    fresh.devices = config->devices;
    *config = fresh;
    return true;
}
