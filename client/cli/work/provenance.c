#include "client/cli/work/provenance.h"
#include "proto/hash.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ATTRIBUTE "user.axfold.provenance"

static uint64_t version_of(const struct stat *status)
{
    int64_t facts[] = {(int64_t)status->st_ino, status->st_size, status->st_mtim.tv_sec,
                       status->st_mtim.tv_nsec};
    return hash_add(0, facts, sizeof facts);
}

bool origin_of(struct origin *origin, const char *path)
{
    struct stat status;
    char real[PATH_MAX];
    if (strcmp(path, "-") == 0 || path[0] == '@' || stat(path, &status) != 0 ||
        !S_ISREG(status.st_mode) || !realpath(path, real))
        return false;
    *origin = (struct origin){version_of(&status), hash_add(0, real, strlen(real))};
    return true;
}

uint64_t columns_hash(char *const *labels)
{
    uint64_t hash = 0;
    for (; labels && *labels; labels++)
        hash = hash_add(hash, *labels, strlen(*labels) + 1);
    return hash;
}

static size_t provenance_bytes(size_t count)
{
    return offsetof(struct provenance, sources) + count * sizeof(struct origin);
}

void provenance_read(struct provenance *provenance, const char *path)
{
    struct origin own;
    *provenance = (struct provenance){0};
    ssize_t size =
        origin_of(&own, path) ? getxattr(path, ATTRIBUTE, provenance, sizeof *provenance) : -1;
    if (size < 0 || provenance->count > PROVENANCE_SOURCES ||
        (size_t)size != provenance_bytes(provenance->count) || provenance->version != own.version)
        *provenance = (struct provenance){0};
}

static void source_add(struct provenance *provenance, struct origin source)
{
    if (provenance->count == PROVENANCE_SOURCES)
        memmove(provenance->sources, provenance->sources + 1, --provenance->count * sizeof source);
    provenance->sources[provenance->count++] = source;
}

void provenance_add(struct provenance *provenance, const char *path)
{
    struct provenance earlier;
    provenance_read(&earlier, path);
    for (size_t i = 0; earlier.merged == provenance->merged && i < earlier.count; i++)
        source_add(provenance, earlier.sources[i]);
    struct origin origin;
    if (origin_of(&origin, path))
        source_add(provenance, origin);
}

void provenance_write(struct provenance *provenance, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return;
    provenance->version = version_of(&status);
    fsetxattr(descriptor, ATTRIBUTE, provenance, provenance_bytes(provenance->count), 0);
}

bool provenance_has(const struct provenance *provenance, const struct origin *origin, bool exactly)
{
    for (size_t i = 0; i < provenance->count; i++)
        if (exactly ? provenance->sources[i].version == origin->version
                    : provenance->sources[i].name == origin->name)
            return true;
    return false;
}
