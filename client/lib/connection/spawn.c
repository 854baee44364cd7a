// The caller may have threads, so between fork and exec only async-signal-safe calls are made.
#include "client/lib/connection/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOG_LIMIT = 1 << 20, // a longer log is emptied when a daemon starts
    // Standard input, output and error, and the pipe that shows the daemon alive.
    INHERITED_COUNT = 4
};

// The path is made absolute, because the daemon starts in the root directory.
static bool program_try(char path[PATH_MAX], const char *folder, size_t folder_length)
{
    char candidate[PATH_MAX];
    return folder_length > 0 &&
           snprintf(candidate, sizeof candidate, "%.*s/axfoldd", (int)folder_length, folder) <
               PATH_MAX &&
           access(candidate, X_OK) == 0 && realpath(candidate, path);
}

static bool program_find(char path[PATH_MAX], const char *given, struct error *error)
{
    if (given)
        return (realpath(given, path) && access(path, X_OK) == 0) ||
               error_set_errno(error, errno, "cannot run %s", given);

    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof self);
    const char *slash = length > 0 ? memrchr(self, '/', (size_t)length) : NULL;
    if (slash && program_try(path, self, (size_t)(slash - self)))
        return true;
    for (const char *folder = secure_getenv("PATH"); folder && *folder;) {
        size_t folder_length = strcspn(folder, ":");
        if (program_try(path, folder, folder_length))
            return true;
        folder += folder_length + (folder[folder_length] == ':');
    }
    return error_set(error, STATUS_NOT_FOUND,
                     "no daemon answers, and axfoldd is neither beside this program nor on PATH");
}

// Each batch job would otherwise leave a log behind.
static int log_open(char path[PATH_MAX], const char *socket)
{
    snprintf(path, PATH_MAX, "%.*saxfold.sock.log", (int)(basename(socket) - socket), socket);
    return open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
}

// With these the daemon would report to the caller's service manager, as if it were the caller.
static bool variable_is_the_managers(const char *variable)
{
    static const char *const prefixes[] = {"NOTIFY_SOCKET=", "WATCHDOG_", "LISTEN_",
                                           "JOURNAL_STREAM="};
    for (size_t i = 0; i < sizeof prefixes / sizeof prefixes[0]; i++)
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

// In the child, whose copy of the environment is its own. Unlike unsetenv, it takes no lock.
static void environment_trim(void)
{
    if (!environ)
        return;
    char **kept = environ;
    for (char **variable = environ; *variable; variable++)
        if (!variable_is_the_managers(*variable))
            *kept++ = *variable;
    *kept = NULL;
}

static _Noreturn void child_run(char *const *arguments, int inherited[INHERITED_COUNT])
{
    setsid();
    if (_Fork() != 0)
        _exit(0);

    // They move out of the way first, since any of them may sit in another's place.
    for (int i = 0; i < INHERITED_COUNT; i++)
        inherited[i] = fcntl(inherited[i], F_DUPFD, INHERITED_COUNT);
    for (int i = 0; i < INHERITED_COUNT; i++)
        if (inherited[i] < 0 || dup2(inherited[i], i) < 0)
            _exit(1);
    closefrom(INHERITED_COUNT);
    environment_trim();

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (chdir("/") == 0)
        execv(arguments[0], arguments);
    static const char complaint[] = "axfoldd could not be executed\n";
    _exit(write(STDERR_FILENO, complaint, sizeof complaint - 1) < 0 ? 2 : 1);
}

static bool child_start(char *const *arguments, int inherited[INHERITED_COUNT])
{
    // The caller's signal handlers must not run in the child, nor its fork handlers at all.
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t child = _Fork();
    if (child == 0)
        child_run(arguments, inherited);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return child > 0;
}

static void descriptor_close(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

int spawn_daemon(const char *program, const char *socket, const char *tag, struct error *error)
{
    char path[PATH_MAX];
    if (!program_find(path, program, error))
        return -1;
    char *const arguments[] = {path,  "--socket", (char *)socket, "--idle-exit",
                               "600", "--tag",    (char *)tag,    NULL};

    int alive[2] = {-1, -1};
    int log = log_open((char[PATH_MAX]){0}, socket);
    int null = log < 0 ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool started = null >= 0 && (lseek(log, 0, SEEK_END) < LOG_LIMIT || ftruncate(log, 0) == 0) &&
                   pipe2(alive, O_CLOEXEC) == 0 &&
                   child_start(arguments, (int[]){null, log, log, alive[1]});
    if (!started) {
        error_format_errno(error, errno, "cannot start a daemon at %s", socket);
        descriptor_close(alive[0]);
    }
    descriptor_close(alive[1]);
    descriptor_close(null);
    descriptor_close(log);
    return started ? alive[0] : -1;
}

void spawn_explain(struct error *error, const char *socket)
{
    char tail[sizeof error->message];
    ssize_t length = 0;
    char path[PATH_MAX];
    int log = log_open(path, socket);
    if (log >= 0) {
        off_t start = lseek(log, 0, SEEK_END) - (off_t)(sizeof tail - 1);
        length = pread(log, tail, sizeof tail - 1, start > 0 ? start : 0);
        close(log);
    }
    if (length > 0 && tail[length - 1] == '\n')
        length--;
    tail[length > 0 ? length : 0] = '\0';
    const char *line = strrchr(tail, '\n');
    error_format(error, STATUS_NO_DAEMON, "the daemon did not start; %s ends: %s", path,
                 line ? line + 1 : tail);
}
