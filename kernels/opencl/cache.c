#include "kernels/opencl/cache.h"

#include "proto/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

uint64_t cache_key(const char *const *texts)
{
    uint64_t key = 0;
    for (; *texts; texts++)
        key = hash_add(key, *texts, strlen(*texts) + 1);
    return key;
}

static bool path_find(char path[PATH_MAX], uint64_t key, const char *suffix)
{
    static const struct {
        const char *variable;
        const char *within;
    } homes[] = {
        {"CACHE_DIRECTORY", ""}, {"XDG_CACHE_HOME", "/axfold"}, {"HOME", "/.cache/axfold"}};
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++) {
        const char *home = getenv(homes[i].variable);
        if (home && *home == '/')
            return snprintf(path, PATH_MAX, "%s%s/opencl/%016" PRIx64 "%s", home, homes[i].within,
                            key, suffix) < PATH_MAX;
    }
    return false;
}

// A binary is code that the daemon runs, so it takes none of another user's.
void *cache_read(size_t *size, uint64_t key)
{
    char path[PATH_MAX];
    const int file = path_find(path, key, "") ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    struct stat facts;
    uint64_t sum;
    const bool usable =
        fstat(file, &facts) == 0 && facts.st_uid == geteuid() && facts.st_size > (off_t)sizeof sum;
    *size = usable ? (size_t)facts.st_size - sizeof sum : 0;
    void *bytes = usable ? malloc(*size) : NULL;
    const bool whole =
        bytes &&
        readv(file, (struct iovec[]){{&sum, sizeof sum}, {bytes, *size}}, 2) == facts.st_size &&
        sum == hash_add(key, bytes, *size);
    close(file);
    if (whole)
        return bytes;
    free(bytes);
    return NULL;
}

void cache_write(uint64_t key, const void *bytes, size_t size)
{
    char path[PATH_MAX], draft[PATH_MAX];
    if (!path_find(path, key, "") || !path_find(draft, key, ".XXXXXX"))
        return;
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    uint64_t sum = hash_add(key, bytes, size);
    const bool whole = writev(file, (struct iovec[]){{&sum, sizeof sum}, {(void *)bytes, size}},
                              2) == (ssize_t)(sizeof sum + size);
    if (close(file) != 0 || !whole || rename(draft, path) != 0)
        unlink(draft);
}
