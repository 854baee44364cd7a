// A .npz archive: its directory, its members and their inflation.
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_exercise("x.npz", data, size, NULL);
    return 0;
}
