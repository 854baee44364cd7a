// An MRC file.
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_exercise("x.mrc", data, size, NULL);
    file_exercise("x.mrc", data, size, &(struct input_options){.missing = "0,-1"});
    return 0;
}
