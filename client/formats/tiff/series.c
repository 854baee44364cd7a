// Shapes are those that tifffile gives: by the description of OME, ImageJ or tifffile itself, and
// otherwise by which pages are alike.
#include "client/formats/format.h"
#include "client/formats/tiff/tiff.h"

#include <stdlib.h>
#include <string.h>

enum {
    LAYOUT_LIMIT = 4096, // kinds of page in a file that has no description
    PAGE_AXES = 3
};

static bool pages_are_alike(const struct page *first, const struct page *second)
{
    return memcmp(&first->layout, &second->layout, sizeof first->layout) == 0;
}

void series_add_axis(struct series *series, const char *name, int64_t extent)
{
    series->axes[series->rank] = name;
    series->shape[series->rank] = extent;
    series->page_axes = series->rank += extent != 1;
}

bool series_complete(struct series *series, const struct tiff *tiff)
{
    const struct page *first = &tiff->pages[*series->pages];
    series->rank +=
        page_shape(series->shape + series->rank, series->axes + series->rank, &first->layout);
    for (size_t i = 0; i < series->count; i++)
        if (!pages_are_alike(first, &tiff->pages[series->pages[i]]))
            return false;
    return true;
}

// ---- Adding

// The bytes from one page's elements to the next's, if that is the same for all; or -1.
static int64_t pitch_find(const struct tiff *tiff, const struct series *series, int64_t page_bytes)
{
    const int64_t first = tiff->pages[*series->pages].offset;
    const int64_t pitch =
        series->count > 1 ? tiff->pages[series->pages[1]].offset - first : page_bytes;
    for (size_t i = 1; i < series->count; i++)
        if (tiff->pages[series->pages[i]].offset - tiff->pages[series->pages[i - 1]].offset !=
            pitch)
            return -1;
    return first >= 0 && pitch >= page_bytes ? pitch : -1;
}

static bool elements_add(struct tiff *tiff, const struct series *series)
{
    struct input *input = tiff->input;
    struct input_file *file = tiff->file;
    struct failure *failure = tiff->failure;
    const struct page *first = &tiff->pages[*series->pages];
    const axf_dtype dtype = page_dtype(&first->layout);
    const char *defect = dtype ? NULL : "axfold has no dtype for its samples";
    for (size_t i = 0; i < series->count && !defect; i++)
        defect = tiff->pages[series->pages[i]].defect;
    axf_view view;
    if ((defect && !failure_set(failure, "%s", defect)) ||
        !view_from_header(&view, dtype, (uint64_t)series->rank, series->shape, failure))
        return input_add_unreadable(input, file, file->stem, failure);

    const int axes = series->page_axes;
    int64_t pitch =
        pitch_find(tiff, series, axes > 0 ? view.strides[axes - 1] : (int64_t)packed_bytes(&view));
    struct values values = values_plain(dtype, pitch >= 0 && tiff->big_endian);
    if (tiff->nodata.count > 0)
        values_add_missing(&values, *tiff->nodata.numbers);
    if (pitch >= 0) {
        for (int axis = axes - 1; axis >= 0; pitch *= view.shape[axis--])
            view.strides[axis] = pitch;
        view.offset = first->offset;
        view.byte_order = tiff->big_endian ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
        return input_add_declared(input, file, file->stem, &view, &values, failure);
    }
    struct grid *grid;
    const bool made = pages_grid_create(&grid, tiff, series, failure);
    if (made) {
        grid->values = values;
        grid->fill = values.missing.count > 0 ? *values.missing.bits : 0;
        if (values.missing.nans)
            element_from_number(&grid->fill, dtype, *tiff->nodata.numbers);
    }
    if (!input_add_grid(input, file, file->stem, grid, made, failure))
        return false;
    // A description may give a page another shape than its own.
    struct input_tensor *tensor = &input->tensors[input->tensor_count - 1];
    return tensor->cause ||
           axf_view_init(&tensor->view, tensor->view.dtype, series->rank, series->shape) == AXF_OK;
}

bool series_add(struct tiff *tiff, struct series *series)
{
    for (size_t i = 0; i < series->count; i++)
        tiff->pages[series->pages[i]].taken = true;
    const bool added =
        elements_add(tiff, series) &&
        (!*series->axes || input_name_axes(tiff->input, series->axes, tiff->failure));
    free(series->pages);
    return added;
}

// ---- Descriptions

// Of `count` pages from `first` on, if the file has so many or their elements follow the first's.
static bool run_take(struct series *series, const struct tiff *tiff, size_t first, int64_t count,
                     bool may_imply)
{
    const bool implied = (uint64_t)count > tiff->page_count - first;
    series->count = implied ? 1 : (size_t)count;
    if (count < 1 || (implied && (!may_imply || tiff->pages[first].offset < 0)) ||
        !(series->pages = calloc(series->count, sizeof *series->pages)))
        return false;
    bool alike = true;
    for (size_t i = 0; i < series->count; i++)
        alike &= pages_are_alike(&tiff->pages[first], &tiff->pages[series->pages[i] = first + i]) &&
                 !tiff->pages[first + i].taken;
    if (!alike)
        free(series->pages);
    return alike;
}

static bool description_refuse(struct tiff *tiff, const char *writer)
{
    return remarks_add(
        &tiff->input->remarks, REMARK_OMISSION, tiff->failure,
        "%s: its pages are not those that its %s description gives, and are read as they are",
        tiff->file->path, writer);
}

static int64_t imagej_number(const char *description, const char *key)
{
    const char *found = strstr(description, key);
    const long number = found ? strtol(found + strlen(key), NULL, 10) : 1;
    return number > 0 && number <= INT32_MAX ? number : 1;
}

// Past 4 GiB, only the first page has a directory. MetaMorph's stacks are always so.
static bool imagej_find(struct tiff *tiff, const char *description)
{
    const int64_t frames = imagej_number(description, "\nframes="),
                  slices = imagej_number(description, "\nslices=");
    int64_t channels = imagej_number(description, "\nchannels=");
    const int64_t images =
        tiff->stack_planes > 0 ? tiff->stack_planes : imagej_number(description, "\nimages=");
    if (channels == tiff->pages->layout.samples && frames * slices == images)
        channels = 1;
    struct series series = {0};
    if (frames * slices <= images && frames * slices * channels == images) {
        series_add_axis(&series, "T", frames);
        series_add_axis(&series, "Z", slices);
        series_add_axis(&series, "C", channels);
    } else {
        series_add_axis(&series, "I", images);
    }
    if (images == 1)
        return true;
    return run_take(&series, tiff, 0, images, tiff->page_count == 1) &&
                   series_complete(&series, tiff)
               ? series_add(tiff, &series)
               : description_refuse(tiff, tiff->stack_planes > 0 ? "MetaMorph" : "ImageJ");
}

// {"shape": [2, 3], ...}, or from older versions shape=(2, 3). Returns where the extents begin.
static const char *shape_find(const char *description)
{
    const char *key = !description                             ? NULL
                      : *description == '{'                    ? strstr(description, "\"shape\"")
                      : strncmp(description, "shape=", 6) == 0 ? description
                                                               : NULL;
    return key ? strpbrk(key, "[(") : NULL;
}

static bool shaped_find(struct tiff *tiff, size_t first, const char *text)
{
    static const char letters[] =
        "A\0B\0C\0D\0E\0F\0G\0H\0I\0J\0K\0L\0M\0N\0O\0P\0Q\0R\0S\0T\0U\0V\0W\0X\0Y\0Z";
    const struct page *page = &tiff->pages[first];
    struct series series = {0};
    for (char *end = (char *)text;
         series.rank < AXF_MAX_RANK - PAGE_AXES && *end && strchr("[(,", *end); series.rank++) {
        const char *start = end + 1;
        series.shape[series.rank] = strtoll(start, &end, 10);
        if (end == start)
            break;
    }
    const char *axes = strstr(page->description, "\"axes\": \"");
    axes = axes ? axes + strlen("\"axes\": \"") : "";
    for (int axis = 0;
         strspn(axes, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == (size_t)series.rank && axis < series.rank;
         axis++)
        series.axes[axis] = letters + (ptrdiff_t)2 * (axes[axis] - 'A');

    axf_view view;
    const double elements = (double)page->layout.width * page->layout.height * page->layout.samples;
    if (!view_from_header(&view, AXF_U8, (uint64_t)series.rank, series.shape, tiff->failure) ||
        packed_bytes(&view) == 0)
        return description_refuse(tiff, "tifffile");
    int64_t within = view_count_elements(&view);
    while (series.page_axes < series.rank && (double)within > elements)
        within /= series.shape[series.page_axes++];
    return (double)within == elements &&
                   run_take(&series, tiff, first, view_count_elements(&view) / within,
                            strstr(page->description, "\"truncated\": true"))
               ? series_add(tiff, &series)
               : description_refuse(tiff, "tifffile");
}

// All the pages that are like this one.
static bool alike_find(struct tiff *tiff, size_t first)
{
    struct series series = {.pages = calloc(tiff->page_count - first, sizeof *series.pages)};
    if (!series.pages)
        return failure_no_memory(tiff->failure);
    for (size_t i = first; i < tiff->page_count; i++)
        if (!tiff->pages[i].taken && pages_are_alike(&tiff->pages[first], &tiff->pages[i]))
            series.pages[series.count++] = i;
    series_add_axis(&series, "I", (int64_t)series.count);
    series_complete(&series, tiff);
    return series_add(tiff, &series);
}

// Those that no description has taken. If there is nothing else, they are what the file holds.
static bool auxiliaries_pass(struct tiff *tiff, size_t first_tensor)
{
    size_t count = tiff->child_count, others = tiff->input->tensor_count - first_tensor;
    for (const struct page *page = tiff->pages; page < tiff->pages + tiff->page_count; page++) {
        count += page->auxiliary && !page->taken;
        others += !page->auxiliary;
    }
    for (struct page *page = tiff->pages; others > 0 && page < tiff->pages + tiff->page_count;
         page++)
        page->taken |= page->auxiliary;
    return count == 0 || others == 0 ||
           remarks_add(&tiff->input->remarks, REMARK_OMISSION, tiff->failure,
                       "%s: left out, as thumbnails, overviews or masks: %zu of its pages",
                       tiff->file->path, count);
}

bool series_find(struct tiff *tiff)
{
    const size_t first_tensor = tiff->input->tensor_count;
    const char *description = tiff->pages->description ? tiff->pages->description : "";
    bool added = true;
    if (strstr(description, "<OME"))
        added = ome_series_find(tiff, description);
    else if (strncmp(description, "ImageJ=", 7) == 0 || tiff->stack_planes > 0)
        added = imagej_find(tiff, description);
    for (size_t i = 0; added && i < tiff->page_count; i++)
        if (!tiff->pages[i].taken && shape_find(tiff->pages[i].description))
            added = shaped_find(tiff, i, shape_find(tiff->pages[i].description));
    added = added && auxiliaries_pass(tiff, first_tensor);
    for (size_t i = 0, layouts = 0; added && i < tiff->page_count; i++)
        if (!tiff->pages[i].taken)
            added = ++layouts <= LAYOUT_LIMIT
                        ? alike_find(tiff, i)
                        : failure_set(tiff->failure, "its pages are of more than %d shapes",
                                      LAYOUT_LIMIT);
    return added;
}
