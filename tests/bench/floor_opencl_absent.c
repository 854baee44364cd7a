#include "tests/bench/floor.h"

#include <err.h>

double floor_rate_opencl(int device)
{
    errx(2, "cannot measure the floor of opencl:%d: this build has no OpenCL", device);
}
