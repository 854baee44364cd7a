// A prefix sum over a block.
#pragma once

#include "kernels/cuda/kernels/block.cuh"

namespace
{

// The sum of the values of the threads before this one, and of all. The whole block calls it.
template <typename Number> struct scan {
    Number before;
    Number total;
};

template <typename Number> LANE_FUNCTION scan<Number> block_scan(Number own)
{
    __shared__ Number of_warps[BLOCK_THREADS / WARP_THREADS];
    Number through = own;
    for (uint32_t distance = 1; distance < WARP_THREADS; distance *= 2) {
        Number other = __shfl_up_sync(~0U, through, distance);
        through += threadIdx.x % WARP_THREADS >= distance ? other : 0;
    }
    __syncthreads();
    if (threadIdx.x % WARP_THREADS == WARP_THREADS - 1)
        of_warps[threadIdx.x / WARP_THREADS] = through;
    __syncthreads();
    scan<Number> scan{through - own, 0};
    for (uint32_t warp = 0; warp < BLOCK_THREADS / WARP_THREADS; warp++) {
        scan.before += warp < threadIdx.x / WARP_THREADS ? of_warps[warp] : 0;
        scan.total += of_warps[warp];
    }
    return scan;
}

} // namespace
