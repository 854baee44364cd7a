// A new file that takes an old one's place in one step, once it is complete and on disk. Until then
// it has no name, where the file system allows that, so even SIGKILL leaves nothing behind.
#pragma once

#include "client/common/failure.h"
#include "client/common/permissions.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

struct atomic_file {
    int descriptor;      // -1 if there is none
    bool streamed;       // it is standard output, which must be written in order
    bool replaces;       // a file is there already, and this one has its permissions
    bool deserted;       // a write failed because the reader had left
    char path[PATH_MAX]; // of the file to be, with links resolved
    char name[PATH_MAX]; // what to remove if the program is interrupted; mostly empty
};

// "-" is standard output. The file must be closed even if this fails.
bool atomic_file_open(struct atomic_file *file, const char *path, struct failure *failure);
// Keeps a new file from those whom its sources keep out. It comes before their elements do.
bool atomic_file_narrow(const struct atomic_file *file, const struct audience *audience,
                        struct failure *failure);
// A path by which it can be opened, which may be in `path`.
const char *atomic_file_find(char path[PATH_MAX], const struct atomic_file *file);
// A nameless file for reading and writing beside the file, for the caller to close; or -1.
int atomic_file_scratch(const struct atomic_file *file, struct failure *failure);

bool atomic_file_write(struct atomic_file *file, const void *data, size_t size, int64_t offset,
                       struct failure *failure);
// The same for any descriptor, whose own position a negative offset stands for. errno is left set.
bool descriptor_write(int descriptor, const void *data, size_t size, int64_t offset,
                      struct failure *failure);

// Waits for the disk, which may take long and may find it full.
bool atomic_file_sync(struct atomic_file *file, struct failure *failure);
// Puts a synced file in place, at once. It may change `name` meanwhile.
bool atomic_file_publish(struct atomic_file *file, struct failure *failure);
// Removes the file, unless it has been put in place.
void atomic_file_close(struct atomic_file *file);
