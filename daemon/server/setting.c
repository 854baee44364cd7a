#include "daemon/server/setting.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_IDLE_SECONDS = 1000 * 1000 * 1000,
    MAX_GRACE_SECONDS = 60, // the units' TimeoutStopSec leaves room for this
    GROUP_BYTES = 1 << 20,  // for the names of a group's members
};

static bool value_refuse(const char *wanted, const char *value, struct error *error)
{
    return error_set(error, STATUS_INVALID, "expected %s, not '%s'", wanted, value);
}

static bool socket_set(struct config *config, const char *value, struct error *error)
{
    config->socket.address = (struct sockaddr_un){0};
    return *value == '\0' || address_init(&config->socket.address, value, error);
}

static bool socket_mode_set(struct config *config, const char *value, struct error *error)
{
    long mode = *value ? strtol(value, NULL, 8) : -1;
    if (value[strspn(value, "01234567")] != '\0' || mode > 0777)
        return value_refuse("an octal mode such as 0660", value, error);
    config->socket.mode = (int)mode;
    return true;
}

static bool group_find(gid_t *group, const char *name, struct error *error)
{
    struct group entry, *found = NULL;
    char *texts = malloc(GROUP_BYTES);
    int failure = texts ? getgrnam_r(name, &entry, texts, GROUP_BYTES, &found) : ENOMEM;
    free(texts);
    if (failure)
        return error_set_errno(error, failure, "cannot look up the group '%s'", name);
    if (!found)
        return error_set(error, STATUS_NOT_FOUND, "there is no group '%s'", name);
    *group = found->gr_gid;
    return true;
}

static bool socket_group_set(struct config *config, const char *value, struct error *error)
{
    config->socket.group = (gid_t)-1;
    if (*value == '\0')
        return true;
    if (value[strspn(value, "0123456789")] != '\0')
        return group_find(&config->socket.group, value, error);
    unsigned long long number = strtoull(value, NULL, 10);
    if (number >= (gid_t)-1)
        return value_refuse("a group's name or number", value, error);
    config->socket.group = (gid_t)number;
    return true;
}

bool setting_add_devices(struct device_choice *choice, const char *value, struct error *error)
{
    static const char separators[] = ", \t";
    const char *next = value + strspn(value, separators);
    if (*next == '\0')
        return value_refuse(DEVICE_NAMES, value, error);
    while (*next) {
        char name[64];
        size_t length = strcspn(next, separators);
        snprintf(name, sizeof name, "%.*s", (int)length, next);
        if (!device_choice_add(choice, name, error))
            return false;
        next += length + strspn(next + length, separators);
    }
    return true;
}

static bool device_set(struct config *config, const char *value, struct error *error)
{
    config->devices = (struct device_choice){.threads = config->devices.threads};
    return setting_add_devices(&config->devices, value, error);
}

static bool threads_set(struct config *config, const char *value, struct error *error)
{
    char *end;
    const long count = strtol(value, &end, 10);
    config->devices.threads = count > 0 && count <= INT_MAX && !*end ? (int)count : 0;
    return config->devices.threads > 0 || strcmp(value, "auto") == 0 ||
           value_refuse("auto or a number from 1", value, error);
}

static bool export_set(struct config *config, const char *value, struct error *error)
{
    config->export_forbidden = strcmp(value, "no") == 0;
    return config->export_forbidden || strcmp(value, "yes") == 0 ||
           value_refuse("yes or no", value, error);
}

static bool seconds_parse(uint64_t *milliseconds, const char *text, double least, double most,
                          struct error *error)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end != '\0' || !(seconds >= least && seconds <= most))
        return error_set(error, STATUS_INVALID,
                         "expected a number of seconds from %.10g to %.10g, not '%s'", least, most,
                         text);
    *milliseconds = (uint64_t)(seconds * 1000);
    return true;
}

static bool patience_parse(uint64_t *milliseconds, const char *text, struct error *error)
{
    *milliseconds = 0;
    return strcmp(text, "never") == 0 ||
           seconds_parse(milliseconds, text, 0.001, MAX_IDLE_SECONDS, error);
}

static bool gpu_idle_set(struct config *config, const char *value, struct error *error)
{
    return patience_parse(&config->gpu_idle_ms, value, error);
}

static bool idle_exit_set(struct config *config, const char *value, struct error *error)
{
    return patience_parse(&config->idle_exit_ms, value, error);
}

static bool stop_grace_set(struct config *config, const char *value, struct error *error)
{
    return seconds_parse(&config->stop_grace_ms, value, 0, MAX_GRACE_SECONDS, error);
}

static const struct setting {
    const char *key;
    const char *initial;
    bool (*set)(struct config *config, const char *value, struct error *error);
} settings[] = {
#define X(key, initial) {#key, initial, key##_set},
    SETTING_LIST(X)
#undef X
        {0},
};

void settings_default(struct config *config)
{
    struct error none;
    for (const struct setting *setting = settings; setting->key; setting++)
        setting->set(config, setting->initial, &none);
}

bool setting_set(struct config *config, const char *key, const char *value, struct error *error)
{
    for (const struct setting *setting = settings; setting->key; setting++)
        if (strcmp(setting->key, key) == 0)
            return setting->set(config, value, error);
#define X(key, initial) " " #key
    return error_set(error, STATUS_INVALID, "not a key of [daemon], which has" SETTING_LIST(X));
#undef X
}
