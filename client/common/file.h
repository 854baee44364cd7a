// The bytes of one file or pipe of an input. Of a pipe not one byte more is taken than is asked
// for, so that what follows a tensor stays for the next reader.
#pragma once

#include "client/common/failure.h"
#include "client/common/permissions.h"

#include <sys/types.h>

// Offsets count from `start`.
struct input_file {
    struct input_file *next;
    char *path;                  // NULL for a spool
    const char *name;            // the end of the path, from within the input's folder
    char *stem;                  // the name without its folder and extension
    const struct format *format; // once that is known
    int descriptor;              // -1 while it is put aside
    bool piped;
    bool in_memory; // of a spool
    bool exact;     // nothing may follow `used` in the pipe
    int64_t start;  // where the input begins in its file: standard input may have been read from
    int64_t size;   // from there on; unknown for a pipe
    int64_t used;   // where the last tensor ends; 0 if that is not known
    struct stat status; // as it was opened
    struct audience audience;
    bool passed_over; // it holds something beside its tensors, which a copy of them would lack
    int64_t position; // of a pipe's next byte
    char *kept;       // a pipe's first bytes
    size_t kept_size;
    axf_progress_function *progress; // as in input_options
    void *progress_context;
    void *mapping; // from the file's very start
};

// These two add the file to `list`, which owns it, even if they fail. Only a `pipe_allowed` file
// may be "-", or anything but a regular file.
bool file_open(struct input_file **list, const char *path, bool pipe_allowed,
               struct failure *failure);
// An empty file that has no name: in $TMPDIR, or for what is in memory already, `in_memory`.
bool file_open_spool(struct input_file **list, bool in_memory, struct failure *failure);
void files_close(struct input_file *list);

// Closes the descriptor, since a checkpoint may have more shards than a process may open.
void file_put_aside(struct input_file *file);
// Opens it again if need be. A spool that was put aside is gone.
bool file_take_up(struct input_file *file, struct failure *failure);

// Whether all its bytes are known, and are this input's: it is no pipe, and not standard input.
bool file_is_whole(const struct input_file *file);
// "file" or "stream".
const char *file_kind(const struct input_file *file);

// Waits a moment for a pipe, and says whether a read would now return.
bool pipe_is_ready(const struct input_file *file);

// Returns how many bytes it stored, of any `size` above 0: none only at the end, and -1 on failure.
// Past what was peeked at, a pipe only goes forward.
ssize_t file_read_some(void *bytes, struct input_file *file, int64_t offset, size_t size,
                       struct failure *failure);
// Exactly `size` bytes of a header.
bool file_read_header(void *bytes, struct input_file *file, int64_t offset, size_t size,
                      struct failure *failure);
// The same for elements. Several threads may read a file that is no pipe at once.
bool file_read_data(void *bytes, struct input_file *file, int64_t offset, size_t size,
                    struct failure *failure);
// The file's first `size` bytes, or all of a shorter one, or -1. A pipe keeps them to be read
// again.
ssize_t file_peek(void *bytes, struct input_file *file, size_t size, struct failure *failure);

bool file_append(struct input_file *spool, const void *bytes, size_t size, struct failure *failure);
// Moves a pipe that has only been peeked at into a spool, and reads from that from then on. It
// stops once it has more than `limit` bytes.
bool file_make_seekable(struct input_file *file, int64_t limit, struct failure *failure);
// All the bytes of a file that is not a pipe, until it is closed; or NULL. It must grow no more.
const char *file_map(struct input_file *file, struct failure *failure);
void file_unmap(struct input_file *file);

enum {
    DESCRIPTOR_PATH_BYTES = 32
};

// A path for a library to open an open file by, in which no name of the user's can be misread.
const char *file_descriptor_path(char path[DESCRIPTOR_PATH_BYTES], const struct input_file *file);

// Whether a path that a file gives is relative, and has no "..".
bool path_stays_inside(const char *path);
// The path without any "./" at its start.
const char *path_less_dots(const char *path);
// Whether the path leads to that very file. "-" leads to none.
bool file_is_at(const struct stat *file, const char *path);
