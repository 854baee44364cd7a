// A dataset of an HDF5 file. No identifier outlasts the reading of it, since a file may lead to
// thousands of others. All these are for a thread that has entered the library.
#pragma once

#include "client/formats/arrays/conventions.h"
#include "client/formats/arrays/grid.h"
#include "client/formats/hdf5/library.h"

enum {
    AXIS_NAME_BYTES = 256
};

// ---- dataset.c

struct dataset {
    hid_t id;
    const char *path, *name; // of its file, and within that
    int depth;               // of virtual datasets that have led to it

    // From dataset_describe.
    axf_view view;
    bool numberless; // if that has failed
    bool converted;  // its elements are of no dtype until the library has converted them
    H5D_layout_t layout;
    uint64_t fill;
};

bool dataset_describe(struct dataset *dataset, struct failure *failure);
// Where its elements lie in the file as they are, or else -1.
int64_t dataset_find_offset(const struct dataset *dataset);
// For any layout. The grid, which may be NULL, must be closed even if this fails.
bool dataset_make_grid(struct grid **grid, const struct dataset *dataset, struct failure *failure);

// ---- chunks.c and virtual.c, likewise

bool chunked_grid_create(struct grid **grid, const struct dataset *dataset, hid_t creation,
                         struct failure *failure);
bool virtual_grid_create(struct grid **grid, const struct dataset *dataset, hid_t creation,
                         struct failure *failure);
// Of a larger shape than the dataset's own, with its fill value in the rest.
bool padded_grid_create(struct grid **grid, const struct dataset *dataset, const axf_view *shape,
                        struct failure *failure);

// ---- attributes.c

bool attribute_exists(hid_t object, const char *name);
// Negative if there is none.
hid_t attribute_open(hid_t object, const char *name);
hssize_t attribute_count(hid_t attribute);
// Frees what reading its strings or lists of any length has allocated.
void attribute_reclaim(hid_t attribute, hid_t type, void *data);
bool attribute_is(hid_t object, const char *name, const char *value);
// Returns how many of its strings it has stored, which are none if it is anything else.
int attribute_read_texts(char (*texts)[AXIS_NAME_BYTES], int most, hid_t object, const char *name);
void conventions_read(struct conventions *conventions, hid_t dataset);

// ---- axes.c

// The datasets that may be dimension scales, by their addresses: the library would search a whole
// file for each one's name. All zeros is empty.
struct scales {
    void *tree;
};

void scales_free(struct scales *scales);

struct axes {
    bool scaled; // any of them has a dimension scale
    bool named;  // any of them
    char names[AXF_MAX_RANK][AXIS_NAME_BYTES];
    int64_t records[AXF_MAX_RANK]; // of a dimension that grows, over all its variables; or 0
};

// `link` is the dataset's name in `group`.
void axes_read(struct axes *axes, const struct dataset *dataset, hid_t group, const char *link,
               struct scales *known);
