// A chunk is a megabyte of the file, with any gaps between its rows.
#include "client/formats/arrays/grid.h"

#include <stdlib.h>
#include <string.h>

struct strided {
    struct grid grid;
    struct input_file *file;
    axf_view view;
};

static bool strided_load(struct grid *grid, const int64_t *index, struct worker *worker,
                         bool *absent, struct failure *failure)
{
    (void)absent;
    const struct strided *strided = (struct strided *)grid;
    axf_view part = strided->view;
    for (int axis = 0; axis < part.rank; axis++) {
        const int64_t chunk = grid->array.chunk[axis],
                      left = part.shape[axis] - index[axis] * chunk;
        part.offset += index[axis] * chunk * part.strides[axis];
        part.shape[axis] = chunk < left ? chunk : left;
    }
    const size_t size = (size_t)(view_reach(&part).end - part.offset);
    return chunk_bytes_resize(&worker->bytes, size, failure) &&
           file_read_data(worker->bytes.data, strided->file, part.offset, size, failure);
}

struct grid *strided_grid_create(struct input_file *file, const axf_view *view,
                                 struct failure *failure)
{
    static const struct grid_calls calls = {.load = strided_load};
    struct strided *strided = calloc(1, sizeof *strided);
    if (!strided) {
        failure_no_memory(failure);
        return NULL;
    }
    int64_t chunk[AXF_MAX_RANK];
    chunk_of_rows(chunk, view);
    grid_init(&strided->grid, &calls, view->dtype, view->byte_order == AXF_BIG_ENDIAN, view, chunk,
              failure);
    memcpy(strided->grid.strides, view->strides, sizeof view->strides);
    strided->file = file;
    strided->view = *view;
    return &strided->grid;
}
