// The description of a sound TIFF file, after a byte that gives its number of pages.
#include "tests/fuzz/files.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_PAGES = 24,
    PIXELS = 2 * 3, // of a page
    HEADER_BYTES = 8,
    TYPE_TEXT = 2,
    TYPE_LONG = 4
};

static void directory_write(FILE *stream, uint32_t page, uint32_t length, bool last)
{
    const struct {
        uint16_t tag, type;
        uint32_t count, value;
    } entries[] = {
        {256, TYPE_LONG, 1, 3}, // the width, the height and the bits
        {257, TYPE_LONG, 1, 2},
        {258, TYPE_LONG, 1, 8},
        {270, TYPE_TEXT, page ? 1 : length, page ? 0 : HEADER_BYTES + MOST_PAGES * PIXELS},
        {273, TYPE_LONG, 1, HEADER_BYTES + page * PIXELS}, // the strip
        {279, TYPE_LONG, 1, PIXELS}};
    fwrite(&(uint16_t){sizeof entries / sizeof *entries}, 2, 1, stream);
    fwrite(entries, sizeof entries, 1, stream);
    fwrite(&(uint32_t){last ? 0 : (uint32_t)ftell(stream) + 4}, 4, 1, stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 8)
        return 0;
    static const char pixels[MOST_PAGES * PIXELS];
    char *file;
    size_t bytes;
    FILE *stream = open_memstream(&file, &bytes);
    FUZZ_REQUIRE(stream);
    fwrite("II*", 4, 1, stream);
    fwrite(&(uint32_t){(uint32_t)(HEADER_BYTES + sizeof pixels + size)}, 4, 1, stream);
    fwrite(pixels, sizeof pixels, 1, stream);
    fwrite(data + 1, size - 1, 1, stream);
    putc(0, stream);
    for (uint32_t page = 0, last = data[0] % MOST_PAGES; page <= last; page++)
        directory_write(stream, page, (uint32_t)size, page == last);
    FUZZ_REQUIRE(fclose(stream) == 0);
    input_exercise(fuzz_file("x.tif", file, bytes), (int64_t)bytes, NULL);
    free(file);
    return 0;
}
