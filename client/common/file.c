#include "client/common/file.h"

#include "client/common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 1 << 20, // with the usual 64 KiB the writer stalls at every read
    BLOCK_BYTES = 1 << 16,
    SILENCE_MS = 100 // the longest that a wait for a pipe keeps a cancellation waiting
};

static struct input_file *file_add(struct input_file **list)
{
    struct input_file *file = malloc(sizeof *file);
    if (file) {
        *file = (struct input_file){.next = *list, .descriptor = -1};
        *list = file;
    }
    return file;
}

static char *stem_copy(const char *path)
{
    const char *name = basename(path);
    const char *dot = strrchr(name, '.');
    return strndup(name, dot && dot != name ? (size_t)(dot - name) : strlen(name));
}

// Without O_NONBLOCK, opening a FIFO waits for its writer.
static int path_open(const char *path, bool pipe_allowed)
{
    if (pipe_allowed && strcmp(path, "-") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (pipe_allowed ? 0 : O_NONBLOCK));
}

// As those in /proc do, which can only be read as streams.
static bool file_hides_size(int descriptor, const struct stat *status)
{
    char byte;
    return status->st_size == 0 && pread(descriptor, &byte, 1, 0) == 1;
}

bool file_open(struct input_file **list, const char *path, bool pipe_allowed,
               struct failure *failure)
{
    struct input_file *file = file_add(list);
    if (!file || !(file->path = strdup(path)) || !(file->stem = stem_copy(path)))
        return failure_no_memory(failure);
    file->name = basename(file->path);
    file->descriptor = path_open(path, pipe_allowed);
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
        return failure_set(failure, "%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return failure_set(failure, "it is a directory");
    file->piped = !S_ISREG(status.st_mode) || file_hides_size(file->descriptor, &status);
    if (file->piped && !pipe_allowed)
        return failure_set(failure, "it is not a regular file");
    if (file->piped) {
        if (S_ISFIFO(status.st_mode) && fcntl(file->descriptor, F_GETPIPE_SZ) < PIPE_BYTES)
            fcntl(file->descriptor, F_SETPIPE_SZ, PIPE_BYTES);
        return !isatty(file->descriptor) ||
               failure_set(failure, "it is a terminal; redirect a file or a pipe to it");
    }
    file->status = status;
    file->audience = audience_of(file->descriptor, &status);
    file->start = lseek(file->descriptor, 0, SEEK_CUR);
    if (file->start < 0)
        return failure_set(failure, "cannot seek: %s", strerror(errno));
    file->size = status.st_size > file->start ? status.st_size - file->start : 0;
    return true;
}

static const char *spool_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool spool_fail(const struct input_file *spool, struct failure *failure)
{
    return spool->in_memory ? failure_set(failure, "cannot copy it: %s", strerror(errno))
                            : failure_set(failure, "cannot spool it in %s: %s; set TMPDIR",
                                          spool_folder(), strerror(errno));
}

bool file_open_spool(struct input_file **list, bool in_memory, struct failure *failure)
{
    struct input_file *spool = file_add(list);
    char *path;
    if (!spool || asprintf(&path, "%s/axfold-XXXXXX", spool_folder()) < 0)
        return failure_no_memory(failure);
    spool->in_memory = in_memory;
    spool->descriptor =
        in_memory ? memfd_create("axfold-spool", MFD_CLOEXEC) : mkostemp(path, O_CLOEXEC);
    bool opened =
        (spool->descriptor >= 0 && (in_memory || unlink(path) == 0)) || spool_fail(spool, failure);
    free(path);
    return opened;
}

void files_close(struct input_file *list)
{
    while (list) {
        struct input_file *file = list;
        list = file->next;
        file_put_aside(file);
        file_unmap(file);
        free(file->path);
        free(file->stem);
        free(file->kept);
        free(file);
    }
}

void file_put_aside(struct input_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

bool file_take_up(struct input_file *file, struct failure *failure)
{
    if (file->descriptor >= 0)
        return true;
    if (!file->path)
        return failure_set(failure, "its elements are gone, since a later tensor was spooled");
    file->descriptor = path_open(file->path, false);
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
        failure_set(failure, "%s", strerror(errno));
    else if (status.st_ino != file->status.st_ino || status.st_size != file->size)
        failure_set(failure, "the file has changed since its header was read");
    else
        return true;
    file_put_aside(file);
    return false;
}

bool file_is_whole(const struct input_file *file)
{
    return !file->piped && strcmp(file->path, "-") != 0;
}

const char *file_kind(const struct input_file *file)
{
    return file->piped ? "stream" : "file";
}

bool pipe_is_ready(const struct input_file *file)
{
    return poll(&(struct pollfd){.fd = file->descriptor, .events = POLLIN}, 1, SILENCE_MS) > 0;
}

static bool pipe_await(const struct input_file *file, struct failure *failure)
{
    axf_progress done = {.done = (uint64_t)file->position};
    while (!pipe_is_ready(file)) {
        if (file->progress && file->progress(file->progress_context, &done) != 0) {
            errno = ECANCELED;
            return failure_set(failure, "cancelled");
        }
    }
    return true;
}

// Reads from `offset` of a file, or the next of a pipe.
static ssize_t descriptor_read(void *bytes, struct input_file *file, int64_t offset, size_t size,
                               struct failure *failure)
{
    for (bool waits = file->piped && file->progress;; waits = true) {
        if (waits && !pipe_await(file, failure))
            return -1;
        ssize_t count = file->piped ? read(file->descriptor, bytes, size)
                                    : pread(file->descriptor, bytes, size, file->start + offset);
        if (count >= 0) {
            if (file->piped)
                file->position += count;
            return count;
        }
        if (errno != EAGAIN && errno != EINTR) {
            failure_set(failure, "cannot read: %s", strerror(errno));
            return -1;
        }
    }
}

ssize_t file_read_some(void *bytes, struct input_file *file, int64_t offset, size_t size,
                       struct failure *failure)
{
    if (!file->piped)
        return offset < file->size ? descriptor_read(bytes, file, offset, size, failure) : 0;
    if (offset < (int64_t)file->kept_size) {
        size_t count =
            file->kept_size - (size_t)offset < size ? file->kept_size - (size_t)offset : size;
        memcpy(bytes, file->kept + offset, count);
        return (ssize_t)count;
    }
    if (offset < file->position) {
        failure_set(failure, "its bytes have gone by in the stream; save that to a file");
        return -1;
    }
    while (file->position < offset) {
        char block[BLOCK_BYTES];
        int64_t gap = offset - file->position;
        ssize_t count = descriptor_read(block, file, 0,
                                        gap < BLOCK_BYTES ? (size_t)gap : sizeof block, failure);
        if (count <= 0)
            return count;
    }
    return descriptor_read(bytes, file, 0, size, failure);
}

// Returns fewer than `size` only at the end.
static ssize_t file_read_fully(char *bytes, struct input_file *file, int64_t offset, size_t size,
                               struct failure *failure)
{
    size_t done = 0;
    for (ssize_t count = 1; done < size && count > 0; done += (size_t)count)
        if ((count = file_read_some(bytes + done, file, offset + (int64_t)done, size - done,
                                    failure)) < 0)
            return -1;
    return (ssize_t)done;
}

bool file_read_header(void *bytes, struct input_file *file, int64_t offset, size_t size,
                      struct failure *failure)
{
    ssize_t count = file_read_fully(bytes, file, offset, size, failure);
    return count >= 0 && ((size_t)count == size ||
                          failure_set(failure, "the %s is truncated: it ends inside its header",
                                      file_kind(file)));
}

bool file_read_data(void *bytes, struct input_file *file, int64_t offset, size_t size,
                    struct failure *failure)
{
    ssize_t count = file_read_fully(bytes, file, offset, size, failure);
    return count >= 0 && ((size_t)count == size ||
                          failure_set(failure, "the file has shrunk since its header was read"));
}

ssize_t file_peek(void *bytes, struct input_file *file, size_t size, struct failure *failure)
{
    ssize_t count = file_read_fully(bytes, file, 0, size, failure);
    if (!file->piped || count <= (ssize_t)file->kept_size)
        return count;
    char *kept = realloc(file->kept, (size_t)count);
    if (!kept) {
        failure_no_memory(failure);
        return -1;
    }
    file->kept = memcpy(kept, bytes, (size_t)count);
    file->kept_size = (size_t)count;
    return count;
}

bool file_append(struct input_file *spool, const void *bytes, size_t size, struct failure *failure)
{
    if (!descriptor_write(spool->descriptor, bytes, size, -1, failure))
        return spool_fail(spool, failure);
    spool->size += (int64_t)size;
    return true;
}

bool file_make_seekable(struct input_file *file, int64_t limit, struct failure *failure)
{
    if (!file->piped)
        return true;
    struct input_file *spool = NULL;
    bool moved = file_open_spool(&spool, false, failure) && spool;
    for (ssize_t count = 1; moved && count > 0 && spool->size <= limit;) {
        char block[BLOCK_BYTES];
        count = file_read_some(block, file, spool->size, sizeof block, failure);
        moved = count >= 0 && file_append(spool, block, (size_t)count, failure);
    }
    if (moved) {
        file_put_aside(file);
        file->descriptor = spool->descriptor;
        file->size = spool->size;
        file->piped = false;
        spool->descriptor = -1;
    }
    files_close(spool);
    return moved;
}

const char *file_map(struct input_file *file, struct failure *failure)
{
    if (file->size == 0)
        return "";
    void *mapping =
        mmap(NULL, (size_t)(file->start + file->size), PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (mapping == MAP_FAILED) {
        failure_set(failure, "cannot map it: %s", strerror(errno));
        return NULL;
    }
    file->mapping = mapping;
    return (const char *)mapping + file->start;
}

void file_unmap(struct input_file *file)
{
    if (file->mapping)
        munmap(file->mapping, (size_t)(file->start + file->size));
    file->mapping = NULL;
}

const char *file_descriptor_path(char path[DESCRIPTOR_PATH_BYTES], const struct input_file *file)
{
    snprintf(path, DESCRIPTOR_PATH_BYTES, "/proc/self/fd/%d", file->descriptor);
    return path;
}

bool path_stays_inside(const char *path)
{
    for (const char *dots = path; (dots = strstr(dots, "..")); dots++)
        if ((dots == path || dots[-1] == '/') && (dots[2] == '\0' || dots[2] == '/'))
            return false;
    return path[0] && path[0] != '/';
}

const char *path_less_dots(const char *path)
{
    while (strncmp(path, "./", strlen("./")) == 0)
        path += strlen("./");
    return path;
}

bool file_is_at(const struct stat *file, const char *path)
{
    struct stat other;
    return strcmp(path, "-") != 0 && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}
