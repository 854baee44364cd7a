// Takes the OpenCL device's place in a build without it.
#include "kernels/devices/device.h"

static bool opencl_count(int *count, struct error *error)
{
    *count = 0;
    return error_set(error, STATUS_NO_DEVICE, "axfold was built without OpenCL");
}

const struct backend opencl_backend = {.count = opencl_count};
