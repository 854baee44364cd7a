// A safetensors file.
#include "tests/fuzz/files.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    file_exercise("x.safetensors", data, size, NULL);
    // Few changes to the header keep its length true, so it is also tried with that mended,
    // and with its scales applied.
    uint64_t length = size;
    const uint8_t *end = size > sizeof length ? memrchr(data, '}', size) : NULL;
    if (!end || end < data + sizeof length)
        return 0;
    char *mended = fuzz_text(data, size);
    length = (uint64_t)(end + 1 - data) - sizeof length;
    memcpy(mended, &length, sizeof length);
    file_exercise("x.safetensors", (const uint8_t *)mended, size,
                  &(struct input_options){.dequantize = true});
    free(mended);
    return 0;
}
