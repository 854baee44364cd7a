// A GGUF file: its header, and the decoding of its blocks.
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_exercise("x.gguf", data, size, NULL);
    return 0;
}
