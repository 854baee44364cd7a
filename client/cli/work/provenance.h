// What a file of results or a saved state was made from. It is kept in an extended attribute, so
// the file's bytes stay those of its format. Copies, and some file systems, have none.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PROVENANCE_SOURCES = 200 // the latest; more would not fit in the block that ext4 gives
};

struct origin {
    uint64_t version; // changes whenever the file is written anew
    uint64_t name;    // a hash of its real path
};

// All zeros is that of a file that axfold did not make, or that has been changed since.
struct provenance {
    uint64_t version; // the file's own
    uint64_t columns; // a hash of the names of a table's columns, or 0
    uint32_t merged;  // whether its sources are states
    uint32_t count;
    struct origin sources[PROVENANCE_SOURCES];
};

// Returns false if the path names no regular file.
bool origin_of(struct origin *origin, const char *path);
uint64_t columns_hash(char *const *labels);

void provenance_read(struct provenance *provenance, const char *path);
// Adds a file, after those that it was made from if they are of the same kind.
void provenance_add(struct provenance *provenance, const char *path);
// Comes after the file's last byte is written.
void provenance_write(struct provenance *provenance, int descriptor);

// Whether it has a source of this name, or with `exactly` this very file as it is now.
bool provenance_has(const struct provenance *provenance, const struct origin *origin, bool exactly);
