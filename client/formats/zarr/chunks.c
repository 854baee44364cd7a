// A chunk is a file, or a run of bytes that a shard's index gives.
#include "client/formats/format.h"
#include "client/formats/zarr/zarr.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    ENTRY_BYTES = 16, // of an index: a chunk's offset and size
    CHECKSUM_BYTES = 4,
    SHARD_CHUNK_LIMIT = 1 << 24,
    KEY_BYTES = AXF_MAX_RANK * sizeof "/9223372036854775807" + 2
};

struct store {
    struct grid grid;
    char *folder;
    struct filters filters;
    const char *prefix;
    char separator;
    bool sharded, index_first, index_checked;
    int64_t shard[AXF_MAX_RANK], shard_chunks;
};

// A worker's handle: the file that it read last.
struct opened {
    char key[KEY_BYTES];
    struct input_file *file; // NULL if there is none of that key
    unsigned char *index;
};

static void key_make(char key[KEY_BYTES], const struct store *store, const int64_t *index)
{
    const int rank = (int)store->grid.array.whole.rank;
    int length = snprintf(key, KEY_BYTES, "%s", rank > 0 || *store->prefix ? store->prefix : "0");
    for (int axis = 0; axis < rank; axis++)
        length += snprintf(key + length, KEY_BYTES - (size_t)length, "%.*s%" PRId64, length > 0,
                           &store->separator, index[axis] / store->shard[axis]);
}

static bool index_read(struct opened *opened, const struct store *store, struct failure *failure)
{
    const int64_t entries = store->shard_chunks * ENTRY_BYTES,
                  size = entries + (store->index_checked ? CHECKSUM_BYTES : 0);
    if (opened->file->size < size)
        return failure_set(failure, "it is truncated");
    if (!opened->index && !(opened->index = malloc((size_t)size)))
        return failure_no_memory(failure);
    return file_read_data(opened->index, opened->file,
                          store->index_first ? 0 : opened->file->size - size, (size_t)size,
                          failure) &&
           (!store->index_checked ||
            crc32c_of(opened->index, (size_t)entries) ==
                little_endian_get(opened->index + entries, CHECKSUM_BYTES) ||
            failure_set(failure, "it is damaged or truncated: its index's checksum is wrong"));
}

// A link to nothing is no absent chunk, but one that has not been fetched.
static bool key_open(struct opened *opened, const struct store *store, const char *key,
                     struct failure *failure)
{
    if (strcmp(opened->key, key) == 0)
        return true;
    files_close(opened->file);
    opened->file = NULL;
    *opened->key = '\0';
    char path[PATH_MAX + KEY_BYTES];
    snprintf(path, sizeof path, "%s/%s", store->folder, key);
    const bool absent = lstat(path, &(struct stat){0}) != 0 && errno == ENOENT;
    if (!absent && (!file_open(&opened->file, path, false, failure) ||
                    (store->sharded && !index_read(opened, store, failure))))
        return false;
    snprintf(opened->key, sizeof opened->key, "%s", key);
    return true;
}

static bool chunk_load(const struct store *store, const int64_t *index, struct worker *worker,
                       bool *absent, struct failure *failure)
{
    const struct opened *opened = worker->handle;
    if ((*absent = !opened->file))
        return true;
    uint64_t offset = 0, size = (uint64_t)opened->file->size;
    if (store->sharded) {
        int64_t number = 0;
        for (int axis = 0; axis < store->grid.array.whole.rank; axis++)
            number = number * store->shard[axis] + index[axis] % store->shard[axis];
        offset = little_endian_get(opened->index + number * ENTRY_BYTES, 8);
        size = little_endian_get(opened->index + number * ENTRY_BYTES + 8, 8);
    }
    if ((*absent = offset == UINT64_MAX && size == UINT64_MAX))
        return true;
    if (size > (uint64_t)opened->file->size || offset > (uint64_t)opened->file->size - size)
        return failure_set(failure, "it is damaged: its index leads outside it");
    return filters_check_size(size, store->grid.chunk_bytes, failure) &&
           chunk_bytes_resize(&worker->bytes, size, failure) &&
           file_read_data(worker->bytes.data, opened->file, (int64_t)offset, size, failure) &&
           filters_undo(&worker->bytes, &store->filters, 0, (size_t)store->grid.chunk_bytes,
                        failure);
}

static bool store_load(struct grid *grid, const int64_t *index, struct worker *worker, bool *absent,
                       struct failure *failure)
{
    const struct store *store = (struct store *)grid;
    if (!worker->handle && !(worker->handle = calloc(1, sizeof(struct opened))))
        return failure_no_memory(failure);
    char key[KEY_BYTES];
    key_make(key, store, index);
    struct failure cause;
    return (key_open(worker->handle, store, key, &cause) &&
            chunk_load(store, index, worker, absent, &cause)) ||
           failure_set(failure, "its file %.100s: %.300s", key, cause.text);
}

static void opened_dismiss(void *handle)
{
    struct opened *opened = handle;
    files_close(opened->file);
    free(opened->index);
    free(opened);
}

static void store_free(struct grid *grid)
{
    free(((struct store *)grid)->folder);
}

bool zarr_grid_create(struct grid **grid, const struct zarr_layout *layout, const char *folder,
                      struct failure *failure)
{
    static const struct grid_calls calls = {
        .load = store_load, .dismiss = opened_dismiss, .free = store_free};
    struct store *store = malloc(sizeof *store);
    if (!(*grid = (struct grid *)store))
        return failure_no_memory(failure);
    *store = (struct store){.folder = strdup(folder),
                            .filters = layout->filters,
                            .prefix = layout->prefix,
                            .separator = layout->separator,
                            .sharded = layout->sharded,
                            .index_first = layout->index_first,
                            .index_checked = layout->index_checked,
                            .shard_chunks = 1};
    const axf_view *view = &layout->view;
    if (!grid_init(*grid, &calls, view->dtype, view->byte_order == AXF_BIG_ENDIAN, view,
                   layout->chunk, failure))
        return false;
    (*grid)->fill = layout->fill;
    int64_t stride = (int64_t)axf_dtype_size(view->dtype);
    for (int place = (int)view->rank - 1; place >= 0; place--) {
        (*grid)->strides[layout->order[place]] = stride;
        stride *= layout->chunk[layout->order[place]];
        store->shard[place] = layout->sharded ? layout->shard[place] : 1;
        if (store->shard[place] > SHARD_CHUNK_LIMIT / store->shard_chunks)
            return failure_set(failure, "its shards have more chunks than the limit of %d",
                               SHARD_CHUNK_LIMIT);
        store->shard_chunks *= store->shard[place];
    }
    return store->folder || failure_no_memory(failure);
}
