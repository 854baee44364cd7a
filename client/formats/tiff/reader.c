// Lists a TIFF file's pages.
#include "client/common/array.h"
#include "client/formats/format.h"
#include "client/formats/tiff/tiff.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGE_LIMIT = 1000000,
    PAGES_PER_REPORT = 1024,
    TAG_METAMORPH_PLANES = 33629,
    TAG_GDAL_METADATA = 42112,
    TAG_GDAL_NODATA = 42113
};

// A tag that libtiff may or may not know, and so give with a count. Returns that count, or 1.
static uint32_t private_tag_get(const void **data, TIFF *handle, uint32_t tag)
{
    const TIFFField *field = libtiff.TIFFFindField(handle, tag, TIFF_ANY);
    uint32_t count = 1;
    const bool found = field && (libtiff.TIFFFieldPassCount(field)
                                     ? libtiff.TIFFGetField(handle, tag, &count, data)
                                     : libtiff.TIFFGetField(handle, tag, data));
    return found && *data ? count : 0;
}

static bool private_tags_read(struct tiff *tiff, TIFF *handle)
{
    const void *data = NULL;
    tiff->stack_planes = private_tag_get(&data, handle, TAG_METAMORPH_PLANES);
    uint32_t count = private_tag_get(&data, handle, TAG_GDAL_NODATA);
    if (count > 0)
        attribute_parse(&tiff->nodata, data, count > 1 ? count : SIZE_MAX);
    count = private_tag_get(&data, handle, TAG_GDAL_METADATA);
    static const char scale[] = "role=\"scale\"";
    return count == 0 || tiff->input->options.raw ||
           !memmem(data, count > 1 ? count : strlen(data), scale, sizeof scale - 1) ||
           remarks_add(&tiff->input->remarks, REMARK_OMISSION, tiff->failure,
                       "%s: the scales and offsets that GDAL gives its bands are not applied",
                       tiff->file->path);
}

static void layout_read(struct page_layout *layout, TIFF *handle)
{
    uint16_t planar = 0;
    *layout = (struct page_layout){0};
    libtiff.TIFFGetField(handle, TIFFTAG_IMAGEWIDTH, &layout->width);
    libtiff.TIFFGetField(handle, TIFFTAG_IMAGELENGTH, &layout->height);
    libtiff.TIFFGetFieldDefaulted(handle, TIFFTAG_SAMPLESPERPIXEL, &layout->samples);
    libtiff.TIFFGetFieldDefaulted(handle, TIFFTAG_BITSPERSAMPLE, &layout->bits);
    libtiff.TIFFGetFieldDefaulted(handle, TIFFTAG_SAMPLEFORMAT, &layout->sample_format);
    libtiff.TIFFGetFieldDefaulted(handle, TIFFTAG_PLANARCONFIG, &planar);
    libtiff.TIFFGetField(handle, TIFFTAG_PHOTOMETRIC, &layout->photometric);
    layout->planar = planar == PLANARCONFIG_SEPARATE && layout->samples > 1;
    layout->tile_width = layout->width;
    if ((layout->tiled = libtiff.TIFFIsTiled(handle)))
        libtiff.TIFFGetField(handle, TIFFTAG_TILEWIDTH, &layout->tile_width);
    libtiff.TIFFGetFieldDefaulted(handle, layout->tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
                                  &layout->tile_height);
    if (!layout->tiled && layout->tile_height > layout->height)
        layout->tile_height = layout->height;
}

static uint16_t short_get(TIFF *handle, uint32_t tag)
{
    uint16_t value = 0;
    libtiff.TIFFGetFieldDefaulted(handle, tag, &value);
    return value;
}

static const char *defect_find(const struct page_layout *layout, TIFF *handle)
{
    const uint16_t compression = short_get(handle, TIFFTAG_COMPRESSION);
    uint16_t across = 1, down = 1;
    uint32_t depth = 1;
    if (layout->photometric == PHOTOMETRIC_YCBCR && compression != COMPRESSION_JPEG)
        libtiff.TIFFGetFieldDefaulted(handle, TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    libtiff.TIFFGetField(handle, TIFFTAG_IMAGEDEPTH, &depth);
    return !layout->width || !layout->height || !layout->samples || !layout->tile_width ||
                   !layout->tile_height
               ? "a page has no pixels"
           : !libtiff.TIFFIsCODECConfigured(compression)
               ? "its compression is not one that libtiff knows"
           : across * down != 1 ? "its colours are subsampled"
           : depth != 1         ? "its pages are volumes"
                                : NULL;
}

static int64_t offset_find(const struct page *page, TIFF *handle, int64_t file_size)
{
    const struct page_layout *layout = &page->layout;
    if (page->defect || layout->tiled || layout->bits % 8 != 0 ||
        short_get(handle, TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
        short_get(handle, TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB)
        return -1;
    const uint64_t first = libtiff.TIFFGetStrileOffset(handle, 0);
    uint64_t next = first;
    for (uint32_t strip = 0; strip < libtiff.TIFFNumberOfStrips(handle); strip++) {
        if (libtiff.TIFFGetStrileOffset(handle, strip) != next || next > (uint64_t)file_size)
            return -1;
        next += libtiff.TIFFGetStrileByteCountWithErr(handle, strip, &(int){0});
    }
    const double bytes =
        (double)layout->width * layout->height * layout->samples * layout->bits / 8;
    return first > 0 && (double)(next - first) == bytes ? (int64_t)first : -1;
}

static bool page_add(struct tiff *tiff, size_t *capacity, TIFF *handle)
{
    const struct input_options *options = &tiff->input->options;
    if (tiff->page_count == PAGE_LIMIT)
        return failure_set(tiff->failure, "it has more pages than the limit of %d", PAGE_LIMIT);
    if ((tiff->page_count + 1) % PAGES_PER_REPORT == 0 && options->progress &&
        options->progress(options->progress_context, &(axf_progress){0}) != 0)
        return failure_set(tiff->failure, "cancelled");
    struct page *pages = array_reserve(tiff->pages, capacity, tiff->page_count, sizeof *pages);
    if (!pages)
        return failure_no_memory(tiff->failure);
    tiff->pages = pages;
    struct page *page = &pages[tiff->page_count++];
    uint32_t kind = 0;
    const char *description = NULL;
    libtiff.TIFFGetField(handle, TIFFTAG_SUBFILETYPE, &kind);
    libtiff.TIFFGetField(handle, TIFFTAG_IMAGEDESCRIPTION, &description);
    uint16_t children = 0;
    libtiff.TIFFGetField(handle, TIFFTAG_SUBIFD, &children, &(uint64_t *){NULL});
    tiff->child_count += children;
    *page = (struct page){.directory = libtiff.TIFFCurrentDirOffset(handle),
                          .auxiliary = kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)};
    layout_read(&page->layout, handle);
    page->defect = defect_find(&page->layout, handle);
    page->offset = offset_find(page, handle, tiff->file->size);
    return !description || (page > pages && !strstr(description, "shape")) ||
           (page->description = strdup(description)) || failure_no_memory(tiff->failure);
}

static bool pages_read(struct tiff *tiff, TIFF *handle)
{
    size_t capacity = 0;
    tiff->big_endian = libtiff.TIFFIsBigEndian(handle);
    bool read = private_tags_read(tiff, handle) && page_add(tiff, &capacity, handle);
    while (read && !libtiff.TIFFLastDirectory(handle))
        read = libtiff.TIFFReadDirectory(handle)
                   ? page_add(tiff, &capacity, handle)
                   : tiff_fail(tiff->failure, "it is truncated, or a page's directory is damaged");
    return read;
}

static bool tiff_has_magic(const unsigned char *head, size_t size)
{
    return size >= 6 &&
           (memcmp(head, "II*\0", 4) == 0 || memcmp(head, "MM\0*", 4) == 0 ||
            memcmp(head, "II+\0\x08\0", 6) == 0 || memcmp(head, "MM\0+\0\x08", 6) == 0);
}

static bool tiff_read(struct input *input, struct input_file *file, struct failure *failure)
{
    TIFF *handle = file_make_seekable(file, INT64_MAX, failure)
                       ? tiff_open(file->descriptor, file->start, "rm", failure)
                       : NULL;
    struct tiff tiff = {.input = input, .file = file, .failure = failure};
    const bool among_others = input->many;
    input->many = true;
    bool added = handle && pages_read(&tiff, handle) && series_find(&tiff) &&
                 input_settle_kind(input, among_others, failure);
    tiff_close(handle);
    for (size_t i = 0; i < tiff.page_count; i++)
        free(tiff.pages[i].description);
    free(tiff.pages);
    file->passed_over = true; // its tags
    return added;
}

const struct format tiff_format = {.name = "a TIFF image",
                                   .extensions = {".tif", ".tiff"},
                                   .has_magic = tiff_has_magic,
                                   .scientific = true,
                                   .read = tiff_read,
                                   .writer = &tiff_writer};
