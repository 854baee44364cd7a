// A small sum of resident data on the GPU, from submitting to the value, against PyTorch in its own
// process. The build puts torch_latency.py into this program, so that it runs from any folder.
#include "tests/bench/paths/paths.h"

#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WARM_UPS = 1000,
    CALLS = 5000,
};

static const unsigned char script[] = {
#include "torch_latency.inc"
    0};

// NaN if python3 has no PyTorch that works; the cause goes to standard error.
static double torch_microseconds(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        err(2, "pipe");
    pid_t child = child_fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execlp("python3", "python3", "-c", script, NULL);
        warn("python3");
        _exit(2);
    }
    close(ends[1]);
    int status = -1;
    waitpid(child, &status, 0);
    char text[64] = "";
    bool timed = status == 0 && read(ends[0], text, sizeof text - 1) > 0;
    close(ends[0]);
    return timed ? strtod(text, NULL) : NAN;
}

void part_gpu_latency(struct run *run)
{
    axf_client *client = run->daemon.client;
    float values[SMALL_COUNT];
    sample_fill(values, sizeof values);
    axf_tensor *input = vector_create(client, sizeof values, "cuda");
    must(client, axf_upload(input, values, sizeof values, NULL));

    static double seconds[WARM_UPS + CALLS];
    double sum = sample_expect(AXF_SUM, sizeof values);
    for (int i = 0; i < WARM_UPS + CALLS; i++)
        seconds[i] = reduce_time(client, input, AXF_SUM, "cuda", sum).seconds;
    axf_tensor_release(input);
    row_print(1e6 * median(seconds + WARM_UPS, CALLS), torch_microseconds(), "us",
              "PyTorch's x.sum().item()", "gpu-latency");
}
