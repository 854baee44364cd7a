// Tells the host that all earlier work on the stream has ended.
#include "kernels/cuda/kernels/grid.cuh"
#include "kernels/cuda/params.h"

static __global__ void signal_kernel(uint32_t *flag)
{
    grid_begin(false);
    flag_raise(flag);
}

const void *const cuda_signal_kernel = (const void *)signal_kernel;
