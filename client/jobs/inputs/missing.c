// --missing for tensors that are no tables: a decoder that turns those elements into NaN, and
// integers into f64, which has NaN.
#include "client/formats/table/missing.h"
#include "client/common/number.h"
#include "client/common/shape.h"
#include "client/jobs/inputs/inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_ELEMENTS = 8192
};

struct blocks {
    struct missing missing;
    uint64_t stored[BLOCK_ELEMENTS];
    uint64_t marked[BLOCK_ELEMENTS];
};

struct marker {
    struct decoder decoder;
    struct input_tensor source;
    const struct input_options *options;
    struct blocks *blocks; // only between the first read and the last
    size_t size, given;    // of the marked block's bytes
    bool ended;
};

static axf_dtype dtype_marked(axf_dtype stored)
{
    return dtype_is_float(stored) ? stored : AXF_F64;
}

static void bytes_reverse(unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size / 2; i++) {
        unsigned char byte = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = byte;
    }
}

static bool element_mark(void *marked, unsigned char *stored, const struct marker *marker,
                         struct failure *failure)
{
    const struct missing *missing = &marker->blocks->missing;
    axf_dtype dtype = marker->source.view.dtype;
    if (marker->source.view.byte_order == AXF_BIG_ENDIAN)
        bytes_reverse(stored, missing->element_bytes);
    if (dtype == AXF_BOOL)
        *stored = *stored != 0;
    if (missing_has_element(missing, stored)) {
        number_store_special(marked, dtype_marked(dtype), NAN);
    } else if (dtype_is_float(dtype)) {
        memcpy(marked, stored, missing->element_bytes);
    } else {
        long double exact = number_load(dtype, stored);
        *(double *)marked = (double)exact;
        if (*(double *)marked != exact)
            return failure_set(failure,
                               "{missing} makes integers f64, which cannot hold %.0Lf; leave the "
                               "missing values out with a mask",
                               exact);
    }
    return true;
}

static bool block_mark(struct marker *marker, struct failure *failure)
{
    struct blocks *blocks = marker->blocks;
    unsigned char *stored = (unsigned char *)blocks->stored;
    size_t width = blocks->missing.element_bytes, size = 0;
    for (ssize_t count = 1; count > 0 && size < BLOCK_ELEMENTS * width; size += (size_t)count)
        if ((count = input_read(stored + size, &marker->source, BLOCK_ELEMENTS * width - size,
                                failure)) < 0)
            return false;
    if (size % width != 0)
        return failure_set(failure, "the stream ends within an element");
    size_t marked_width = axf_dtype_size(dtype_marked(marker->source.view.dtype));
    marker->size = size / width * marked_width;
    marker->given = 0;
    marker->ended = size == 0;
    for (size_t i = 0; i < size / width; i++)
        if (!element_mark((char *)blocks->marked + i * marked_width, stored + i * width, marker,
                          failure))
            return false;
    return true;
}

static bool marker_begin(struct marker *marker, struct failure *failure)
{
    marker->blocks = malloc(sizeof *marker->blocks);
    if (!marker->blocks)
        return failure_no_memory(failure);
    return missing_parse(&marker->blocks->missing, marker->options->missing,
                         marker->source.view.dtype, failure) &&
           checksum_verify(&marker->source, marker->options, failure);
}

static ssize_t marker_read(void *bytes, struct decoder *decoder, size_t size,
                           struct failure *failure)
{
    struct marker *marker = (struct marker *)decoder;
    if (!marker->ended && marker->given == marker->size &&
        !((marker->blocks || marker_begin(marker, failure)) && block_mark(marker, failure)))
        return -1;
    if (marker->ended) {
        free(marker->blocks);
        marker->blocks = NULL;
        return 0;
    }
    size_t count = marker->size - marker->given < size ? marker->size - marker->given : size;
    memcpy(bytes, (char *)marker->blocks->marked + marker->given, count);
    marker->given += count;
    return (ssize_t)count;
}

static void marker_close(struct decoder *decoder)
{
    struct marker *marker = (struct marker *)decoder;
    if (marker->source.decoder)
        marker->source.decoder->close(marker->source.decoder);
    free(marker->source.cause);
    free(marker->blocks);
    free(marker);
}

bool input_mark_missing(struct input_tensor *tensor, const struct input *input,
                        struct failure *failure)
{
    if (tensor->cause || tensor->tabular || tensor->declarative)
        return true;
    axf_view view = tensor->view;
    view.dtype = dtype_marked(view.dtype);
    view.byte_order = AXF_NATIVE_ENDIAN;
    view.offset = 0;
    int64_t growth = (int64_t)(axf_dtype_size(view.dtype) / axf_dtype_size(tensor->view.dtype));
    for (int axis = 0; axis < view.rank; axis++)
        if (__builtin_mul_overflow(view.strides[axis], growth, &view.strides[axis]))
            return failure_set(failure, "its shape is too large");
    struct marker *marker = malloc(sizeof *marker);
    if (!marker)
        return failure_no_memory(failure);
    *marker = (struct marker){.decoder = {.read = marker_read, .close = marker_close},
                              .source = *tensor,
                              .options = &input->options};
    tensor->view = view;
    tensor->decoder = &marker->decoder;
    tensor->streamed = true;
    tensor->checksum.size = 0;
    return true;
}
