// Zarr, versions 2 and 3: a folder with a JSON document for each array or group, and a file for
// each chunk or shard of chunks.
#pragma once

#include "client/formats/arrays/conventions.h"
#include "client/formats/arrays/grid.h"

struct json_object;

// What an array's document says.
struct zarr_layout {
    axf_view view;
    bool numberless; // if parsing has failed
    int64_t chunk[AXF_MAX_RANK];
    int order[AXF_MAX_RANK]; // of the axes within a chunk, the outermost first
    uint64_t fill;
    struct filters filters;
    const char *prefix; // of a chunk's key
    char separator;

    bool sharded;
    int64_t shard[AXF_MAX_RANK]; // in chunks
    bool index_first, index_checked;

    struct conventions conventions;
    bool zero_in_doubt; // it is read as data, and xarray would take it for a missing value
    bool named;
    const char *axes[AXF_MAX_RANK]; // in the documents
};

// `attributes` is version 2's second document, or NULL.
bool zarr_layout_parse(struct zarr_layout *layout, struct json_object *document,
                       struct json_object *attributes, struct failure *failure);
// The grid, which may be NULL, must be closed even if this fails.
bool zarr_grid_create(struct grid **grid, const struct zarr_layout *layout, const char *folder,
                      struct failure *failure);
