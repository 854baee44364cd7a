#include "tests/fuzz/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WATCHED_DESCRIPTORS = 64 // new ones take the lowest free number
};

static char folder[PATH_MAX / 2];

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = malloc(size + 1);
    FUZZ_REQUIRE(text);
    memcpy(text, data, size);
    text[size] = '\0';
    return text;
}

static void folder_remove(void)
{
    DIR *files = opendir(folder);
    if (!files)
        return;
    for (const struct dirent *file = readdir(files); file; file = readdir(files))
        unlinkat(dirfd(files), file->d_name, 0);
    closedir(files);
    rmdir(folder);
}

const char *fuzz_file(const char *name, const void *data, size_t size)
{
    static char path[PATH_MAX];
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/axfold-fuzz-XXXXXX", parent ? parent : "/tmp");
        FUZZ_REQUIRE(mkdtemp(folder) && atexit(folder_remove) == 0);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    // Not O_TRUNC, after which some file systems write to the disk at once.
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FUZZ_REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    FUZZ_REQUIRE(ftruncate(file, (off_t)size) == 0 && close(file) == 0);
    return path;
}

int fuzz_descriptor_count(void)
{
    struct pollfd descriptors[WATCHED_DESCRIPTORS];
    for (int i = 0; i < WATCHED_DESCRIPTORS; i++)
        descriptors[i] = (struct pollfd){.fd = i};
    poll(descriptors, WATCHED_DESCRIPTORS, 0);
    int count = 0;
    for (int i = 0; i < WATCHED_DESCRIPTORS; i++)
        count += !(descriptors[i].revents & POLLNVAL);
    return count;
}
