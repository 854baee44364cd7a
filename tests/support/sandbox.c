#include "tests/support/sandbox.h"

#include "client/include/axfold.h"
#include "tests/support/harness.h"
#include "tests/support/memory.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    char folder[64];
    struct sockaddr_un address;
    pid_t daemon;
    char *output, *errors;
} sandbox;

// Puts this program's folder first, so that the programs under test are those built with it.
static void search_path_extend(void)
{
    char *folder = realpath("/proc/self/exe", NULL), *path;
    cr_assert_not_null(folder);
    *strrchr(folder, '/') = '\0';
    const char *rest = getenv("PATH");
    cr_assert_gt(asprintf(&path, "%s:%s", folder, rest ? rest : "/usr/bin:/bin"), 0);
    setenv("PATH", path, 1);
    free(path);
    free(folder);
}

void sandbox_open(void)
{
    search_path_extend();
    // Not under $TMPDIR, which may be too long for a socket's address.
    snprintf(sandbox.folder, sizeof sandbox.folder, "/tmp/axfold-test-XXXXXX");
    cr_assert(mkdtemp(sandbox.folder) && chdir(sandbox.folder) == 0, "%s", strerror(errno));

    char *path = sandbox.address.sun_path;
    sandbox.address.sun_family = AF_UNIX;
    snprintf(path, sizeof sandbox.address.sun_path, "%s/system.sock", sandbox.folder);
    setenv("AXFOLD_SYSTEM_SOCKET", path, 1);
    snprintf(path, sizeof sandbox.address.sun_path, "%s/test.sock", sandbox.folder);
    setenv("AXFOLD_SOCKET", path, 1);
    setenv("XDG_RUNTIME_DIR", sandbox.folder, 1);
    setenv("HOME", sandbox.folder, 1);
    setenv("TMPDIR", sandbox.folder, 1);
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("NOTIFY_SOCKET");
}

static int entry_remove(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void sandbox_close(void)
{
    if (sandbox.daemon)
        daemon_finish(true);
    free(sandbox.output);
    free(sandbox.errors);
    sandbox.output = sandbox.errors = NULL;
    nftw(sandbox.folder, entry_remove, 16, FTW_DEPTH | FTW_PHYS);
}

const char *sandbox_folder(void)
{
    return sandbox.folder;
}

void file_write(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "we");
    cr_assert_not_null(file, "%s: %s", path, strerror(errno));
    bool written = fwrite(bytes, 1, size, file) == size;
    cr_assert(fclose(file) == 0 && written, "%s: %s", path, strerror(errno));
}

char *file_read(size_t *size, const char *path)
{
    struct stat status = {0};
    FILE *file = fopen(path, "re");
    cr_assert(file && fstat(fileno(file), &status) == 0, "%s: %s", path, strerror(errno));
    char *bytes = memory_take(status.st_size + 1, 1);
    size_t count = fread(bytes, 1, (size_t)status.st_size, file);
    fclose(file);
    if (size)
        *size = count;
    return bytes;
}

static bool stream_redirect(int stream, const char *path, int flags)
{
    if (!path)
        return true;
    int file = open(path, flags | O_CLOEXEC, 0600);
    return file >= 0 && dup2(file, stream) == stream;
}

pid_t program_start(const char *const *arguments, const char *output, const char *errors)
{
    pid_t program = fork();
    if (program == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (stream_redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
            stream_redirect(STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC) &&
            stream_redirect(STDERR_FILENO, errors, O_WRONLY | O_CREAT | O_TRUNC))
            execvp(arguments[0], (char *const *)arguments);
        perror(arguments[0]);
        _exit(127);
    }
    cr_assert_gt(program, 0, "fork: %s", strerror(errno));
    return program;
}

int program_wait(pid_t program)
{
    int status = 0;
    while (waitpid(program, &status, 0) < 0)
        cr_assert_eq(errno, EINTR, "waitpid: %s", strerror(errno));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

struct finished program_run(const char *const *arguments)
{
    int status = program_wait(program_start(arguments, ".output", ".errors"));
    free(sandbox.output);
    free(sandbox.errors);
    sandbox.output = file_read(NULL, ".output");
    sandbox.errors = file_read(NULL, ".errors");
    return (struct finished){status, sandbox.output, sandbox.errors};
}

int daemon_dial(void)
{
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0 ||
        connect(connection, (struct sockaddr *)&sandbox.address, sizeof sandbox.address) == 0)
        return connection;
    close(connection);
    return -1;
}

static const char *daemon_log(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.daemon", sandbox.folder);
    free(sandbox.errors);
    size_t size;
    sandbox.errors = file_read(&size, path);
    if (size > 0 && sandbox.errors[size - 1] == '\n')
        sandbox.errors[size - 1] = '\0';
    return sandbox.errors;
}

// The socket listens before the devices are open, so only a handshake shows that they are.
static bool daemon_answers(void)
{
    axf_client *client;
    axf_connect_options options = {.size = sizeof options, .socket = sandbox.address.sun_path};
    bool answers = axf_connect(&client, &options) == AXF_OK;
    axf_disconnect(client);
    return answers;
}

pid_t daemon_start(const char *device)
{
    return daemon_start_with(device, NULL);
}

pid_t daemon_start_with(const char *device, const char *option)
{
    bool cuda = strcmp(device, "cpu") != 0;
    cr_assert_eq(sandbox.daemon, 0, "a daemon is running already");
    pid_t daemon = program_start(
        ARGUMENTS("axfoldd", "--socket", sandbox.address.sun_path, "--device", device, option),
        NULL, ".daemon");
    int status = 0;
    while (!daemon_answers()) {
        if (waitpid(daemon, &status, WNOHANG) == daemon) {
            if (cuda && WIFEXITED(status) && WEXITSTATUS(status) == 2)
                cuda_missing(daemon_log());
            cr_assert_fail("axfoldd did not start:\n%s", daemon_log());
        }
        usleep(2000);
    }
    return sandbox.daemon = daemon;
}

void daemon_finish(bool terminate)
{
    pid_t daemon = sandbox.daemon;
    cr_assert_gt(daemon, 0, "no daemon is running");
    sandbox.daemon = 0;
    if (terminate)
        kill(daemon, SIGTERM);
    int status = program_wait(daemon);
    if (status == 0)
        return;
    // An assertion in a suite's .fini does not fail its test, but an abort fails the run.
    fprintf(stderr, "axfoldd ended with status %d:\n%s\n", status, daemon_log());
    abort();
}
