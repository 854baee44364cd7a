#include "client/common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINK_BYTES = 32,
    LINK_HOPS = 40 // as many as the kernel follows
};

static bool system_fail(struct failure *failure, const char *action)
{
    int cause = errno;
    failure_set(failure, "cannot %s: %s", action, strerror(cause));
    errno = cause;
    return false;
}

// Names `leaf` in the folder that holds `path`.
static bool sibling_name(char name[PATH_MAX], const char *path, const char *leaf)
{
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash + 1 - path) : 0;
    if (snprintf(name, PATH_MAX, "%.*s%s", folder, path, leaf) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

static bool hidden_name(char name[PATH_MAX], const char *path, unsigned attempt)
{
    char leaf[64];
    snprintf(leaf, sizeof leaf, ".axfold-%d-%u", getpid(), attempt);
    return sibling_name(name, path, leaf);
}

// The only way to name a nameless file without privileges is through /proc.
static const char *link_name(char link[LINK_BYTES], int descriptor)
{
    snprintf(link, LINK_BYTES, "/proc/self/fd/%d", descriptor);
    return link;
}

// Leaves `name` empty if the file has none. Not mkstemp: its mode of 0600 could be widened only by
// changing the process's umask to read it.
static int sibling_create(char name[PATH_MAX], const char *path, mode_t mode)
{
    char link[LINK_BYTES];
    int descriptor =
        sibling_name(name, path, ".") ? open(name, O_TMPFILE | O_RDWR | O_CLOEXEC, mode) : -1;
    if (descriptor >= 0 && access(link_name(link, descriptor), F_OK) == 0) {
        name[0] = '\0';
        return descriptor;
    }
    if (descriptor >= 0)
        close(descriptor);
    for (unsigned attempt = 0; hidden_name(name, path, attempt); attempt++) {
        descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0)
            return descriptor;
        if (errno != EEXIST)
            break;
    }
    name[0] = '\0';
    return -1;
}

// Not realpath, which fails at a link whose target is yet to be made.
static bool links_follow(char end[PATH_MAX], const char *path)
{
    if (!sibling_name(end, "", path))
        return false;
    for (int hops = 0; hops < LINK_HOPS; hops++) {
        char target[PATH_MAX], next[PATH_MAX];
        ssize_t size = readlink(end, target, sizeof target - 1);
        if (size < 0)
            return true;
        target[size] = '\0';
        if (!sibling_name(next, target[0] == '/' ? "" : end, target))
            return false;
        memcpy(end, next, strlen(next) + 1);
    }
    errno = ELOOP;
    return false;
}

bool atomic_file_open(struct atomic_file *file, const char *path, struct failure *failure)
{
    file->name[0] = '\0';
    file->deserted = file->replaces = false;
    file->streamed = strcmp(path, "-") == 0;
    file->descriptor = file->streamed ? STDOUT_FILENO : -1;
    if (file->streamed)
        return !isatty(STDOUT_FILENO) ||
               failure_set(failure, "standard output is a terminal; redirect it, or name a file");

    // A symbolic link stays, and what it points to is replaced.
    if (!links_follow(file->path, path))
        return system_fail(failure, "create");
    struct stat old;
    bool exists = stat(path, &old) == 0; // by `path`, so that the kernel may refuse a planted link
    if (!exists && errno != ENOENT)
        return system_fail(failure, "create");
    if (exists && !S_ISREG(old.st_mode))
        return failure_set(failure, "it exists and is not a regular file");
    if (exists && access(file->path, W_OK) != 0)
        return system_fail(failure, "write");

    file->replaces = exists;
    file->descriptor =
        sibling_create(file->name, file->path, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    if (file->descriptor < 0)
        return system_fail(failure, "create");
    return !exists || permissions_copy(file->descriptor, file->path, &old) ||
           system_fail(failure, "keep its permissions");
}

bool atomic_file_narrow(const struct atomic_file *file, const struct audience *audience,
                        struct failure *failure)
{
    return file->streamed || file->replaces || permissions_narrow(file->descriptor, audience) ||
           system_fail(failure, "set its permissions");
}

const char *atomic_file_find(char path[PATH_MAX], const struct atomic_file *file)
{
    return file->name[0] ? file->name : link_name(path, file->descriptor);
}

int atomic_file_scratch(const struct atomic_file *file, struct failure *failure)
{
    char name[PATH_MAX];
    int descriptor = sibling_create(name, file->path, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        system_fail(failure, "create");
    else if (name[0])
        unlink(name);
    return descriptor;
}

bool descriptor_write(int descriptor, const void *data, size_t size, int64_t offset,
                      struct failure *failure)
{
    for (size_t done = 0; done < size;) {
        const char *next = (const char *)data + done;
        ssize_t count = offset < 0 ? write(descriptor, next, size - done)
                                   : pwrite(descriptor, next, size - done, offset + (off_t)done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) // a parent may have left standard output non-blocking
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return system_fail(failure, "write");
    }
    return true;
}

bool atomic_file_write(struct atomic_file *file, const void *data, size_t size, int64_t offset,
                       struct failure *failure)
{
    if (descriptor_write(file->descriptor, data, size, file->streamed ? -1 : offset, failure))
        return true;
    file->deserted = errno == EPIPE;
    return false;
}

bool atomic_file_sync(struct atomic_file *file, struct failure *failure)
{
    return file->streamed || fsync(file->descriptor) == 0 || system_fail(failure, "write");
}

static bool file_link(const struct atomic_file *file, const char *name)
{
    char link[LINK_BYTES];
    return linkat(AT_FDCWD, link_name(link, file->descriptor), AT_FDCWD, name, AT_SYMLINK_FOLLOW) ==
           0;
}

bool atomic_file_publish(struct atomic_file *file, struct failure *failure)
{
    if (file->streamed || (!file->name[0] && file_link(file, file->path)))
        return true;
    // A link cannot replace a file, so the file has a name of its own for an instant.
    for (unsigned attempt = 0; !file->name[0]; attempt++) {
        if (hidden_name(file->name, file->path, attempt) && file_link(file, file->name))
            break;
        file->name[0] = '\0';
        if (errno != EEXIST)
            return system_fail(failure, "create");
    }
    if (rename(file->name, file->path) != 0)
        return system_fail(failure, "replace");
    file->name[0] = '\0';
    return true;
}

void atomic_file_close(struct atomic_file *file)
{
    if (file->descriptor >= 0 && !file->streamed)
        close(file->descriptor);
    if (file->name[0])
        unlink(file->name);
    file->descriptor = -1;
    file->name[0] = '\0';
}
