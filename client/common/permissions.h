// Who may read a file that is written: the same people as the file that it replaces, and for a new
// one nobody who could not read its sources.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

// Whom some sources keep out. All zeros is nobody.
struct audience {
    mode_t withheld; // of the group's and the others' permissions
    bool grouped;    // only members of `group` may have the group's
    gid_t group;
};

// Of a regular file.
struct audience audience_of(int descriptor, const struct stat *status);
void audience_limit(struct audience *audience, const struct audience *source);

// These two leave a failure in errno.
bool permissions_narrow(int descriptor, const struct audience *audience);
// With the owner, the group, the ACL and the other extended attributes.
bool permissions_copy(int descriptor, const char *path, const struct stat *status);
