#include "client/common/permissions.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

struct audience audience_of(int descriptor, const struct stat *status)
{
    // With an ACL, the mode no longer says who may read.
    bool listed = fgetxattr(descriptor, ACL_ATTRIBUTE, NULL, 0) > 0;
    return (struct audience){.withheld = (listed ? ~0u : ~status->st_mode) & (S_IRWXG | S_IRWXO),
                             .grouped = !(status->st_mode & S_IROTH),
                             .group = status->st_gid};
}

void audience_limit(struct audience *audience, const struct audience *source)
{
    audience->withheld |= source->withheld;
    if (!source->grouped)
        return;
    if (audience->grouped && audience->group != source->group)
        audience->withheld |= S_IRWXG;
    audience->grouped = true;
    audience->group = source->group;
}

// A file system without modes, such as FAT, refuses, and has nothing that could be narrowed.
static bool mode_set(int descriptor, mode_t mode)
{
    return fchmod(descriptor, mode & ACCESSPERMS) == 0 || errno == EPERM || errno == EOPNOTSUPP;
}

bool permissions_narrow(int descriptor, const struct audience *audience)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    // The group's bits also cap an ACL that the folder has handed down.
    bool strangers =
        status.st_gid != audience->group || fgetxattr(descriptor, ACL_ATTRIBUTE, NULL, 0) > 0;
    mode_t withheld = audience->withheld | (audience->grouped && strangers ? S_IRWXG : 0);
    return !(status.st_mode & withheld) || mode_set(descriptor, status.st_mode & ~withheld);
}

// Those under "system." are access lists, which must not be lost.
static bool attributes_copy(int descriptor, const char *path)
{
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t length = listxattr(path, names, sizeof names);
    for (const char *name = names; length > 0 && name < names + length; name += strlen(name) + 1) {
        ssize_t size = getxattr(path, name, value, sizeof value);
        if ((size < 0 || fsetxattr(descriptor, name, value, (size_t)size, 0) != 0) &&
            strncmp(name, "system.", strlen("system.")) == 0)
            return false;
    }
    return true;
}

bool permissions_copy(int descriptor, const char *path, const struct stat *status)
{
    // Another group gets no more than everyone has.
    mode_t mode = status->st_mode;
    if (fchown(descriptor, -1, status->st_gid) != 0)
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    fremovexattr(descriptor, ACL_ATTRIBUTE); // one that the folder has handed down
    if (!attributes_copy(descriptor, path) || !mode_set(descriptor, mode))
        return false;
    (void)!fchown(descriptor, status->st_uid, -1); // only root may
    return true;
}
