// A new file that takes an old one's place in one step, once it is complete and on disk. Until then
// it has no name, where the file system allows that, so even SIGKILL leaves nothing behind.
#pragma once

#include "client/common/failure.h"
#include "client/common/permissions.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

struct draft {
    int descriptor;      // -1 if there is none
    bool streamed;       // it is standard output, which must be written in order
    bool replaces;       // a file is there already, and the draft has its permissions
    bool deserted;       // a write failed because the reader had left
    char path[PATH_MAX]; // of the file to be, with links resolved
    char name[PATH_MAX]; // what to remove if the program is interrupted; mostly empty
};

// "-" is standard output. The draft must be closed even if this fails.
bool draft_open(struct draft *draft, const char *path, struct failure *failure);
// Keeps a new file from those whom its sources keep out. It comes before their elements do.
bool draft_narrow(const struct draft *draft, const struct audience *audience,
                  struct failure *failure);
// A path by which it can be opened, which may be in `path`.
const char *draft_find(char path[PATH_MAX], const struct draft *draft);
// A nameless file for reading and writing beside the draft, for the caller to close; or -1.
int draft_scratch(const struct draft *draft, struct failure *failure);

bool draft_write(struct draft *draft, const void *data, size_t size, int64_t offset,
                 struct failure *failure);
// The same for any descriptor, whose own position a negative offset stands for. errno is left set.
bool descriptor_write(int descriptor, const void *data, size_t size, int64_t offset,
                      struct failure *failure);

// Waits for the disk, which may take long and may find it full.
bool draft_sync(struct draft *draft, struct failure *failure);
// Puts a synced draft in place, at once. It may change `name` meanwhile.
bool draft_publish(struct draft *draft, struct failure *failure);
// Removes the draft, unless it has been put in place.
void draft_close(struct draft *draft);
