#include "tests/bench/floor.h"

#include <err.h>

double floor_rate_cuda(int device)
{
    errx(2, "cannot measure the floor of cuda:%d: this build has no CUDA", device);
}
