// The new file is written beside the old one and renamed over it, so a full disk or a kill leaves
// the old one whole.
#include "client/formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct writer *const writers[] = {&npy_writer};

static const struct writer *writer_find(const char *path, size_t count, struct failure *failure)
{
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < sizeof writers / sizeof writers[0]; i++) {
        if (strcasecmp(extension, writers[i]->extension) != 0)
            continue;
        if (!writers[i]->single || count == 1)
            return writers[i];
        failure_set(failure,
                    "a %s file holds exactly one result, not %zu; give one operation and one input",
                    writers[i]->extension, count);
        return NULL;
    }
    failure_set(failure, "the extension names no format that can be written; use .npy");
    return NULL;
}

bool output_check(const char *path, size_t count, struct failure *failure)
{
    return writer_find(path, count, failure) != NULL;
}

// Not mkstemp: its mode of 0600 could be widened only by changing the process's umask to read it.
static int draft_create(char draft[PATH_MAX], const char *path, mode_t mode)
{
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash + 1 - path) : 0;
    for (unsigned attempt = 0;; attempt++) {
        if (snprintf(draft, PATH_MAX, "%.*s.axfold-%d-%u", folder, path, getpid(), attempt) >=
            PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
}

// Closes the descriptor.
static bool draft_fill(int descriptor, const struct writer *writer,
                       const struct output_tensor *tensors, size_t count, struct failure *failure)
{
    FILE *stream = fdopen(descriptor, "w");
    if (!stream) {
        close(descriptor);
        return failure_set(failure, "out of memory");
    }
    bool done = writer->write(stream, tensors, count, failure);
    if (done && (ferror(stream) || fflush(stream) != 0 || fsync(descriptor) != 0))
        done = failure_set(failure, "cannot write: %s", strerror(errno));
    if (fclose(stream) != 0 && done)
        done = failure_set(failure, "cannot write: %s", strerror(errno));
    return done;
}

bool output_write(const char *path, const struct output_tensor *tensors, size_t count,
                  struct failure *failure)
{
    const struct writer *writer = writer_find(path, count, failure);
    if (!writer)
        return false;

    // A symbolic link stays, and what it points to is replaced.
    char resolved[PATH_MAX];
    if (realpath(path, resolved))
        path = resolved;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return failure_set(failure, "it exists and is not a regular file");
    if (exists && access(path, W_OK) != 0)
        return failure_set(failure, "cannot write: %s", strerror(errno));

    char draft[PATH_MAX];
    mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    int descriptor = draft_create(draft, path, mode);
    if (descriptor < 0)
        return failure_set(failure, "cannot create: %s", strerror(errno));
    if (exists)
        fchmod(descriptor, mode); // undoes the umask, where the file system has modes at all

    bool done = draft_fill(descriptor, writer, tensors, count, failure);
    if (done && rename(draft, path) != 0)
        done = failure_set(failure, "cannot replace: %s", strerror(errno));
    if (!done)
        unlink(draft);
    return done;
}
