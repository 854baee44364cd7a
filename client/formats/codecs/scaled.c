#include "client/formats/codecs/scaled.h"

#include "client/formats/codecs/parallel.h"

#include <stdlib.h>

enum {
    WINDOW_SCALES = 2048
};

struct scaled_decoder {
    struct parallel_decoder parallel;
    struct scaling scaling;
    int64_t strides[AXF_MAX_RANK]; // of the scales, in elements
    int64_t scale_count;
};

// The scales that one thread has at hand.
struct window {
    int64_t first, count;
    float scales[WINDOW_SCALES];
};

static bool window_load(struct window *window, const struct scaled_decoder *decoder, int64_t first,
                        struct failure *failure)
{
    const struct scaling *scaling = &decoder->scaling;
    const int64_t left = decoder->scale_count - first;
    window->first = first;
    window->count = left < WINDOW_SCALES ? left : WINDOW_SCALES;
    if (!encoded_read(window->scales, &scaling->scales, first, window->count, failure))
        return false;
    for (int64_t i = 0; i < window->count; i++)
        window->scales[i] = window->scales[i] * scaling->factor / scaling->divisor;
    return true;
}

// The index of a row's first scale.
static int64_t row_locate(const struct scaled_decoder *decoder, int64_t row)
{
    const struct scaling *scaling = &decoder->scaling;
    int64_t index = 0;
    for (int axis = scaling->rank - 2; axis >= 0; axis--) {
        index += row % scaling->shape[axis] / scaling->blocks[axis] * decoder->strides[axis];
        row /= scaling->shape[axis];
    }
    return index;
}

static bool scaled_decode(void *elements, const struct parallel_decoder *parallel, int64_t first,
                          int64_t count, struct failure *failure)
{
    const struct scaled_decoder *decoder = (const struct scaled_decoder *)parallel;
    const struct scaling *scaling = &decoder->scaling;
    if (!encoded_read(elements, &scaling->weights, first, count, failure))
        return false;
    const int64_t columns = scaling->shape[scaling->rank - 1];
    const int64_t block = scaling->blocks[scaling->rank - 1];
    struct window window;
    window.first = window.count = 0;
    float *next = elements, *const end = next + count;
    for (int64_t row = first / columns, column = first % columns; next < end; row++, column = 0) {
        int64_t index = row_locate(decoder, row) + column / block;
        for (int64_t run = block - column % block; column < columns && next < end;
             index++, run = block) {
            if ((index < window.first || index >= window.first + window.count) &&
                !window_load(&window, decoder, index, failure))
                return false;
            const float scale = window.scales[index - window.first];
            run = run < columns - column ? run : columns - column;
            run = run < end - next ? run : end - next;
            for (int64_t i = 0; i < run; i++)
                next[i] *= scale;
            next += run;
            column += run;
        }
    }
    return true;
}

struct decoder *scaled_decoder_create(const struct scaling *scaling)
{
    struct scaled_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    *decoder =
        (struct scaled_decoder){.parallel = {parallel_calls, 1, sizeof(float), scaled_decode, 0},
                                .scaling = *scaling,
                                .scale_count = 1};
    for (int axis = scaling->rank - 1; axis >= 0; axis--) {
        decoder->strides[axis] = decoder->scale_count;
        decoder->scale_count *=
            (scaling->shape[axis] + scaling->blocks[axis] - 1) / scaling->blocks[axis];
        decoder->parallel.count *= scaling->shape[axis];
    }
    return &decoder->parallel.decoder;
}
