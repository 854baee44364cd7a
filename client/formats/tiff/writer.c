// A tensor's last two axes are a page, and the first page's description has its shape and its key,
// as tifffile writes them. All the elements come before the directories, since readers may take a
// stack to be contiguous.
#include "client/common/shape.h"
#include "client/formats/format.h"
#include "client/formats/output.h"
#include "client/formats/tiff/library.h"

#include <errno.h>
#include <json.h>
#include <string.h>
#include <unistd.h>

enum {
    HEADER_BYTES = 16,
    STRIP_BYTES = 64 << 20,
    DIRECTORY_BYTES = 1024 // at most, for each page
};

static int64_t extent_from_end(const struct output_tensor *tensor, int place)
{
    return tensor->rank >= place ? tensor->shape[tensor->rank - place] : 1;
}

static int64_t page_bytes(const struct output_tensor *tensor)
{
    return extent_from_end(tensor, 1) * extent_from_end(tensor, 2) *
           (int64_t)axf_dtype_size(tensor->dtype);
}

static bool tiff_accept(const struct output_tensor *tensor, struct failure *failure)
{
    char shape[SHAPE_TEXT_BYTES];
    return output_accept_numpy(tensor, failure) &&
           ((tensor->bytes > 0 && extent_from_end(tensor, 1) <= INT32_MAX / 8 &&
             extent_from_end(tensor, 2) <= INT32_MAX) ||
            failure_set(failure, "'%s' has the shape %s, which a TIFF file cannot hold",
                        tensor->key, shape_format(shape, tensor->shape, tensor->rank)));
}

static bool description_set(TIFF *tiff, const struct output_tensor *tensor)
{
    json_object *description = json_object_new_object(), *shape = json_object_new_array();
    for (int axis = 0; shape && axis < tensor->rank; axis++)
        json_object_array_add(shape, json_object_new_int64(tensor->shape[axis]));
    const bool set =
        description && json_object_object_add(description, "shape", shape) == 0 &&
        json_object_object_add(description, "name", json_object_new_string(tensor->key)) == 0 &&
        libtiff.TIFFSetField(
            tiff, TIFFTAG_IMAGEDESCRIPTION,
            json_object_to_json_string_ext(description, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(description);
    return set;
}

// The tensor's elements begin at `start` in the file, and this page's at `place` among them.
static bool page_write(TIFF *tiff, const struct output_tensor *tensor, int64_t start, int64_t place)
{
    const int64_t size = (int64_t)axf_dtype_size(tensor->dtype),
                  pitch = extent_from_end(tensor, 1) * size;
    const int64_t height = extent_from_end(tensor, 2), most = STRIP_BYTES / pitch + 1,
                  rows = most < height ? most : height;
    const enum dtype_kind kind = dtype_kind((enum dtype)tensor->dtype);
    bool written = libtiff.TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)(pitch / size)) &&
                   libtiff.TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)height) &&
                   libtiff.TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)rows) &&
                   libtiff.TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, (int)(8 * size)) &&
                   libtiff.TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) &&
                   libtiff.TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                                        kind == KIND_FLOAT    ? SAMPLEFORMAT_IEEEFP
                                        : kind == KIND_SIGNED ? SAMPLEFORMAT_INT
                                                              : SAMPLEFORMAT_UINT) &&
                   (place > 0 || description_set(tiff, tensor));
    for (int64_t row = 0; written && row < height; row += rows) {
        tiff_append_at(tiff, start + place + row * pitch);
        written = libtiff.TIFFWriteRawStrip(
                      tiff, (uint32_t)(row / rows), (char *)tensor->data + place + row * pitch,
                      (height - row < rows ? height - row : rows) * pitch) >= 0;
    }
    tiff_append_at(tiff, 0);
    return written && libtiff.TIFFWriteDirectory(tiff);
}

static int64_t bytes_align(int64_t bytes)
{
    return (bytes + HEADER_BYTES - 1) / HEADER_BYTES * HEADER_BYTES;
}

static bool tiff_print(FILE *stream, const struct output_tensor *tensors, size_t count,
                       struct failure *failure)
{
    const struct output_tensor *end = tensors + count;
    int64_t elements = HEADER_BYTES, directories = 0, start = HEADER_BYTES;
    for (const struct output_tensor *tensor = tensors; tensor < end; tensor++) {
        elements += bytes_align(tensor->bytes);
        directories += tensor->bytes / page_bytes(tensor) * DIRECTORY_BYTES + NAME_LIMIT;
    }
    TIFF *tiff =
        tiff_open(fileno(stream), 0, elements + directories > UINT32_MAX ? "w8" : "w", failure);
    bool written = tiff && (ftruncate(fileno(stream), elements) == 0 ||
                            failure_set(failure, "cannot write: %s", strerror(errno)));
    for (const struct output_tensor *tensor = tensors; tensor < end;
         start += bytes_align(tensor++->bytes))
        for (int64_t place = 0; written && place < tensor->bytes; place += page_bytes(tensor))
            written = page_write(tiff, tensor, start, place) || tiff_fail(failure, "cannot write");
    tiff_close(tiff);
    return written;
}

const struct writer tiff_writer = {
    .extensions = {".tif", ".tiff"}, .unicode = true, .accept = tiff_accept, .print = tiff_print};
