// A text table. What it gives must not depend on the sizes of the reads.
#include "client/formats/table/table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/trickle.h"

struct outcome {
    bool read;
    int64_t bytes;
    uint64_t hash;
};

static struct outcome table_exercise(struct trickle text, axf_dtype dtype,
                                     const struct table_options *options)
{
    struct outcome outcome = {0};
    struct table *table;
    struct failure failure = {0};
    struct remarks remarks = {0};
    struct table_source source = {trickle_read, &text, "x", &remarks, dtype, "x,-9"};
    if (table_open(&table, &source, options, &failure)) {
        unsigned char elements[4096];
        size_t size = text.step < sizeof elements ? text.step : sizeof elements;
        ptrdiff_t count;
        while ((count = table_read(elements, size, table, &failure)) > 0) {
            outcome.bytes += count;
            for (ptrdiff_t i = 0; i < count; i++)
                outcome.hash = outcome.hash * 257 + elements[i];
        }
        outcome.read = count == 0;
        FUZZ_REQUIRE(!outcome.read || outcome.bytes % table_view(table)->strides[0] == 0);
        table_close(table);
    }
    remarks_free(&remarks);
    FUZZ_REQUIRE(outcome.read || failure.text[0]);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct table_options options = {.header = (enum table_header)(size % 3),
                                          .use = (enum table_use)(size / 3 % 3),
                                          .skip_rows = size % 7 == 0,
                                          .skip_footer = size % 5 == 0 ? 2 : 0};
    struct outcome whole =
        table_exercise((struct trickle){data, size, SIZE_MAX, false}, 0, &options);
    struct outcome pieces =
        table_exercise((struct trickle){data, size, 1 + size % 13, false}, 0, &options);
    FUZZ_REQUIRE(whole.read == pieces.read);
    FUZZ_REQUIRE(!whole.read || (whole.bytes == pieces.bytes && whole.hash == pieces.hash));
    table_exercise((struct trickle){data, size, SIZE_MAX, false},
                   (axf_dtype)(1 + size % AXF_F8E5M2), &options);
    return 0;
}
