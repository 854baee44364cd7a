// Tells the host that all earlier work on the stream has ended.
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/launch.h"

static __global__ void signal_kernel(const signal_launch launch)
{
    grid_begin(false);
    __threadfence_system();
    *(volatile uint32_t *)launch.flag = launch.value;
}

const void *const cuda_signal_kernel = (const void *)signal_kernel;
