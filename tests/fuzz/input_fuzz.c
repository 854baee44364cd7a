// Any input, told by its content alone, from a file and from a pipe.
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int64_t shape[] = {-1, 3};
    static const char *const globs[] = {"a*", NULL};
    static const struct input_options choices[] = {
        {.dtype = AXF_BF16},
        {.dtype = AXF_I32},
        {.selection.match = globs},
        {.every = true},
        {.table.columns = "1"},
        {.missing = "0,-1,x", .table = {.skip_rows = 1, .skip_footer = 2}},
        {.table = {.header = TABLE_HEADER_YES, .use = TABLE_BY_COLUMN}},
        {.table = {.header = TABLE_HEADER_NO, .use = TABLE_POOLED}},
        {.dtype = AXF_U16, .shape = shape, .rank = 2, .has_offset = true, .offset = 5},
    };
    const struct input_options *chosen = &choices[size % (sizeof choices / sizeof choices[0])];
    file_exercise("x", data, size, NULL);
    pipe_exercise(data, size, NULL);
    file_exercise("x", data, size, chosen);
    pipe_exercise(data, size, chosen);
    return 0;
}
