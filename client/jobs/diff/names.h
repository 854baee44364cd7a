// The names of two checkpoints that are alike, but for a habit of whatever saved them.
#pragma once

#include <stddef.h>

// Applies each "OLD=NEW" in turn, wherever OLD stands, or only at the start if it is empty or
// follows a "^". The caller frees the result, which is NULL if there is no memory or it grows past
// any name's limit.
char *name_rename(const char *name, const char *const *renames);

// Sorted by strcmp.
struct names {
    const char **items;
    size_t count;
};

// The start of a name, up to a dot or a slash.
struct prefix {
    const char *text;
    size_t length;
};

// Finds the prefixes without which most of the names that are left have partners, and returns how
// many have; or 0. `paired` others had partners as they were.
size_t prefixes_find(struct prefix found[2], const struct names names[2], size_t paired);
