// A TIFF file is a list of pages. Its first page's description may say how they make up tensors,
// which are called series.
#pragma once

#include "client/formats/arrays/conventions.h"
#include "client/formats/arrays/grid.h"
#include "client/formats/tiff/library.h"

// What the pages of a series share.
struct page_layout {
    uint32_t width, height;
    uint32_t tile_width, tile_height; // a strip has the page's width
    uint16_t samples, bits, sample_format, photometric;
    uint16_t planar, tiled; // true or false. It has no padding, so it is compared as bytes
};

struct page {
    uint64_t directory;
    struct page_layout layout;
    int64_t offset;     // of its elements, if they lie in one run as they are; or -1
    char *description;  // or NULL
    const char *defect; // why it cannot be decoded, or NULL
    bool auxiliary;     // a thumbnail, an overview or a mask
    bool taken;         // by a series
};

struct series {
    // Its axes are those along the pages, and then those within each.
    int64_t shape[AXF_MAX_RANK];
    const char *axes[AXF_MAX_RANK]; // all NULL if they have no names
    int rank, page_axes;
    size_t *pages; // from malloc, in C order
    size_t count; // 1 where only the first has a directory, and the others' elements follow its own
};

struct tiff {
    struct input *input;
    struct input_file *file;
    struct page *pages;
    size_t page_count;
    size_t child_count; // of pages under others, which are not read
    bool big_endian;
    int64_t stack_planes; // that MetaMorph's tag gives, or 0
    struct attribute nodata;
    struct failure *failure;
};

// ---- pages.c

// 0 if there is none.
axf_dtype page_dtype(const struct page_layout *layout);
// Returns the rank, and gives the letters of the axes.
int page_shape(int64_t shape[3], const char *axes[3], const struct page_layout *layout);
// The grid, which may be NULL, must be closed even if this fails.
bool pages_grid_create(struct grid **grid, const struct tiff *tiff, const struct series *series,
                       struct failure *failure);

// ---- series.c

// Adds an axis along the pages, unless its extent is 1.
void series_add_axis(struct series *series, const char *name, int64_t extent);
// Ends a series whose axes along the pages are known. Returns false if those pages are unlike.
bool series_complete(struct series *series, const struct tiff *tiff);
// Adds it to the input, and frees its pages.
bool series_add(struct tiff *tiff, struct series *series);
// Adds all of the file's.
bool series_find(struct tiff *tiff);

// ---- ome.c

// Takes no page if the description does not fit the file, and remarks on that.
bool ome_series_find(struct tiff *tiff, const char *description);
