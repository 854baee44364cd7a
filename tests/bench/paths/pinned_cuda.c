// The link's own speed: cudaMemcpy to and from pinned memory, as the median of a few copies.
#include "tests/bench/paths/paths.h"

#include <cuda_runtime_api.h>
#include <err.h>
#include <string.h>

static void cuda_must(cudaError_t error)
{
    if (error != cudaSuccess)
        errx(2, "cannot measure cudaMemcpy: %s", cudaGetErrorString(error));
}

static double copy_rate(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    double seconds[1 + BATCHES]; // the first warms up
    for (int i = 0; i <= BATCHES; i++) {
        double start = seconds_now();
        cuda_must(cudaMemcpy(to, from, bytes, kind));
        seconds[i] = seconds_now() - start;
    }
    return (double)bytes / median(seconds + 1, BATCHES);
}

struct link_rates pinned_rates(int64_t bytes)
{
    void *host, *device;
    cuda_must(cudaMallocHost(&host, (size_t)bytes));
    cuda_must(cudaMalloc(&device, (size_t)bytes));
    memset(host, 1, (size_t)bytes);
    struct link_rates rates;
    rates.upload = copy_rate(device, host, (size_t)bytes, cudaMemcpyHostToDevice);
    rates.download = copy_rate(host, device, (size_t)bytes, cudaMemcpyDeviceToHost);
    cuda_must(cudaFree(device));
    cuda_must(cudaFreeHost(host));
    return rates;
}
