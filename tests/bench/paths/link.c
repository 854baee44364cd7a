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

void part_link(struct run *run)
{
    axf_client *client = run->daemon.client;
    int64_t bytes = GIB / run->shrink;
    double sum = sample_expect(AXF_SUM, bytes);
    axf_tensor *shared = vector_create(client, bytes, NULL);
    axf_tensor *resident = vector_create(client, bytes, "cuda");
    sample_fill(axf_tensor_data(shared), bytes);
    struct link_rates pinned = pinned_rates(bytes);

    double rate = copy_rate(client, resident, shared, bytes);
    reduce_time(client, resident, AXF_SUM, "cuda", sum);
    row_print(rate / 1e9, pinned.upload / 1e9, "GB/s", "pinned cudaMemcpy", "upload-%s",
              size_text(bytes));

    memset(axf_tensor_data(shared), 0, (size_t)bytes);
    rate = copy_rate(client, shared, resident, bytes);
    reduce_time(client, shared, AXF_SUM, "cpu", sum);
    row_print(rate / 1e9, pinned.download / 1e9, "GB/s", "pinned cudaMemcpy", "download-%s",
              size_text(bytes));
    axf_tensor_release(resident);
    axf_tensor_release(shared);
}
