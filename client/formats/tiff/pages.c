// A chunk is a tile, or some strips, of one plane of a page. Each worker has a handle of its own.
#include "client/formats/tiff/tiff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    STRIPS_BYTES = 1 << 20
};

struct pages {
    struct grid grid;
    struct input_file *file;
    struct page_layout layout;
    int page_axes;
    uint64_t directories[];
};

axf_dtype page_dtype(const struct page_layout *layout)
{
    static const axf_dtype dtypes[][SAMPLEFORMAT_IEEEFP + 1] = {
        [1] = {0, AXF_U8, AXF_I8, 0},
        [2] = {0, AXF_U16, AXF_I16, AXF_F16},
        [4] = {0, AXF_U32, AXF_I32, AXF_F32},
        [8] = {0, AXF_U64, AXF_I64, AXF_F64}};
    const int bits = layout->bits, format = layout->sample_format == SAMPLEFORMAT_VOID
                                                ? SAMPLEFORMAT_UINT
                                                : layout->sample_format;
    if (format == SAMPLEFORMAT_UINT && bits > 0 && bits < 16 && bits != 8)
        return bits == 1 ? AXF_BOOL : bits < 8 ? AXF_U8 : AXF_U16;
    return bits % 8 == 0 && bits <= 64 && format <= SAMPLEFORMAT_IEEEFP ? dtypes[bits / 8][format]
                                                                        : 0;
}

int page_shape(int64_t shape[3], const char *axes[3], const struct page_layout *layout)
{
    const int rows = layout->planar, samples = layout->planar ? 0 : 2;
    shape[samples] = layout->samples;
    axes[samples] = "S";
    shape[rows] = layout->height;
    axes[rows] = "Y";
    shape[rows + 1] = layout->width;
    axes[rows + 1] = "X";
    return layout->samples > 1 ? 3 : 2;
}

// Samples of fewer bits than their dtype lie highest bit first, and a row begins with a byte.
static void row_unpack(unsigned char *to, const unsigned char *from, int64_t count, int bits)
{
    uint32_t held = 0;
    for (int64_t i = 0, left = 0; i < count; i++) {
        for (; left < bits; left += 8)
            held = held << 8 | *from++;
        left -= bits;
        const uint16_t sample = (uint16_t)(held >> left & ((1u << bits) - 1));
        memcpy(to + i * (bits > 8 ? 2 : 1), &sample, bits > 8 ? 2 : 1);
    }
}

// One strip or tile, of so many rows. `spare` has room for it as it is packed.
static bool segment_read(unsigned char *to, unsigned char *spare, const struct pages *pages,
                         TIFF *tiff, uint32_t number, int64_t rows, struct failure *failure)
{
    const struct page_layout *layout = &pages->layout;
    const int64_t samples = (int64_t)layout->tile_width * (layout->planar ? 1 : layout->samples);
    const int64_t pitch = (samples * layout->bits + 7) / 8,
                  size = (int64_t)axf_dtype_size(pages->grid.values.stored);
    const bool packed = layout->bits % 8 != 0;
    if ((layout->tiled ? libtiff.TIFFReadEncodedTile : libtiff.TIFFReadEncodedStrip)(
            tiff, number, packed ? spare : to, rows * pitch) != rows * pitch)
        return tiff_fail(failure, "it is damaged");
    for (int64_t row = 0; packed && row < rows; row++)
        row_unpack(to + row * samples * size, spare + row * pitch, samples, layout->bits);
    return true;
}

static bool page_turn(struct worker *worker, const struct pages *pages, uint64_t directory,
                      struct failure *failure)
{
    if (!worker->handle &&
        !(worker->handle = tiff_open(pages->file->descriptor, pages->file->start, "rmhO", failure)))
        return false;
    TIFF *tiff = worker->handle;
    if (libtiff.TIFFCurrentDirOffset(tiff) == directory)
        return true;
    if (!libtiff.TIFFSetSubDirectory(tiff, directory))
        return tiff_fail(failure, "its page cannot be read");
    uint16_t compression = 0;
    libtiff.TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression);
    if (compression == COMPRESSION_JPEG)
        libtiff.TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    return true;
}

static bool pages_load(struct grid *grid, const int64_t *index, struct worker *worker, bool *absent,
                       struct failure *failure)
{
    const struct pages *pages = (struct pages *)grid;
    const struct page_layout *layout = &pages->layout;
    int64_t page = 0;
    for (int axis = 0; axis < pages->page_axes; axis++)
        page = page * grid->array.whole.shape[axis] + index[axis];
    const int axis = pages->page_axes + layout->planar; // of the rows
    const int64_t across = (layout->width - 1) / layout->tile_width + 1,
                  down = (layout->height - 1) / layout->tile_height + 1;
    const int64_t plane = layout->planar ? index[axis - 1] : 0,
                  first = index[axis] * grid->array.chunk[axis];
    if (!page_turn(worker, pages, pages->directories[page], failure) ||
        !chunk_bytes_resize(&worker->bytes, 2 * (size_t)grid->chunk_bytes, failure))
        return false;

    const size_t size = axf_dtype_size(grid->values.stored);
    *absent = true;
    for (int64_t row = first; row < first + grid->array.chunk[axis] && row < layout->height;
         row += layout->tile_height) {
        const uint32_t number =
            (uint32_t)((plane * down + row / layout->tile_height) * across + index[axis + 1]);
        const int64_t rows = layout->tiled || layout->height - row > layout->tile_height
                                 ? layout->tile_height
                                 : layout->height - row;
        unsigned char *to = worker->bytes.data + (row - first) * grid->strides[axis];
        // GDAL leaves out what has no data. But an index that cannot be read gives zeros too.
        int failed = 0;
        const bool sparse =
            libtiff.TIFFGetStrileByteCountWithErr(worker->handle, number, &failed) == 0 && !failed;
        for (int64_t done = 0; sparse && done < rows * grid->strides[axis]; done += (int64_t)size)
            memcpy(to + done, &grid->fill, size);
        if (!sparse && !segment_read(to, worker->bytes.data + grid->chunk_bytes, pages,
                                     worker->handle, number, rows, failure))
            return false;
        *absent &= sparse;
    }
    return true;
}

bool pages_grid_create(struct grid **grid, const struct tiff *tiff, const struct series *series,
                       struct failure *failure)
{
    static const struct grid_calls calls = {.load = pages_load, .dismiss = tiff_close};
    const struct page_layout *layout = &tiff->pages[*series->pages].layout;
    struct pages *pages = malloc(sizeof *pages + series->count * sizeof *pages->directories);
    if (!(*grid = (struct grid *)pages))
        return failure_no_memory(failure);
    *pages = (struct pages){.file = tiff->file, .layout = *layout, .page_axes = series->page_axes};
    for (size_t i = 0; i < series->count; i++)
        pages->directories[i] = tiff->pages[series->pages[i]].directory;

    axf_view whole = {.rank = series->page_axes};
    memcpy(whole.shape, series->shape, sizeof whole.shape);
    whole.rank += page_shape(whole.shape + whole.rank, (const char *[3]){0}, layout);
    int64_t chunk[AXF_MAX_RANK] = {0};
    const int rows = series->page_axes + layout->planar;
    for (int axis = 0; axis < whole.rank; axis++)
        chunk[axis] = axis < rows        ? 1
                      : axis == rows     ? layout->tile_height
                      : axis == rows + 1 ? layout->tile_width
                                         : layout->samples;
    const double strip_bytes =
        (double)layout->tile_height * layout->width * layout->samples * layout->bits / 8;
    const int64_t strips = (layout->height - 1) / layout->tile_height + 1;
    if (!layout->tiled && strip_bytes < STRIPS_BYTES)
        chunk[rows] *= (int64_t)fmin(STRIPS_BYTES / strip_bytes, (double)strips);
    return grid_init(*grid, &calls, page_dtype(layout), false, &whole, chunk, failure);
}
