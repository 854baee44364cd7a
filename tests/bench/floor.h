// The floor of a reduction is its bytes, read and written, over the rate of code that only reads.
// Each function measures that rate over 1 GiB, in bytes a second, or exits with a message.
#pragma once

#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    FLOOR_BYTES = 1 << 30,
    QUEUED_CALLS = 20,
    BATCHES = 5,
};

double floor_rate_cpu(void);
double floor_rate_cuda(int device);
double floor_rate_opencl(int device);

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#ifdef __cplusplus
}
#endif
