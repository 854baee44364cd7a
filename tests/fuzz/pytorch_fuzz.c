// A PyTorch file of either form: its pickles, its storages and the views of them.
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_exercise("x.pt", data, size, &(struct input_options){.dequantize = size % 2});
    return 0;
}
