// How the warps of a block wait for each other and for copies, without all of them stopping.
#pragma once

#include "kernels/cuda/kernels/lanes.cuh"

namespace
{

LANE_FUNCTION uint32_t shared_address(const void *pointer)
{
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

// A barrier at which some threads arrive and others wait, round after round.
struct barrier {
#if __CUDA_ARCH__ >= 800
    uint64_t word;

    __device__ __forceinline__ void init(uint32_t arrivals)
    {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                     : "memory");
    }

    __device__ __forceinline__ void arrive()
    {
        asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(
                         shared_address(this))
                     : "memory");
    }

    __device__ __forceinline__ bool is_open(uint32_t round)
    {
        uint32_t open;
        asm volatile("{ .reg .pred open;"
#if __CUDA_ARCH__ >= 900
                     "mbarrier.try_wait.parity.shared.b64 open, [%1], %2;"
#else
                     "mbarrier.test_wait.parity.shared.b64 open, [%1], %2;"
#endif
                     "selp.b32 %0, 1, 0, open; }"
                     : "=r"(open)
                     : "r"(shared_address(this)), "r"(round & 1)
                     : "memory");
        return open;
    }
#else
    uint32_t arrived;
    uint32_t expected;

    __device__ __forceinline__ void init(uint32_t arrivals)
    {
        arrived = 0;
        expected = arrivals;
    }

    __device__ __forceinline__ void arrive()
    {
        __threadfence_block();
        atomicAdd(&arrived, 1);
    }

    __device__ __forceinline__ bool is_open(uint32_t round)
    {
        bool open = *(volatile uint32_t *)&arrived >= (round + 1) * expected;
        __threadfence_block();
        return open;
    }
#endif

    __device__ __forceinline__ void wait(uint32_t round)
    {
        while (!is_open(round)) {
        }
    }
};

} // namespace
