#include "daemon/memory/mounts.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Those that name no disk as their files' device. Only root can mount one where the daemon sees it.
static bool type_is_local(const char *type)
{
    static const char *const types[] = {"bcachefs ", "btrfs ", "overlay ", "zfs "};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strncmp(type, types[i], strlen(types[i])) == 0)
            return true;
    return false;
}

// A mount has another number in the service's own namespace, but the same device.
static bool mount_is_local(const struct statx *facts)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char *line = NULL, number[32], device[32];
    size_t capacity = 0;
    snprintf(number, sizeof number, "%llu ", (unsigned long long)facts->stx_mnt_id);
    snprintf(device, sizeof device, " 0:%u /", facts->stx_dev_minor);
    bool local = false;
    while (mounts && !local && getline(&line, &capacity, mounts) > 0) {
        const char *type = strstr(line, " - ");
        const bool same = strstr(line, device) || (facts->stx_mask & STATX_MNT_ID &&
                                                   strncmp(line, number, strlen(number)) == 0);
        local = same && type && type_is_local(type + strlen(" - "));
    }
    free(line);
    if (mounts)
        fclose(mounts);
    return local;
}

// Only files in memory answer for their seals.
bool file_is_local(int descriptor, const struct statx *facts)
{
    return facts->stx_dev_major != 0 || fcntl(descriptor, F_GET_SEALS) >= 0 ||
           mount_is_local(facts);
}
