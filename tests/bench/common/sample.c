// Data with known results: element i is (i mod SAMPLE_PERIOD) / 64. The period is prime, so it
// lines up with no chunk.
#include "tests/bench/common/common.h"

#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILLERS = 16, // the first touch of a page is slow, and gains from threads
};

struct share {
    pthread_t thread;
    float *values;
    int64_t first, end;
};

static void *share_fill(void *context)
{
    struct share *share = context;
    int place = (int)(share->first % SAMPLE_PERIOD);
    for (int64_t i = share->first; i < share->end; i++) {
        share->values[i] = (float)place / 64;
        place = place == SAMPLE_PERIOD - 1 ? 0 : place + 1;
    }
    return NULL;
}

void sample_fill(float *values, int64_t bytes)
{
    struct share shares[FILLERS];
    for (int i = 0; i < FILLERS; i++) {
        shares[i] = (struct share){.values = values,
                                   .first = bytes / 4 * i / FILLERS,
                                   .end = bytes / 4 * (i + 1) / FILLERS};
        if (pthread_create(&shares[i].thread, NULL, share_fill, &shares[i]) != 0)
            errx(2, "cannot start a thread");
    }
    for (int i = 0; i < FILLERS; i++)
        pthread_join(shares[i].thread, NULL);
}

int sample_file(int64_t bytes)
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

double sample_expect(axf_op op, int64_t bytes)
{
    double total = 0;
    for (int place = 0; place < SAMPLE_PERIOD; place++) {
        int64_t repeats = bytes / 4 / SAMPLE_PERIOD + (place < bytes / 4 % SAMPLE_PERIOD);
        total += (double)repeats * (op == AXF_SUM ? place / 64.0 : exp(place / 64.0));
    }
    return op == AXF_SUM ? total : log(total);
}
