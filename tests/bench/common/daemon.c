// A benchmark's own daemons and other children, and its usual calls to them.
#include "tests/bench/common/common.h"

#include <err.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t child_fork(void)
{
    fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        err(2, "fork");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    return child;
}

void child_join(pid_t child, const char *name)
{
    int status;
    if (waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) > 1)
        errx(2, "%s failed", name);
    if (WEXITSTATUS(status) == 1)
        wrong_report(name);
}

// Runs the program of that name beside this one, or else the one on $PATH.
static void daemon_become(const struct daemon *daemon, const char *program, const char *device)
{
    char folder[PATH_MAX], path[2 * PATH_MAX] = "";
    if (realpath("/proc/self/exe", folder)) {
        *strrchr(folder, '/') = '\0';
        snprintf(path, sizeof path, "%s/%s", folder, program);
    }
    execlp(access(path, X_OK) == 0 ? path : program, program, "--socket", daemon->socket,
           "--device", device, NULL);
    warn("%s", program);
    _exit(2);
}

static void folder_remove(const struct daemon *daemon)
{
    char lock[sizeof daemon->socket + 8];
    snprintf(lock, sizeof lock, "%s.lock", daemon->socket);
    unlink(lock);
    unlink(daemon->socket);
    rmdir(daemon->folder);
}

void daemon_open(struct daemon *daemon, const char *device)
{
    daemon_open_program(daemon, "axfoldd", device);
}

void daemon_open_program(struct daemon *daemon, const char *program, const char *device)
{
    // Not under $TMPDIR, which may be too long for a socket's address.
    *daemon = (struct daemon){.folder = "/tmp/axfold-bench-XXXXXX"};
    if (!mkdtemp(daemon->folder))
        err(2, "cannot make a folder in /tmp");
    snprintf(daemon->socket, sizeof daemon->socket, "%s/socket", daemon->folder);
    daemon->pid = child_fork();
    if (daemon->pid == 0)
        daemon_become(daemon, program, device);

    axf_connect_options options = {.size = sizeof options, .socket = daemon->socket};
    while (axf_connect(&daemon->client, &options) != AXF_OK) {
        axf_disconnect(daemon->client);
        if (waitpid(daemon->pid, NULL, WNOHANG) != 0) {
            folder_remove(daemon);
            errx(2, "%s did not start", program);
        }
        usleep(2000);
    }
    axf_info *info;
    must(daemon->client, axf_info_get(&info, daemon->client, NULL));
    daemon->has_gpu = info->device_count > 1;
    axf_info_release(info);
}

void daemon_close(struct daemon *daemon)
{
    axf_disconnect(daemon->client);
    kill(daemon->pid, SIGTERM);
    int status = -1;
    waitpid(daemon->pid, &status, 0);
    folder_remove(daemon);
    if (status != 0)
        errx(2, "axfoldd did not stop cleanly");
}

axf_client *daemon_connect(const struct daemon *daemon)
{
    axf_client *client;
    axf_connect_options options = {.size = sizeof options, .socket = daemon->socket};
    axf_status status = axf_connect(&client, &options);
    must(client, status);
    return client;
}

double daemon_mebibytes(const struct daemon *daemon, const char *field)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", (int)daemon->pid);
    FILE *file = fopen(line, "re");
    if (!file)
        err(2, "%s", line);
    double value = NAN;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0)
            value = strtod(line + strlen(field), NULL) / 1024;
    fclose(file);
    return value;
}

void must(axf_client *client, axf_status status)
{
    if (status != AXF_OK)
        errx(2, "%s", axf_message(client));
}

static axf_view vector_view(int64_t bytes)
{
    return (axf_view){.dtype = AXF_F32, .rank = 1, .shape = {bytes / 4}, .strides = {4}};
}

axf_tensor *vector_create(axf_client *client, int64_t bytes, const char *device)
{
    axf_tensor *tensor;
    axf_tensor_options options = {.size = sizeof options, .device = device};
    must(client,
         axf_tensor_create(&tensor, client, AXF_F32, 1, (int64_t[]){bytes / 4}, &options, NULL));
    return tensor;
}

axf_tensor *vector_from_file(axf_client *client, int64_t bytes, int file)
{
    axf_tensor *tensor;
    axf_view view = vector_view(bytes);
    must(client, axf_tensor_from_file(&tensor, client, file, &view, NULL));
    return tensor;
}

axf_tensor *vector_from_memory(axf_client *client, int64_t bytes, const float *values)
{
    axf_tensor *tensor;
    axf_view view = vector_view(bytes);
    must(client, axf_tensor_from_memory(&tensor, client, values, (size_t)bytes, &view));
    return tensor;
}

struct timing reduce_time(axf_client *client, axf_tensor *input, axf_op op, const char *device,
                          double expected)
{
    axf_result *result;
    axf_reduce_options options = {.size = sizeof options, .device = device};
    double start = seconds_now();
    must(client, axf_reduce(&result, input, &op, 1, &options, NULL));
    float value = *(const float *)axf_result_data(result, 0);
    struct timing timing = {.seconds = seconds_now() - start};
    snprintf(timing.device, sizeof timing.device, "%s", axf_result_device(result));
    axf_result_release(result);
    value_check(axf_op_name(op), value, expected);
    return timing;
}
