// A classic NetCDF file: its header, and the true values of its variables.
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_exercise("x.nc", data, size, NULL);
    file_exercise("x.nc", data, size, &(struct input_options){.missing = "0,-1"});
    return 0;
}
