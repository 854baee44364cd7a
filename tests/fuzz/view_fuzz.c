// The value of --slice, then a new line and the extents of --reshape. No view may leave its buffer.
#include "client/jobs/view_edit.h"
#include "tests/fuzz/files.h"

#include <stdlib.h>
#include <string.h>

static void view_exercise(int rank, const int64_t *shape, const char *slices, int new_rank,
                          const int64_t *new_shape)
{
    axf_view view;
    FUZZ_REQUIRE(axf_view_init(&view, AXF_I16, rank, shape) == AXF_OK);
    int64_t bytes = rank ? view.shape[0] * view.strides[0] : (int64_t)sizeof(int16_t);
    struct failure failure = {0};
    if (view_edit_slice(&view, slices, &failure)) {
        FUZZ_REQUIRE(view_fits(&view, bytes));
        if (view_edit_reshape(&view, new_rank, new_shape, &failure)) {
            FUZZ_REQUIRE(view.rank == new_rank && view_fits(&view, bytes));
            return;
        }
    }
    FUZZ_REQUIRE(failure.text[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *slices = fuzz_text(data, size);
    int64_t shape[AXF_MAX_RANK] = {0};
    int rank = 0;
    char *line_end = strchr(slices, '\n');
    for (char *next = line_end; next && *next && rank < AXF_MAX_RANK;)
        shape[rank++] = strtoll(next + 1, &next, 10);
    if (line_end)
        *line_end = '\0';

    view_exercise(0, shape, slices, rank, shape);
    view_exercise(3, (int64_t[]){4, 6, 10}, slices, rank, shape);
    view_exercise(3, (int64_t[]){3, 0, 2}, slices, rank, shape);
    view_exercise(2, (int64_t[]){INT64_MAX / 6, 3}, slices, rank, shape);
    free(slices);
    return 0;
}
