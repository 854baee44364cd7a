#include "proto/address.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *environment_get(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

bool address_init(struct sockaddr_un *address, const char *path, struct error *error)
{
    size_t length = strlen(path);
    if (length == 0)
        return error_set(error, STATUS_INVALID, "the socket's path is empty");
    if (length >= sizeof address->sun_path)
        return error_set(error, STATUS_INVALID,
                         "the socket's path is too long (%zu bytes, at most %zu): %s", length,
                         sizeof address->sun_path - 1, path);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, path, length + 1);
    return true;
}

const char *address_configured(void)
{
    return environment_get("AXFOLD_SOCKET");
}

const char *address_system(void)
{
    const char *path = environment_get("AXFOLD_SYSTEM_SOCKET");
    return path ? path : "/run/axfold/axfold.sock";
}

// After `su`, $XDG_RUNTIME_DIR can name another user's directory, or one that is gone.
static const char *runtime_directory(void)
{
    const char *path = environment_get("XDG_RUNTIME_DIR");
    struct stat facts;
    bool usable = path && path[0] == '/' && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) &&
                  facts.st_uid == geteuid();
    return usable ? path : NULL;
}

bool address_init_user(struct sockaddr_un *address, struct error *error)
{
    char path[PATH_MAX];
    const char *runtime = runtime_directory();
    if (runtime)
        snprintf(path, sizeof path, "%s/axfold/axfold.sock", runtime);
    else
        snprintf(path, sizeof path, "/tmp/axfold-%u/axfold.sock", (unsigned)geteuid());
    return address_init(address, path, error);
}

void address_set_tag(struct sockaddr_un *address, const char tag[TAG_BYTES])
{
    memcpy(strrchr(address->sun_path, '/') + 1, tag, TAG_BYTES - 1); // in place of "axfold"
}

struct lock_path address_lock(const struct sockaddr_un *address)
{
    struct lock_path path;
    snprintf(path.text, sizeof path.text, "%.*s.lock", (int)sizeof address->sun_path,
             address->sun_path);
    return path;
}

bool address_check_user(const struct sockaddr_un *address, bool create, struct error *error)
{
    struct sockaddr_un copy = *address;
    const char *directory = dirname(copy.sun_path);
    struct stat facts;
    if (create && mkdir(directory, 0700) != 0 && errno != EEXIST)
        return error_set_errno(error, errno, "cannot make %s", directory);
    if (lstat(directory, &facts) != 0)
        return error_set_errno(error, errno, "%s", directory);
    if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() || facts.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, STATUS_PERMISSION,
                         "%s is not a directory that only you can write: remove it, or set "
                         "AXFOLD_SOCKET",
                         directory);
    return true;
}
