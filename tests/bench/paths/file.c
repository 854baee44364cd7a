// The sum of a file in the page cache, on the GPU and on the CPU, against pinned cudaMemcpy.
#include "tests/bench/paths/paths.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// An unlinked file in $TMPDIR.
static int file_make(int64_t bytes)
{
    const char *folder = getenv("TMPDIR");
    char path[4096];
    snprintf(path, sizeof path, "%s/axfold-bench-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0 || unlink(path) != 0)
        err(2, "%s", path);

    static float block[SAMPLE_PERIOD * 4096];
    sample_fill(block, sizeof block);
    for (int64_t left = bytes; left > 0; left -= (int64_t)sizeof block) {
        size_t size = (size_t)left < sizeof block ? (size_t)left : sizeof block;
        if (write(file, block, size) != (ssize_t)size)
            errx(2, "%s: no room for %s", path, size_text(bytes));
    }
    return file;
}

void part_file(struct run *run)
{
    axf_client *client = run->daemon.client;
    int64_t bytes = 4 * GIB / run->shrink;
    double sum = sample_expect(AXF_SUM, bytes);
    int file = file_make(bytes);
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
