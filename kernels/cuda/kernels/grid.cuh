// Kernels on one stream overlap: each starts as the blocks of the one before it leave.
#pragma once

#include "kernels/cuda/kernels/lanes.cuh"

// Waits until the kernel before this one has ended. Until then a thread may write nothing, and read
// only what the host has called settled.
LANE_FUNCTION void grid_wait()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel move in as this one's blocks leave, so that memory never falls idle.
LANE_FUNCTION void grid_begin(bool input_settled)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
    if (!input_settled)
        grid_wait();
}

// A kernel that must wait can still bring its input nearer: that cache sees all later writes.
LANE_FUNCTION void l2_prefetch(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Tells the host, once this thread's writes have reached it.
LANE_FUNCTION void flag_raise(uint32_t *flag)
{
    __threadfence_system();
    *(volatile uint32_t *)flag = 1;
}
