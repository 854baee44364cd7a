// The sum of a file in the page cache, on the GPU and on the CPU, against pinned cudaMemcpy.
#include "tests/bench/paths/paths.h"

#include <unistd.h>

void part_file(struct run *run)
{
    axf_client *client = run->daemon.client;
    int64_t bytes = 4 * GIB / run->shrink;
    double sum = sample_expect(AXF_SUM, bytes);
    int file = sample_file(bytes);
    axf_tensor *input = vector_from_file(client, bytes, file);
    close(file);
    double pinned = pinned_rates(bytes / 4).upload;

    static const char *const devices[] = {"cuda", "cpu"};
    for (int d = 0; d < 2; d++) {
        double seconds[1 + BATCHES]; // the first warms up
        for (int i = 0; i <= BATCHES; i++)
            seconds[i] = reduce_time(client, input, AXF_SUM, devices[d], sum).seconds;
        row_print((double)bytes / median(seconds + 1, BATCHES) / 1e9, pinned / 1e9, "GB/s",
                  "pinned cudaMemcpy", "file-%s-%s", devices[d], size_text(bytes));
    }
    axf_tensor_release(input);
}
