// The peak of a new daemon's resident memory, above idle, while it sums a sparse file. The file of
// 40 GiB has that of 4 GiB for its baseline. Both are memfds, whose holes take no page cache.
#include "tests/bench/paths/paths.h"

#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// Makes the kernel's record of the peak forget the daemon's start, where the kernel can.
static bool peak_reset(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/clear_refs", pid);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool reset = file >= 0 && write(file, "5", 1) == 1;
    if (file >= 0)
        close(file);
    return reset;
}

// Zeros, but for 1, 2 and 4 at the start, the middle and the end.
static int sparse_make(int64_t bytes)
{
    int file = memfd_create("sparse", MFD_CLOEXEC);
    if (file < 0 || pwrite(file, &(float){1}, 4, 0) != 4 ||
        pwrite(file, &(float){2}, 4, bytes / 2) != 4 ||
        pwrite(file, &(float){4}, 4, bytes - 4) != 4)
        err(2, "cannot make a sparse file");
    return file;
}

static double peak_measure(const struct daemon *daemon, const char *device, int64_t bytes)
{
    axf_client *client = daemon->client;
    bool recorded = peak_reset(daemon->pid);
    int file = sparse_make(bytes);
    axf_tensor *input = vector_from_file(client, bytes, file);
    close(file);

    axf_result *result;
    axf_request *request;
    axf_reduce_options options = {.size = sizeof options, .device = device};
    must(client, axf_reduce(&result, input, (axf_op[]){AXF_SUM}, 1, &options, &request));
    axf_status status;
    double peak = NAN;
    do {
        status = axf_wait(request, 2);
        peak = fmax(peak, daemon_mebibytes(daemon, "VmRSS:"));
    } while (status == AXF_ERROR_TIMEOUT);
    must(client, status);
    value_check("the sparse file's sum", *(const float *)axf_result_data(result, 0), 7);
    axf_request_release(request);
    axf_result_release(result);
    axf_tensor_release(input);
    return recorded ? fmax(peak, daemon_mebibytes(daemon, "VmHWM:")) : peak;
}

void part_memory(struct run *run)
{
    static const char *const devices[] = {"cpu", "cuda"};
    for (int i = 0; i <= run->daemon.has_gpu; i++) {
        struct daemon daemon;
        daemon_open(&daemon, devices[i]);
        double idle = daemon_mebibytes(&daemon, "VmRSS:");
        double small = peak_measure(&daemon, devices[i], 4 * GIB / run->shrink);
        double large = peak_measure(&daemon, devices[i], 40 * GIB / run->shrink);
        daemon_close(&daemon);

        char note[64];
        snprintf(note, sizeof note, "the same for %s; idle %.1f", size_text(4 * GIB / run->shrink),
                 idle);
        row_print(large - idle, small - idle, "MiB", note, "memory-%s-%s", devices[i],
                  size_text(40 * GIB / run->shrink));
    }
}
