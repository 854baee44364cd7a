// A chunk, after four bytes that give its filter, its elements' size, its blocks and its own size.
#include "tests/fuzz/fuzz.h"

#include "client/formats/codecs/filters.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 4)
        return 0;
    const struct filter filter = {.kind = data[0] % (FILTER_CRC32C + 1),
                                  .element_bytes = data[1],
                                  .block_elements = data[2],
                                  .dtype = data[1] % 2 ? AXF_I16 : AXF_F64};
    const size_t wanted = 8 * (size_t)data[3];
    struct filters filters = {0};
    struct chunk_bytes bytes = {0};
    struct failure failure = {0};
    FUZZ_REQUIRE(filters_add(&filters, filter, &failure) &&
                 chunk_bytes_resize(&bytes, size - 4, &failure));
    memcpy(bytes.data, data + 4, size - 4);
    FUZZ_REQUIRE(filters_undo(&bytes, &filters, 0, wanted, &failure) ? bytes.size == wanted
                                                                     : failure.text[0]);
    chunk_bytes_free(&bytes);
    return 0;
}
