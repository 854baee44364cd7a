// Upload and download of reused shared memory, against pinned cudaMemcpy.
#include "tests/bench/paths/paths.h"

#include <string.h>

enum {
    WARM_UPS = 2 // the region is pinned during these
};

static double copy_rate(axf_client *client, axf_tensor *to, axf_tensor *from, int64_t bytes)
{
    double seconds[WARM_UPS + BATCHES];
    for (int i = 0; i < WARM_UPS + BATCHES; i++) {
        double start = seconds_now();
        must(client, axf_copy(to, from, NULL));
        seconds[i] = seconds_now() - start;
    }
    return (double)bytes / median(seconds + WARM_UPS, BATCHES);
}

static void link_measure(axf_client *client, const char *device, int64_t bytes)
{
    double sum = sample_expect(AXF_SUM, bytes);
    axf_tensor *shared = vector_create(client, bytes, NULL);
    axf_tensor *resident = vector_create(client, bytes, device);
    sample_fill(axf_tensor_data(shared), bytes);
    struct link_rates pinned = pinned_rates(bytes);

    double rate = copy_rate(client, resident, shared, bytes);
    reduce_time(client, resident, AXF_SUM, device, sum);
    row_print(rate / 1e9, pinned.upload / 1e9, "GB/s", "pinned cudaMemcpy", "%s-upload-%s", device,
              size_text(bytes));

    memset(axf_tensor_data(shared), 0, (size_t)bytes);
    rate = copy_rate(client, shared, resident, bytes);
    reduce_time(client, shared, AXF_SUM, "cpu", sum);
    row_print(rate / 1e9, pinned.download / 1e9, "GB/s", "pinned cudaMemcpy", "%s-download-%s",
              device, size_text(bytes));
    axf_tensor_release(resident);
    axf_tensor_release(shared);
}

void part_link(struct run *run)
{
    link_measure(run->daemon.client, "cuda", GIB / run->shrink);
}

void part_opencl_link(struct run *run)
{
    struct daemon daemon;
    daemon_open(&daemon, "opencl");
    link_measure(daemon.client, "opencl", GIB / run->shrink);
    daemon_close(&daemon);
}
