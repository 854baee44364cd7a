// A matrix as a picture in shades of grey, to look at. It cannot be read back.
#include "client/common/number.h"
#include "client/common/shape.h"
#include "client/formats/format.h"
#include "client/formats/library.h"
#include "client/formats/output.h"

#include <inttypes.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>

#define PNG_SYMBOLS(X) X(png_image_write_to_stdio)
LIBRARY(libpng, PNG, PNG_SYMBOLS);

enum {
    SIDE_LIMIT = 32767,
    MOST_SAMPLES = 1 << 18,
    CLIPPED_ONE_IN = 200 // at each end, so that a few hot pixels do not turn the rest black
};

struct shades {
    double black, white;
};

static bool png_accept(const struct output_tensor *tensor, struct failure *failure)
{
    if (dtype_is_float(tensor->dtype) && axf_dtype_size(tensor->dtype) < 4)
        return failure_set(
            failure, "a picture is not made of %s; widen it to f32 with reduce max --axis '()'",
            dtype_word((enum dtype)tensor->dtype));
    char shape[SHAPE_TEXT_BYTES];
    return (tensor->rank == 2 && tensor->bytes > 0 && tensor->shape[0] <= SIDE_LIMIT &&
            tensor->shape[1] <= SIDE_LIMIT) ||
           failure_set(
               failure,
               "a picture is of a matrix with 1 to %d rows and columns, and this has the shape %s",
               SIDE_LIMIT, shape_format(shape, tensor->shape, tensor->rank));
}

static double pixel_get(const struct output_tensor *tensor, int64_t place)
{
    return (double)number_load(tensor->dtype, (const char *)tensor->data +
                                                  place * (int64_t)axf_dtype_size(tensor->dtype));
}

static int number_compare(const void *first, const void *second)
{
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

// Where nearly all are alike, they span the least and the greatest instead.
static struct shades shades_find(const struct output_tensor *tensor, int64_t count, double *samples)
{
    struct shades all = {INFINITY, -INFINITY};
    const int64_t step = count / MOST_SAMPLES + 1;
    size_t taken = 0;
    for (int64_t place = 0, finite = 0; place < count; place++) {
        const double pixel = pixel_get(tensor, place);
        if (!isfinite(pixel))
            continue;
        all = (struct shades){fmin(all.black, pixel), fmax(all.white, pixel)};
        if (finite++ % step == 0)
            samples[taken++] = pixel;
    }
    if (taken == 0)
        return (struct shades){0, 1};
    qsort(samples, taken, sizeof *samples, number_compare);
    const struct shades most = {samples[taken / CLIPPED_ONE_IN],
                                samples[taken - 1 - taken / CLIPPED_ONE_IN]};
    return most.black < most.white ? most : all;
}

static bool png_print(FILE *stream, const struct output_tensor *tensor, size_t count,
                      struct failure *failure)
{
    (void)count;
    const int64_t pixels = tensor->shape[0] * tensor->shape[1];
    double *samples = malloc(MOST_SAMPLES * sizeof *samples);
    uint8_t(*greys)[2] = malloc((size_t)pixels * sizeof *greys); // with their opacity
    bool done = samples && greys && library_load(&libpng_library, failure);
    if (!samples || !greys)
        failure_no_memory(failure);
    const struct shades shades = done ? shades_find(tensor, pixels, samples) : (struct shades){0};
    for (int64_t place = 0; done && place < pixels; place++) {
        const double pixel = pixel_get(tensor, place);
        const double part = (pixel / 2 - shades.black / 2) / (shades.white / 2 - shades.black / 2);
        greys[place][0] = (uint8_t)lround(UINT8_MAX * fmin(fmax(part, 0), 1));
        greys[place][1] = isnan(pixel) ? 0 : UINT8_MAX;
    }
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)tensor->shape[1],
                       .height = (png_uint_32)tensor->shape[0],
                       .format = PNG_FORMAT_GA};
    done = done && (libpng.png_image_write_to_stdio(&image, stream, false, greys, 0, NULL) ||
                    failure_set(failure, "cannot write: %s", image.message));
    free(greys);
    free(samples);
    return done;
}

const struct writer png_writer = {
    .extensions = {".png"}, .single = true, .accept = png_accept, .print = png_print};
const struct format png_format = {.name = "a PNG image", .writer = &png_writer};
