// Elements that a model has as protobuf's numbers, and not as raw bytes. A narrow float is there as
// its bits.
#include "client/formats/onnx/onnx.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct numbers_decoder {
    struct decoder decoder;
    struct repeated numbers;
    const struct encoding *encoding;
    int64_t left; // bytes
    size_t width; // of what one number gives
    size_t given; // of those bytes
    alignas(uint64_t) uint8_t block[sizeof(uint64_t)];
};

static bool block_take(struct numbers_decoder *decoder)
{
    uint64_t number;
    if (!repeated_take(&number, &decoder->numbers))
        return false;
    if (decoder->encoding)
        decoder->encoding->decode(decoder->block, &(uint8_t){(uint8_t)number}, 1,
                                  decoder->encoding);
    else
        memcpy(decoder->block, &number, sizeof number);
    decoder->given = 0;
    return true;
}

static ssize_t count_refuse(const char *comparison, struct failure *failure)
{
    failure_set(failure, "it has %s numbers than its shape needs", comparison);
    return -1;
}

static ssize_t numbers_read(void *bytes, struct decoder *base, size_t size, struct failure *failure)
{
    struct numbers_decoder *decoder = (struct numbers_decoder *)base;
    if (decoder->left == 0)
        return block_take(decoder) ? count_refuse("more", failure) : 0;
    size = (int64_t)size < decoder->left ? size : (size_t)decoder->left;
    for (size_t i = 0; i < size; i++) {
        if (decoder->given == decoder->width && !block_take(decoder))
            return count_refuse("fewer", failure);
        ((uint8_t *)bytes)[i] = decoder->block[decoder->given++];
    }
    decoder->left -= (int64_t)size;
    return (ssize_t)size;
}

static void numbers_close(struct decoder *decoder)
{
    free(decoder);
}

struct decoder *numbers_decoder_create(struct repeated numbers, axf_dtype dtype,
                                       const struct encoding *encoding, int64_t bytes)
{
    struct numbers_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    const size_t width = axf_dtype_size(dtype) * (size_t)(encoding ? encoding->elements : 1);
    *decoder = (struct numbers_decoder){.decoder = {.read = numbers_read, .close = numbers_close},
                                        .numbers = numbers,
                                        .encoding = encoding,
                                        .left = bytes,
                                        .width = width,
                                        .given = width};
    return &decoder->decoder;
}
