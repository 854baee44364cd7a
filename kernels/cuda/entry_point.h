// Finds a function of the driver, which a program that must start without one cannot link.
#pragma once

#include <cuda_runtime_api.h>

// It has the signature that it had in CUDA 12.0, which later drivers keep.
static inline cudaError_t cuda_entry_point(void **function, const char *name)
{
#if CUDART_VERSION >= 12050
    return cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault, NULL);
#else
    return cudaGetDriverEntryPoint(name, function, cudaEnableDefault, NULL);
#endif
}
