// Takes the CUDA device's place in a build without CUDA.
#include "kernels/devices/device.h"

static bool cuda_count(int *count, struct error *error)
{
    *count = 0;
    return error_set(error, STATUS_NO_DEVICE, "axfold was built without CUDA");
}

const struct backend cuda_backend = {.count = cuda_count};
