// The library hands over a chunk's bytes as they are stored, and the calling thread undoes their
// filters outside its lock. Only what axfold has no filter or dtype for is left to the library.
#include "client/formats/hdf5/dataset.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

// Those that are not the library's own, by their registered numbers.
enum {
    PLUGIN_LZF = 32000,
    PLUGIN_BLOSC = 32001,
    PLUGIN_LZ4 = 32004,
    PLUGIN_BITSHUFFLE = 32008,
    PLUGIN_ZSTD = 32015
};

// Of bitshuffle's parameters.
enum {
    BITSHUFFLE_SIZE = 2,
    BITSHUFFLE_BLOCK,
    BITSHUFFLE_COMPRESSION,
    MOST_PARAMETERS
};

struct chunked {
    struct grid grid;
    char *path, *name;
    struct filters filters;
    bool by_library, converted, has_chunks;
    bool edges_plain; // chunks that the shape cuts off are not filtered
    hid_t file, dataset;
};

// ---- Loading

static bool chunked_begin(struct grid *grid, struct failure *failure)
{
    struct chunked *chunked = (struct chunked *)grid;
    if (!hdf5_enter(failure))
        return false;
    chunked->file = hdf5_file_open(chunked->path, failure);
    struct dataset now = {
        .id = chunked->file < 0 ? -1 : h5.H5Dopen2(chunked->file, chunked->name, H5P_DEFAULT)};
    chunked->dataset = now.id;
    // Rows may have been added.
    bool same = now.id >= 0 && dataset_describe(&now, failure) &&
                now.view.dtype == grid->values.stored && now.view.rank == grid->array.whole.rank;
    for (int axis = 0; same && axis < now.view.rank; axis++)
        same = now.view.shape[axis] >= grid->array.whole.shape[axis];
    hdf5_leave();
    return same || failure_set(failure, "the file has changed since its header was read");
}

static void chunked_end(struct grid *grid)
{
    struct chunked *chunked = (struct chunked *)grid;
    if (!hdf5_enter(&(struct failure){0}))
        return;
    hdf5_close(&chunked->dataset);
    hdf5_close(&chunked->file);
    hdf5_leave();
}

static bool hyperslab_read(const struct chunked *chunked, const hsize_t *start,
                           const hsize_t *count, struct chunk_bytes *bytes, struct failure *failure)
{
    const struct array *array = &chunked->grid.array;
    hsize_t room[AXF_MAX_RANK], zeros[AXF_MAX_RANK] = {0};
    for (int axis = 0; axis < array->whole.rank; axis++)
        room[axis] = (hsize_t)array->chunk[axis];
    SCOPED_ID stored = h5.H5Dget_space(chunked->dataset);
    SCOPED_ID memory = h5.H5Screate_simple((int)array->whole.rank, room, NULL);
    SCOPED_ID type = h5.H5Dget_type(chunked->dataset);
    SCOPED_ID native = chunked->converted ? h5.H5Tget_native_type(type, H5T_DIR_ASCEND) : 0;
    if (array->whole.rank > 0) {
        h5.H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, count, NULL);
        h5.H5Sselect_hyperslab(memory, H5S_SELECT_SET, zeros, NULL, count, NULL);
    }
    return chunk_bytes_resize(bytes, (size_t)chunked->grid.chunk_bytes, failure) &&
           (h5.H5Dread(chunked->dataset, chunked->converted ? native : type, memory, stored,
                       H5P_DEFAULT, bytes->data) >= 0 ||
            hdf5_fail(failure, "it cannot be read"));
}

// Some versions give 0 for a chunk that was never written, and others this error.
static bool chunk_measure(hsize_t *size, const struct chunked *chunked, const hsize_t *start,
                          struct failure *failure)
{
    *size = 0;
    if (!chunked->has_chunks)
        *size = h5.H5Dget_storage_size(chunked->dataset);
    return !chunked->has_chunks ||
           h5.H5Dget_chunk_storage_size(chunked->dataset, start, size) >= 0 ||
           hdf5_fail(failure, "it cannot be found") ||
           strstr(failure->text, "chunk address isn't defined") ||
           strstr(failure->text, "storage is not allocated");
}

static bool stored_read(uint32_t *skipped, const struct chunked *chunked, const hsize_t *start,
                        hsize_t size, struct chunk_bytes *bytes, struct failure *failure)
{
    return filters_check_size(size, chunked->grid.chunk_bytes, failure) &&
           chunk_bytes_resize(bytes, size, failure) &&
           (h5.H5Dread_chunk(chunked->dataset, H5P_DEFAULT, start, skipped, bytes->data) >= 0 ||
            hdf5_fail(failure, "it cannot be read"));
}

static bool chunked_load(struct grid *grid, const int64_t *index, struct worker *worker,
                         bool *absent, struct failure *failure)
{
    const struct chunked *chunked = (struct chunked *)grid;
    hsize_t start[AXF_MAX_RANK], count[AXF_MAX_RANK], size;
    bool cut_off = false;
    for (int axis = 0; axis < grid->array.whole.rank; axis++) {
        const int64_t chunk = grid->array.chunk[axis],
                      left = grid->array.whole.shape[axis] - index[axis] * chunk;
        start[axis] = (hsize_t)(index[axis] * chunk);
        count[axis] = (hsize_t)(left < chunk ? left : chunk);
        cut_off |= left < chunk;
    }
    uint32_t skipped = 0;
    if (!hdf5_enter(failure))
        return false;
    const bool read =
        chunk_measure(&size, chunked, start, failure) &&
        (size == 0 || (chunked->by_library
                           ? hyperslab_read(chunked, start, count, &worker->bytes, failure)
                           : stored_read(&skipped, chunked, start, size, &worker->bytes, failure)));
    hdf5_leave();
    *absent = size == 0;
    return read && (*absent || chunked->by_library ||
                    filters_undo(&worker->bytes, &chunked->filters,
                                 cut_off && chunked->edges_plain ? UINT32_MAX : skipped,
                                 (size_t)grid->chunk_bytes, failure));
}

static void chunked_free(struct grid *grid)
{
    free(((struct chunked *)grid)->path);
    free(((struct chunked *)grid)->name);
}

// ---- Making

static bool filter_find(struct filter *filter, H5Z_filter_t number, const unsigned *parameters)
{
    static const struct {
        H5Z_filter_t number;
        unsigned compression; // of bitshuffle
        enum filter_kind kind;
    } known[] = {{H5Z_FILTER_DEFLATE, 0, FILTER_ZLIB},
                 {H5Z_FILTER_SHUFFLE, 0, FILTER_SHUFFLE},
                 {H5Z_FILTER_FLETCHER32, 0, FILTER_FLETCHER32},
                 {PLUGIN_LZF, 0, FILTER_LZF},
                 {PLUGIN_BLOSC, 0, FILTER_BLOSC},
                 {PLUGIN_LZ4, 0, FILTER_LZ4_BLOCKS},
                 {PLUGIN_ZSTD, 0, FILTER_ZSTD},
                 {PLUGIN_BITSHUFFLE, 0, FILTER_BITSHUFFLE},
                 {PLUGIN_BITSHUFFLE, 2, FILTER_BITSHUFFLE_LZ4},
                 {PLUGIN_BITSHUFFLE, 3, FILTER_BITSHUFFLE_ZSTD}};
    const bool bits = number == PLUGIN_BITSHUFFLE;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        *filter = (struct filter){.kind = known[i].kind,
                                  .element_bytes = parameters[bits ? BITSHUFFLE_SIZE : 0],
                                  .block_elements = parameters[BITSHUFFLE_BLOCK]};
        if (known[i].number == number &&
            (!bits || known[i].compression == parameters[BITSHUFFLE_COMPRESSION]))
            return true;
    }
    return false;
}

static bool filters_read(struct chunked *chunked, hid_t creation, struct failure *failure)
{
    bool plugins = false;
    for (int i = 0; i < h5.H5Pget_nfilters(creation); i++) {
        unsigned parameters[MOST_PARAMETERS] = {0};
        char name[64] = "";
        const H5Z_filter_t number =
            h5.H5Pget_filter2(creation, (unsigned)i, NULL, &(size_t){MOST_PARAMETERS}, parameters,
                              sizeof name, name, NULL);
        const bool own = number > 0 && number <= H5Z_FILTER_SCALEOFFSET;
        struct filter filter;
        const bool found = filter_find(&filter, number, parameters);
        if (!found && !own)
            return failure_set(failure, "its filter %d (%.*s) is not one that axfold knows", number,
                               *name ? (int)strcspn(name, ";") : INT_MAX, *name ? name : "unnamed");
        if (found && !filters_add(&chunked->filters, filter, failure))
            return false;
        chunked->by_library |= !found;
        plugins |= !own;
    }
    return !(plugins && chunked->by_library) ||
           failure_set(failure,
                       "axfold cannot undo its mix of a plugin's filter with HDF5's own packing");
}

bool chunked_grid_create(struct grid **grid, const struct dataset *dataset, hid_t creation,
                         struct failure *failure)
{
    static const struct grid_calls calls = {
        .begin = chunked_begin, .load = chunked_load, .end = chunked_end, .free = chunked_free};
    struct chunked *chunked = calloc(1, sizeof *chunked);
    if (!(*grid = (struct grid *)chunked))
        return failure_no_memory(failure);
    const axf_view *view = &dataset->view;
    int64_t chunk[AXF_MAX_RANK];
    hsize_t extents[AXF_MAX_RANK] = {0};
    unsigned options = 0;
    chunk_of_rows(chunk, view);
    if ((chunked->has_chunks = dataset->layout == H5D_CHUNKED)) {
        h5.H5Pget_chunk(creation, AXF_MAX_RANK, extents);
        h5.H5Pget_chunk_opts(creation, &options);
        for (int axis = 0; axis < view->rank; axis++)
            chunk[axis] = (int64_t)extents[axis];
    }
    chunked->edges_plain = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    chunked->converted = dataset->converted;
    chunked->by_library = dataset->converted || !chunked->has_chunks;
    return grid_init(*grid, &calls, view->dtype, view->byte_order == AXF_BIG_ENDIAN, view, chunk,
                     failure) &&
           (((chunked->path = strdup(dataset->path)) && (chunked->name = strdup(dataset->name))) ||
            failure_no_memory(failure)) &&
           filters_read(chunked, creation, failure);
}
