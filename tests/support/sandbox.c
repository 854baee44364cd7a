#include "tests/support/sandbox.h"

#include "tests/support/harness.h"
#include "tests/support/memory.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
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

static char *own_folder(void)
{
    char *folder = realpath("/proc/self/exe", NULL);
    cr_assert_not_null(folder);
    *strrchr(folder, '/') = '\0';
    return folder;
}

// Puts this program's folder first, so that the programs under test are those built with it.
static void search_path_extend(void)
{
    char *folder = own_folder(), *path;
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
    setenv("OCL_ICD_VENDORS", "/nonexistent", 1); // until opencl_prepare
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    unsetenv("WATCHDOG_PID");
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

void leaks_allow(const char *lines)
{
    file_write("leaks", lines, strlen(lines));
    char options[512];
    snprintf(options, sizeof options, "suppressions='%s/leaks':print_suppressions=0",
             sandbox_folder());
    setenv("LSAN_OPTIONS", options, 1);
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

// The program is opened first, since the user may not be able to reach its folder.
static void program_execute_as(uid_t user, const char *const *arguments)
{
    char *folder = own_folder(), path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, arguments[0]);
    free(folder);
    int program = open(path, O_PATH | O_CLOEXEC);
    if (program < 0 || setgroups(0, NULL) != 0 || setgid(user) != 0 || setuid(user) != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL); // a change of user clears it
    fexecve(program, (char *const *)arguments, environ);
}

static pid_t program_start_as(uid_t user, const char *const *arguments, const char *output,
                              const char *errors)
{
    pid_t program = fork();
    if (program == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (stream_redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
            stream_redirect(STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC) &&
            stream_redirect(STDERR_FILENO, errors, O_WRONLY | O_CREAT | O_TRUNC)) {
            if (user)
                program_execute_as(user, arguments);
            else
                execvp(arguments[0], (char *const *)arguments);
        }
        perror(arguments[0]);
        _exit(127);
    }
    cr_assert_gt(program, 0, "fork: %s", strerror(errno));
    return program;
}

pid_t program_start(const char *const *arguments, const char *output, const char *errors)
{
    return program_start_as(0, arguments, output, errors);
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

const char *daemon_log(void)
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

void log_await(const char *text)
{
    for (int tries = 0; !strstr(daemon_log(), text); tries++) {
        cr_assert_lt(tries, 30000, "no '%s' in:\n%s", text, daemon_log());
        usleep(2000);
    }
}

axf_status connection_try(void)
{
    axf_client *client;
    axf_connect_options options = {.size = sizeof options, .socket = sandbox.address.sun_path};
    axf_status status = axf_connect(&client, &options);
    axf_disconnect(client);
    return status;
}

pid_t daemon_start(const char *device)
{
    return daemon_start_with(&(struct daemon_options){.device = device});
}

pid_t daemon_start_with(const struct daemon_options *options)
{
    const char *device = options->device ? options->device : "cpu";
    bool on_gpu = strcmp(device, "cpu") != 0;
    cr_assert_eq(sandbox.daemon, 0, "a daemon is running already");
    if (options->user && getuid() != 0)
        cr_skip_test("only root can run the daemon as another user");
    if (options->user)
        cr_assert_eq(chown(sandbox.folder, options->user, options->user), 0);

    const char *arguments[8] = {options->program ? options->program : "axfoldd", "--socket",
                                sandbox.address.sun_path, "--device", device};
    int count = 5;
    if (options->config) {
        file_write("axfoldd.conf", options->config, strlen(options->config));
        cr_assert_eq(chmod("axfoldd.conf", 0644), 0);
        arguments[count++] = "--config=axfoldd.conf";
    }
    arguments[count] = options->option;
    pid_t daemon = program_start_as(options->user, arguments, NULL, ".daemon");
    int status = 0;
    // The socket listens before the devices are open, so only a handshake shows that they are.
    while (connection_try() != AXF_OK) {
        if (waitpid(daemon, &status, WNOHANG) == daemon) {
            if (on_gpu && WIFEXITED(status) && WEXITSTATUS(status) == 2)
                device_missing(device, daemon_log());
            cr_assert_fail("axfoldd did not start:\n%s", daemon_log());
        }
        usleep(2000);
    }
    return sandbox.daemon = daemon;
}

bool daemon_reload(const char *config)
{
    cr_assert_gt(sandbox.daemon, 0, "no daemon is running");
    file_write("axfoldd.conf", config, strlen(config));
    size_t old = strlen(daemon_log());
    kill(sandbox.daemon, SIGHUP);
    for (int tries = 0;; tries++) {
        const char *news = daemon_log() + old;
        if (strstr(news, "reloaded ") || strstr(news, "the old settings stay"))
            return strstr(news, "reloaded ") != NULL;
        cr_assert_lt(tries, 15000, "the daemon does not reload:\n%s", daemon_log());
        usleep(2000);
    }
}

int daemon_wait(void)
{
    pid_t daemon = sandbox.daemon;
    cr_assert_gt(daemon, 0, "no daemon is running");
    sandbox.daemon = 0;
    return program_wait(daemon);
}

void daemon_finish(bool terminate)
{
    if (terminate && sandbox.daemon > 0)
        kill(sandbox.daemon, SIGTERM);
    int status = daemon_wait();
    if (status == 0)
        return;
    // An assertion in a suite's .fini does not fail its test, but an abort fails the run.
    fprintf(stderr, "axfoldd ended with status %d:\n%s\n", status, daemon_log());
    abort();
}
