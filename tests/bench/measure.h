// Times one case through the daemon, on a resident tensor, with the results left on the device.
#pragma once

#include "tests/bench/common/common.h"
#include "tests/bench/table.h"
#include "tests/support/request.h"

struct bench {
    axf_client *client;
    const char *device;
    // Holds every case's input in turn, and is filled again when the block changes.
    axf_tensor *input;
    const void *filled;
    int64_t filled_bytes;
};

// Makes room for inputs of up to `bytes`.
void bench_reserve(struct bench *bench, int64_t bytes);

// Gives the seconds a request: the median of batches of queued requests. Returns whether a sample
// of the results was right.
bool bench_measure(double *seconds, struct bench *bench, const struct bench_case *row);

// ---- The parts of that, for other benchmarks

axf_tensor *bench_resident_create(const struct bench *bench, axf_dtype dtype, int rank,
                                  const int64_t *shape);
// Fills the start of a tensor's buffer with repeats of a block.
void bench_fill(const struct bench *bench, axf_tensor *base, const void *block, int64_t block_bytes,
                int64_t bytes);
void bench_fetch(void *data, const struct bench *bench, axf_tensor *base, int64_t offset,
                 int64_t bytes);
// In seconds, as the median of batches of queued calls. The form has outputs.
double bench_request_time(const struct bench *bench, axf_tensor *input,
                          const struct request_form *form);
