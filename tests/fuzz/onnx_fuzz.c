// An ONNX model: its graphs, its tensors and the places of their external data.
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_exercise("x.onnx", data, size, NULL);
    return 0;
}
