// OpenCL's calls, from a loader that is found at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120

#include "proto/status.h"

#include <CL/cl.h>

// clang-format off
#define OPENCL_CALL_LIST(X)                                                                       \
    X(GetPlatformIDs) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateContext) X(ReleaseContext)         \
    X(CreateCommandQueue) X(ReleaseCommandQueue) X(Flush) X(Finish)                               \
    X(CreateBuffer) X(ReleaseMemObject) X(EnqueueMapBuffer) X(EnqueueUnmapMemObject)              \
    X(EnqueueReadBuffer) X(EnqueueWriteBuffer) X(EnqueueCopyBuffer) X(EnqueueFillBuffer)          \
    X(EnqueueNDRangeKernel) X(EnqueueBarrierWithWaitList) X(EnqueueMarkerWithWaitList) X(GetEventInfo) X(ReleaseEvent)         \
    X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram) X(GetProgramInfo)       \
    X(GetProgramBuildInfo) X(ReleaseProgram) X(CreateKernel) X(SetKernelArg) X(ReleaseKernel)
// clang-format on

// cl.Flush is clFlush, once opencl_load has succeeded.
extern struct opencl_calls {
#define X(name) __typeof__(cl##name) *name; // NOLINT(bugprone-macro-parentheses)
    OPENCL_CALL_LIST(X)
#undef X
} cl;

// For one thread at a time.
bool opencl_load(struct error *error);
