// axfold-stalling-fs FOLDER FILE OWNER: mounts FUSE on the folder, for that user alone if it is not
// 0, and shows FILE in it under two names. Reads of `hung` wait while FILE.shut exists, and those
// of `sound` never do. It prints a line once it has mounted, and ends with its parent.
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

static int file, start; // the folder, which libfuse leaves
static char gate[PATH_MAX];

static int entry_describe(const char *path, struct stat *facts, struct fuse_file_info *info)
{
    (void)info;
    *facts = (struct stat){.st_mode = S_IFDIR | 0555};
    if (strcmp(path, "/hung") == 0 || strcmp(path, "/sound") == 0)
        return fstat(file, facts) == 0 ? 0 : -errno;
    return strcmp(path, "/") == 0 ? 0 : -ENOENT;
}

static int entry_open(const char *path, struct fuse_file_info *info)
{
    (void)path;
    info->direct_io = 1; // so that no read is served from a cache
    return 0;
}

static int entry_read(const char *path, char *data, size_t size, off_t offset,
                      struct fuse_file_info *info)
{
    (void)info;
    while (strcmp(path, "/hung") == 0 && faccessat(start, gate, F_OK, 0) == 0)
        usleep(10 * 1000);
    const ssize_t count = pread(file, data, size, offset);
    return count < 0 ? -errno : (int)count;
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .getattr = entry_describe, .open = entry_open, .read = entry_read};
    if (argc != 4 || (file = open(argv[2], O_RDONLY)) < 0)
        return 2;
    start = open(".", O_PATH);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    snprintf(gate, sizeof gate, "%s.shut", argv[2]);
    const int device = open("/dev/fuse", O_RDWR);
    char options[128], connection[32];
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=%s,group_id=%s%s", device,
             argv[3], argv[3], strcmp(argv[3], "0") == 0 ? ",allow_other" : "");
    if (device < 0 || mount("stalling", argv[1], "fuse", MS_RDONLY, options) != 0)
        return 2;
    puts("mounted");
    fflush(stdout);
    snprintf(connection, sizeof connection, "/dev/fd/%d", device);
    char *words[] = {argv[0], "-f", connection, "-omax_threads=1000,max_idle_threads=10"};
    return fuse_main(FUSE_MINOR_VERSION >= 12 ? 4 : 3, words, &operations, NULL);
}
