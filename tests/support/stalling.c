#include "tests/support/stalling.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t stalling_mount(const char *folder, const char *file, uid_t owner)
{
    char own[PATH_MAX] = "", program[PATH_MAX], user[16];
    int ready[2];
    if (readlink("/proc/self/exe", own, sizeof own - 1) < 0 || mkdir(folder, 0755) != 0 ||
        unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        pipe2(ready, O_CLOEXEC) != 0)
        return -1;
    snprintf(program, sizeof program, "%s/axfold-stalling-fs", dirname(own));
    snprintf(user, sizeof user, "%u", (unsigned)owner);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ready[1], STDOUT_FILENO);
    pid_t server = -1;
    posix_spawn(&server, program, &actions, NULL,
                (char *[]){program, (char *)folder, (char *)file, user, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ready[1]);
    const bool mounted = read(ready[0], own, 1) == 1;
    close(ready[0]);
    if (!mounted && server > 0)
        waitpid(server, NULL, 0);
    return mounted ? server : -1;
}

void stalling_unmount(const char *folder, pid_t server)
{
    umount2(folder, MNT_DETACH);
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    rmdir(folder);
}

void stalling_set(const char *file, bool hangs)
{
    char gate[PATH_MAX];
    snprintf(gate, sizeof gate, "%s.shut", file);
    if (hangs)
        close(open(gate, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    else
        unlink(gate);
}
