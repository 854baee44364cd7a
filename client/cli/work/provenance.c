#include "client/cli/work/provenance.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ATTRIBUTE "user.axfold.provenance"

// A step of FNV-1a, which begins with 0.
static uint64_t hash_step(uint64_t hash, unsigned char byte)
{
    return ((hash ? hash : UINT64_C(0xcbf29ce484222325)) ^ byte) * UINT64_C(0x100000001b3);
}

static uint64_t hash_add(uint64_t hash, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = hash_step(hash, (unsigned char)text[i]);
    return hash;
}

static uint64_t version_of(const struct stat *status)
{
    int64_t facts[] = {(int64_t)status->st_ino, status->st_size, status->st_mtim.tv_sec,
                       status->st_mtim.tv_nsec};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof facts; i++)
        hash = hash_step(hash, (unsigned char)((uint64_t)facts[i / 8] >> i % 8 * 8));
    return hash;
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
