// FITS. cfitsio reads the headers, and the tiles of compressed images; plain images are read in
// place. An image is named by the number of its unit, and its EXTNAME is its title.
#include "client/formats/arrays/grid.h"
#include "client/formats/format.h"
#include "client/formats/library.h"

#include <fitsio.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define CFITSIO_SYMBOLS(X) \
    X(fits_open_diskfile) X(fits_close_file) X(fits_movabs_hdu) X(fits_get_img_paramll) \
    X(fits_get_hduaddrll) X(fits_is_compressed_image) X(fits_read_key) X(fits_set_bscale) \
    X(fits_read_subset) X(fits_get_errstatus) X(fits_clear_errmsg)
// clang-format on
LIBRARY(cfitsio, CFITSIO, CFITSIO_SYMBOLS);

static const struct pixel {
    int bits; // BITPIX
    axf_dtype dtype;
    int type;
} pixels[] = {{8, AXF_U8, TBYTE},       {16, AXF_I16, TSHORT},  {32, AXF_I32, TINT},
              {64, AXF_I64, TLONGLONG}, {-32, AXF_F32, TFLOAT}, {-64, AXF_F64, TDOUBLE}};

struct image {
    fitsfile *fits;
    int number; // from 1
    const struct pixel *pixel;
    axf_view view;
};

static bool status_check(int status, struct failure *failure)
{
    char text[FLEN_STATUS];
    if (status == 0)
        return true;
    cfitsio.fits_get_errstatus(status, text);
    cfitsio.fits_clear_errmsg();
    return failure_set(failure, "cfitsio cannot read it: %s", text);
}

static fitsfile *fits_open(const struct input_file *file, struct failure *failure)
{
    fitsfile *fits = NULL;
    int status = 0;
    cfitsio.fits_open_diskfile(&fits, file_descriptor_path((char[DESCRIPTOR_PATH_BYTES]){0}, file),
                               READONLY, &status);
    return status_check(status, failure) ? fits : NULL;
}

static void fits_close(void *fits)
{
    cfitsio.fits_close_file(fits, &(int){0});
}

// The value stays as it is if there is no such key.
static bool key_read(void *value, fitsfile *fits, int type, const char *key)
{
    union {
        double real;
        LONGLONG whole;
        char text[FLEN_VALUE];
    } read;
    int status = 0;
    cfitsio.fits_read_key(fits, type, key, &read, NULL, &status);
    cfitsio.fits_clear_errmsg();
    if (status == 0)
        memcpy(value, &read, type == TSTRING ? FLEN_VALUE : 8);
    return status == 0;
}

// ---- Compressed images. Each worker opens the file for itself.

struct tiles {
    struct grid grid;
    struct input_file *file;
    int number, type;
};

static bool tiles_load(struct grid *grid, const int64_t *index, struct worker *worker, bool *absent,
                       struct failure *failure)
{
    (void)absent;
    const struct tiles *tiles = (struct tiles *)grid;
    int status = 0;
    if (!worker->handle) {
        if (!(worker->handle = fits_open(tiles->file, failure)))
            return false;
        cfitsio.fits_movabs_hdu(worker->handle, tiles->number, NULL, &status);
        cfitsio.fits_set_bscale(worker->handle, 1, 0, &status);
    }
    const axf_dtype dtype = grid->values.stored;
    const int rank = (int)grid->array.whole.rank;
    long first[AXF_MAX_RANK], last[AXF_MAX_RANK], steps[AXF_MAX_RANK];
    int64_t shape[AXF_MAX_RANK], strides[AXF_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const int64_t chunk = grid->array.chunk[axis],
                      left = grid->array.whole.shape[axis] - index[axis] * chunk;
        shape[axis] = left < chunk ? left : chunk;
        strides[axis] = grid->strides[axis] / (int64_t)axf_dtype_size(dtype);
        first[rank - 1 - axis] = index[axis] * chunk + 1;
        last[rank - 1 - axis] = index[axis] * chunk + shape[axis];
        steps[axis] = 1;
    }
    if (!chunk_bytes_resize(&worker->bytes, 2 * (size_t)grid->chunk_bytes, failure))
        return false;
    axf_view packed;
    axf_view_init(&packed, dtype, rank, shape);
    packed.offset = grid->chunk_bytes;
    void *null = dtype == AXF_F32   ? (void *)&(float){NAN}
                 : dtype == AXF_F64 ? (void *)&(double){NAN}
                                    : NULL;
    cfitsio.fits_read_subset(worker->handle, tiles->type, first, last, steps, null,
                             worker->bytes.data + packed.offset, &(int){0}, &status);
    if (status == 0)
        elements_copy(worker->bytes.data, strides, worker->bytes.data, &packed);
    return status_check(status, failure);
}

// A tile is usually one row, so a chunk takes several.
static bool tiles_create(struct grid **grid, const struct image *image, struct input_file *file,
                         struct failure *failure)
{
    static const struct grid_calls calls = {.load = tiles_load, .dismiss = fits_close};
    struct tiles *tiles = malloc(sizeof *tiles);
    if (!(*grid = (struct grid *)tiles))
        return failure_no_memory(failure);
    *tiles = (struct tiles){.file = file, .number = image->number, .type = image->pixel->type};
    const axf_view *view = &image->view;
    int64_t chunk[AXF_MAX_RANK];
    chunk_of_rows(chunk, view);
    for (int axis = 0; axis < view->rank; axis++) {
        char key[FLEN_KEYWORD];
        LONGLONG tile = 1;
        snprintf(key, sizeof key, "ZTILE%d", (int)view->rank - axis);
        key_read(&tile, image->fits, TLONGLONG, key);
        if (tile > 0 && chunk[axis] < view->shape[axis])
            chunk[axis] = tile > chunk[axis] ? tile : chunk[axis] / tile * tile;
    }
    return grid_init(*grid, &calls, view->dtype, false, view, chunk, failure);
}

// ---- Units

// As astropy applies them.
static bool values_read(struct values *values, const struct image *image, struct failure *failure)
{
    const int bits = image->pixel->bits;
    double scale = 1, zero = 0;
    LONGLONG blank;
    key_read(&scale, image->fits, TDOUBLE, "BSCALE");
    key_read(&zero, image->fits, TDOUBLE, "BZERO");
    if (bits > 0 && (key_read(&blank, image->fits, TLONGLONG, "BLANK") ||
                     key_read(&blank, image->fits, TLONGLONG, "ZBLANK")))
        values_add_missing(values, blank);
    if (bits < 0 || scale != 1 || zero != (bits == 8 ? -128 : ldexp(1, bits - 1)))
        return values_scale(values, scale, zero, true, failure);
    values_turn_sign(values, true);
    return true;
}

// It leaves the view no axes if the unit has no elements.
static bool image_read(struct image *image, struct failure *failure)
{
    int bits = 0, rank = 0, status = 0;
    LONGLONG extents[AXF_MAX_RANK];
    cfitsio.fits_get_img_paramll(image->fits, AXF_MAX_RANK, &bits, &rank, extents, &status);
    int64_t shape[AXF_MAX_RANK];
    for (int axis = 0; rank <= AXF_MAX_RANK && axis < rank; axis++)
        shape[axis] = extents[rank - 1 - axis];
    for (size_t i = 0; i < sizeof pixels / sizeof *pixels; i++)
        image->pixel = pixels[i].bits == bits ? &pixels[i] : image->pixel;
    return status_check(status, failure) &&
           (image->pixel || failure_set(failure, "its BITPIX is %d", bits)) &&
           view_from_header(&image->view, image->pixel->dtype, (uint64_t)rank, shape, failure);
}

static bool image_add(struct input *input, struct input_file *file, const char *name,
                      struct image *image, int64_t offset, struct failure *failure)
{
    const bool compressed = cfitsio.fits_is_compressed_image(image->fits, &(int){0});
    struct values values = values_plain(image->view.dtype, !compressed);
    if (!input->options.raw && !values_read(&values, image, failure))
        return input_add_unreadable(input, file, name, failure);
    if (!compressed) {
        image->view.byte_order = AXF_BIG_ENDIAN;
        image->view.offset = offset;
        return input_add_declared(input, file, name, &image->view, &values, failure);
    }
    struct grid *grid;
    const bool made = tiles_create(&grid, image, file, failure);
    if (made)
        grid->values = values;
    return input_add_grid(input, file, name, grid, made, failure);
}

static bool unit_add(struct input *input, struct input_file *file, struct image *image, int kind,
                     struct failure *failure)
{
    char name[sizeof "-2147483648"], title[FLEN_VALUE] = "";
    snprintf(name, sizeof name, "%d", image->number - 1);
    LONGLONG start = 0, end = 0;
    cfitsio.fits_get_hduaddrll(image->fits, NULL, &start, &end, &(int){0});
    file->used = end;
    if (kind == IMAGE_HDU && !image_read(image, failure))
        return input_add_unreadable(input, file, name, failure);
    if (kind != IMAGE_HDU ||
        (view_count_elements(&image->view) == 0 && end > start)) // random groups
        return failure_set(failure, "it is a table") ||
               input_add_numberless(input, file, name, failure);
    if (image->view.rank == 0)
        return true;
    key_read(title, image->fits, TSTRING, "EXTNAME");
    return image_add(input, file, name, image, start, failure) &&
           (!*title || (input->tensors[input->tensor_count - 1].title = strdup(title)) ||
            failure_no_memory(failure));
}

static bool fits_has_magic(const unsigned char *head, size_t size)
{
    return size >= HEAD_BYTES && memcmp(head, "SIMPLE  = ", HEAD_BYTES) == 0;
}

static bool fits_read(struct input *input, struct input_file *file, struct failure *failure)
{
    const bool among_others = input->many;
    input->many = true;
    if (!file_make_seekable(file, INT64_MAX, failure) || !library_load(&cfitsio_library, failure))
        return false;
    fitsfile *fits =
        file->start == 0 || failure_set(failure, "a FITS file must be the whole of its input")
            ? fits_open(file, failure)
            : NULL;
    bool added = fits != NULL;
    int status = 0, kind;
    for (int number = 1; added && cfitsio.fits_movabs_hdu(fits, number, &kind, &status) == 0;
         number++)
        added =
            unit_add(input, file, &(struct image){.fits = fits, .number = number}, kind, failure);
    if (fits)
        fits_close(fits);
    cfitsio.fits_clear_errmsg();
    added = added &&
            (status == END_OF_FILE || status == UNKNOWN_REC || status_check(status, failure)) &&
            input_remark_tail(input, file, failure);
    file->passed_over = true; // its headers
    return added && input_settle_kind(input, among_others, failure);
}

const struct format fits_format = {.name = "a FITS file",
                                   .extensions = {".fits", ".fit", ".fts", ".fz"},
                                   .has_magic = fits_has_magic,
                                   .scientific = true,
                                   .read = fits_read,
                                   .writer = &fits_writer};
