// The header of a .npy file, without what precedes it.
#include "client/formats/npy_header.h"
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const axf_dtype given[] = {0, AXF_BF16, AXF_F8E4M3};
    for (size_t i = 0; i < sizeof given / sizeof given[0]; i++) {
        axf_view view;
        int64_t bytes;
        struct failure failure = {0};
        if (!npy_header_parse(&view, &bytes, (const char *)data, size, given[i], &failure)) {
            FUZZ_REQUIRE(failure.text[0]);
            continue;
        }
        FUZZ_REQUIRE(view_fits(&view, bytes) && (bytes == 0 || !view_fits(&view, bytes - 1)));
    }
    return 0;
}
