// Takes the CUDA device's place in a build without CUDA.
#include "kernels/devices/device.h"

bool device_cuda_count(int *count, struct error *error)
{
    *count = 0;
    return error_set(error, STATUS_NO_DEVICE, "this axfoldd was built without CUDA");
}

bool device_cuda_create(struct device **device, struct pool *pool, int ordinal, enum lane lane,
                        struct error *error)
{
    (void)lane;
    (void)pool;
    *device = NULL;
    return device_cuda_count(&ordinal, error);
}
