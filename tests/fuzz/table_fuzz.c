// A text table. What it gives must not depend on the sizes of the reads.
#include "client/formats/table.h"
#include "tests/fuzz/files.h"

#include <string.h>

struct text {
    const uint8_t *next;
    size_t left;
    size_t step;
};

struct outcome {
    bool read;
    int64_t bytes;
    uint64_t hash;
};

static ptrdiff_t text_read(void *context, void *data, size_t size)
{
    struct text *text = context;
    size = size < text->step ? size : text->step;
    size = size < text->left ? size : text->left;
    memcpy(data, text->next, size);
    text->next += size;
    text->left -= size;
    return (ptrdiff_t)size;
}

static struct outcome table_exercise(struct text text, axf_dtype dtype)
{
    struct outcome outcome = {0};
    struct table *table;
    struct failure failure = {""};
    if (table_open(&table, text_read, &text, &(struct table_options){.dtype = dtype}, &failure)) {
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
    FUZZ_REQUIRE(outcome.read || failure.text[0]);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct outcome whole = table_exercise((struct text){data, size, SIZE_MAX}, 0);
    struct outcome pieces = table_exercise((struct text){data, size, 1 + size % 13}, 0);
    FUZZ_REQUIRE(whole.read == pieces.read);
    FUZZ_REQUIRE(!whole.read || (whole.bytes == pieces.bytes && whole.hash == pieces.hash));
    table_exercise((struct text){data, size, SIZE_MAX}, (axf_dtype)(1 + size % AXF_F8E5M2));
    return 0;
}
