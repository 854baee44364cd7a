// The new file is written beside the old one and renamed over it, so a full disk or a kill leaves
// the old one whole.
#include "client/formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct writer *const writers[] = {&npy_writer};

static const struct writer *writer_find(const char *path, size_t count, struct failure *failure)
{
    const char *extension = strcmp(path, "-") == 0 ? npy_writer.extension : strrchr(path, '.');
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

bool output_open(struct output *output, const char *path, size_t count, struct failure *failure)
{
    output->stream = NULL;
    output->draft[0] = '\0';
    output->writer = writer_find(path, count, failure);
    if (!output->writer)
        return false;
    if (strcmp(path, "-") == 0) {
        output->stream = stdout;
        return !isatty(STDOUT_FILENO) ||
               failure_set(failure, "standard output is a terminal; redirect it, or name a file");
    }

    // A symbolic link stays, and what it points to is replaced.
    if (!realpath(path, output->path) && snprintf(output->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return failure_set(failure, "cannot create: %s", strerror(ENAMETOOLONG));
    struct stat old;
    bool exists = stat(output->path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return failure_set(failure, "it exists and is not a regular file");
    if (exists && access(output->path, W_OK) != 0)
        return failure_set(failure, "cannot write: %s", strerror(errno));

    mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    int descriptor = draft_create(output->draft, output->path, mode);
    if (descriptor < 0) {
        output->draft[0] = '\0';
        return failure_set(failure, "cannot create: %s", strerror(errno));
    }
    if (exists)
        fchmod(descriptor, mode); // undoes the umask, where the file system has modes at all
    output->stream = fdopen(descriptor, "w");
    if (!output->stream)
        close(descriptor);
    return output->stream || failure_set(failure, "out of memory");
}

bool output_write(struct output *output, const struct output_tensor *tensors, size_t count,
                  struct failure *failure)
{
    FILE *stream = output->stream;
    if (!output->writer->write(stream, tensors, count, failure))
        return false;
    // The errors of standard output are found when the program ends, as for all that it prints.
    if (stream == stdout)
        return true;
    if (ferror(stream) || fflush(stream) != 0 || fsync(fileno(stream)) != 0)
        return failure_set(failure, "cannot write: %s", strerror(errno));
    output->stream = NULL;
    if (fclose(stream) != 0)
        return failure_set(failure, "cannot write: %s", strerror(errno));
    if (rename(output->draft, output->path) != 0)
        return failure_set(failure, "cannot replace: %s", strerror(errno));
    output->draft[0] = '\0';
    return true;
}

void output_close(struct output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->draft[0])
        unlink(output->draft);
    output->stream = NULL;
    output->draft[0] = '\0';
}
