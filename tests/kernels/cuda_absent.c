// In a build without CUDA its tests still count, as skipped.
#include "tests/kernels/devices.h"

void cuda_open(struct harness *harness)
{
    harness_start(harness);
    device_missing("cuda", "this build has no CUDA");
}

void cuda_close(struct harness *harness)
{
    harness_finish(harness);
}
