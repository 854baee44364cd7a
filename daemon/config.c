#include "daemon/config.h"

#include "proto/address.h"

#include <getopt.h>
#include <stdlib.h>

const char config_usage[] =
    "Usage: axfoldd [OPTION]...\n"
    "Reduce tensors on this machine's GPUs and CPU for its processes. Runs in the foreground.\n"
    "\n"
    "  --socket PATH        listen here (default: $AXFOLD_SOCKET, or the user's own socket)\n"
    "  --device DEVICE      auto (every GPU that works; the default), cpu (no GPU), or a GPU\n"
    "                       that must be there: cuda or cuda:N. May be repeated. The CPU\n"
    "                       always serves too.\n"
    "  --idle-exit SECONDS  leave after this long without a client or a named tensor\n"
    "  --no-export          refuse to let clients map GPU memory\n"
    "  --help               print this and leave\n"
    "  --version            print the version and leave\n"
    "\n"
    "$AXFOLD_CPU_PATH forces an instruction set: avx512, avx2 or portable.\n"
    "Exit status: 0 stopped, 1 failed while serving, 2 could not start.\n";

static bool device_add(struct device_choice *choice, const char *text, struct error *error)
{
    struct device_name name;
    if (!device_name_parse(&name, text, error))
        return false;
    if (name.ordinal >= DEVICES_MAX_GPUS)
        return error_set(error, STATUS_INVALID_ARGUMENT, "%s is past cuda:%d, the last possible",
                         text, DEVICES_MAX_GPUS - 1);
    if (name.kind == NAME_AUTO)
        choice->every_gpu = true;
    if (name.kind == NAME_CUDA)
        choice->required_gpus |= UINT64_C(1) << (name.ordinal < 0 ? 0 : name.ordinal);
    return true;
}

static bool idle_exit_parse(uint64_t *milliseconds, const char *text, struct error *error)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end != '\0' || !(seconds >= 0.001 && seconds <= 1e9))
        return error_set(error, STATUS_INVALID_ARGUMENT,
                         "--idle-exit takes a number of seconds from 0.001 to 1e9, not '%s'", text);
    *milliseconds = (uint64_t)(seconds * 1000);
    return true;
}

bool config_parse(struct config *config, int argument_count, char **arguments, struct error *error)
{
    static const struct option options[] = {
        {"socket", required_argument, NULL, 's'},
        {"device", required_argument, NULL, 'd'},
        {"idle-exit", required_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {"no-export", no_argument, NULL, 'x'},
        {0},
    };
    const char *cpu_path = getenv("AXFOLD_CPU_PATH");
    *config = (struct config){.socket_path = address_configured(),
                              .devices.cpu_path = cpu_path && *cpu_path ? cpu_path : NULL};
    bool device_given = false;

    while (optind < argument_count) {
        const char *word = arguments[optind];
        switch (getopt_long(argument_count, arguments, "+:h", options, NULL)) {
        case 's':
            config->socket_path = optarg;
            break;
        case 'd':
            device_given = true;
            if (!device_add(&config->devices, optarg, error))
                return false;
            break;
        case 'i':
            if (!idle_exit_parse(&config->idle_exit_ms, optarg, error))
                return false;
            break;
        case 'x':
            config->export_forbidden = true;
            break;
        case 'h':
            config->action = ACTION_HELP;
            return true;
        case 'v':
            config->action = ACTION_VERSION;
            return true;
        case ':':
            return error_set(error, STATUS_INVALID_ARGUMENT, "%s needs a value", word);
        default:
            return error_set(error, STATUS_INVALID_ARGUMENT,
                             "'%s' is not an option: see axfoldd --help", word);
        }
    }
    config->devices.every_gpu |= !device_given;
    return true;
}
