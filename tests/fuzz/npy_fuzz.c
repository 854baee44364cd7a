// The header of a .npy file, without what precedes it.
#include "client/formats/npy/npy.h"
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const axf_dtype given[] = {0, AXF_BF16, AXF_F8E4M3};
    for (size_t i = 0; i < sizeof given / sizeof given[0]; i++) {
        struct npy_layout layout;
        struct failure failure = {0};
        if (!npy_header_parse(&layout, (const char *)data, size, given[i], &failure)) {
            FUZZ_REQUIRE(failure.text[0]);
            continue;
        }
        int64_t bytes = layout.bytes;
        FUZZ_REQUIRE(view_fits(&layout.view, bytes) &&
                     (bytes == 0 || !view_fits(&layout.view, layout.bytes - 1)));
    }
    return 0;
}
