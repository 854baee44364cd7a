// Times one case through the daemon, on a resident tensor, with the results left on the device.
#pragma once

#include "client/include/axfold.h"
#include "tests/bench/table.h"

struct bench {
    axf_client *client;
    const char *device;
    // Holds every case's input in turn, and is filled again when the dtype changes.
    axf_tensor *input;
    enum dtype filled;
    int64_t filled_bytes;
};

// Exits with the client's message unless `status` is AXF_OK.
void bench_must(const struct bench *bench, axf_status status);

// Makes room for inputs of up to `bytes`.
void bench_reserve(struct bench *bench, int64_t bytes);

// Gives the seconds a request: the median of batches of queued requests. Returns whether a sample
// of the results was right.
bool bench_measure(double *seconds, struct bench *bench, const struct bench_case *row);
