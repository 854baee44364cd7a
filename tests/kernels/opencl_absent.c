// In a build without OpenCL its tests still count, as skipped.
#include "tests/kernels/devices.h"

void opencl_open(struct harness *harness)
{
    harness_start(harness);
    device_missing("opencl", "this build has no OpenCL");
}

void opencl_close(struct harness *harness)
{
    harness_finish(harness);
}
