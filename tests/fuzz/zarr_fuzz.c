// A Zarr array: its document, then a 0 byte, and then its first chunk or shard.
#include "tests/fuzz/files.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t length = strnlen((const char *)data, size), chunk = length + (length < size);
    fuzz_file("0.0", data + chunk, size - chunk);
    fuzz_file(".zattrs", data, length);
    char *folder = strdup(fuzz_file("zarr.json", data, length));
    FUZZ_REQUIRE(folder);
    *strrchr(folder, '/') = '\0';
    input_exercise(folder, 0, NULL);
    free(folder);
    return 0;
}
