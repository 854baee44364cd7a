// A GPU's read rate: the best of a few launch shapes, each timed as the median of batches of queued
// launches.
#include "tests/bench/floor.h"

#include <algorithm>
#include <cuda_runtime.h>
#include <err.h>

namespace
{

constexpr unsigned unit_count = FLOOR_BYTES / sizeof(uint4);

void must(cudaError_t error)
{
    if (error != cudaSuccess)
        errx(2, "cannot measure the floor: %s", cudaGetErrorString(error));
}

__global__ void data_fill(uint4 *data)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, bits = i * 0x9e3779b9u;
    data[i] = make_uint4(bits, bits * bits, bits ^ bits >> 15, bits * 0x85ebca6bu);
}

// Each thread keeps `Loads` loads in flight. The store depends on them all, and all but never runs.
template <int Loads> __global__ void data_read(const uint4 *__restrict__ data, unsigned *sink)
{
    unsigned tile = Loads * blockDim.x, digest = 0;
    for (unsigned i = blockIdx.x * tile + threadIdx.x; i < unit_count; i += gridDim.x * tile) {
        uint4 units[Loads];
#pragma unroll
        for (int k = 0; k < Loads; k++)
            units[k] = data[i + k * blockDim.x];
#pragma unroll
        for (int k = 0; k < Loads; k++)
            digest += units[k].x ^ units[k].y ^ units[k].z ^ units[k].w;
    }
    if (digest == 0x12345678u)
        *sink = digest;
}

template <int Loads> double launch_seconds(uint4 *data, unsigned blocks, unsigned threads)
{
    unsigned *sink = reinterpret_cast<unsigned *>(data + unit_count);
    blocks = std::min(blocks, unit_count / (Loads * threads));
    data_read<Loads><<<blocks, threads>>>(data, sink);
    must(cudaDeviceSynchronize());

    double batches[BATCHES];
    for (double &seconds : batches) {
        double start = seconds_now();
        for (int i = 0; i < QUEUED_CALLS; i++)
            data_read<Loads><<<blocks, threads>>>(data, sink);
        must(cudaGetLastError());
        must(cudaDeviceSynchronize());
        seconds = (seconds_now() - start) / QUEUED_CALLS;
    }
    std::sort(batches, batches + BATCHES);
    return batches[BATCHES / 2];
}

} // namespace

double floor_rate_cuda(int device)
{
    int processors;
    uint4 *data;
    must(cudaSetDevice(device));
    must(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device));
    must(cudaMalloc(&data, FLOOR_BYTES + sizeof(uint4)));
    data_fill<<<unit_count / 256, 256>>>(data);

    unsigned wave = 8 * processors; // of blocks of 256 threads
    double best = std::min({
        launch_seconds<4>(data, wave, 256),
        launch_seconds<4>(data, 4 * wave, 256),
        launch_seconds<4>(data, unit_count, 256),
        launch_seconds<4>(data, wave / 2, 512),
        launch_seconds<4>(data, wave / 4, 1024),
        launch_seconds<2>(data, unit_count, 512),
        launch_seconds<8>(data, wave / 2, 256),
        launch_seconds<8>(data, unit_count, 256),
    });
    must(cudaFree(data));
    return FLOOR_BYTES / best;
}
