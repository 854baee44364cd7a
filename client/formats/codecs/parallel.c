#include "client/formats/codecs/parallel.h"

#include "kernels/devices/process_pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    TASK_ELEMENTS = 1 << 15 // a whole number of any encoding's blocks
};

struct round {
    const struct parallel_decoder *decoder;
    char *elements;
    int64_t first, count;
    struct failure *failure;
    atomic_bool failed;
};

static void task_run(void *context, int64_t number)
{
    struct round *round = context;
    const struct parallel_decoder *decoder = round->decoder;
    const int64_t done = number * TASK_ELEMENTS, left = round->count - done;
    struct failure failure;
    if (!round->failed &&
        !decoder->decode(round->elements + done * decoder->element_bytes, decoder,
                         round->first + done, left < TASK_ELEMENTS ? left : TASK_ELEMENTS,
                         &failure) &&
        !atomic_exchange(&round->failed, true))
        *round->failure = failure;
}

static bool elements_decode(void *elements, const struct parallel_decoder *decoder, int64_t count,
                            struct failure *failure)
{
    struct round round = {decoder, elements, decoder->position / decoder->element_bytes,
                          count,   failure,  false};
    pool_run(count > TASK_ELEMENTS ? process_pool() : NULL,
             (count + TASK_ELEMENTS - 1) / TASK_ELEMENTS, task_run, &round);
    return !round.failed;
}

static ssize_t parallel_read(void *bytes, struct decoder *base, size_t size,
                             struct failure *failure)
{
    struct parallel_decoder *decoder = (struct parallel_decoder *)base;
    const int64_t width = decoder->element_bytes, skipped = decoder->position % width;
    const int64_t left = decoder->count * width - decoder->position;
    int64_t taken = left < (int64_t)size ? left : (int64_t)size;
    if (taken <= 0)
        return 0;
    if (skipped == 0 && taken >= width && (uintptr_t)bytes % (uintptr_t)width == 0) {
        taken -= taken % width;
        if (!elements_decode(bytes, decoder, taken / width, failure))
            return -1;
    } else {
        uint64_t one;
        taken = width - skipped < taken ? width - skipped : taken;
        if (!elements_decode(&one, decoder, 1, failure))
            return -1;
        memcpy(bytes, (char *)&one + skipped, (size_t)taken);
    }
    decoder->position += taken;
    return taken;
}

static void parallel_seek(struct decoder *decoder, int64_t position)
{
    ((struct parallel_decoder *)decoder)->position = position;
}

static void parallel_close(struct decoder *decoder)
{
    free(decoder);
}

const struct decoder parallel_calls = {parallel_read, parallel_close, parallel_seek};

// ---- Of an encoding's blocks

struct encoded_decoder {
    struct parallel_decoder parallel;
    struct encoded encoded;
};

static bool encoded_decode(void *elements, const struct parallel_decoder *decoder, int64_t first,
                           int64_t count, struct failure *failure)
{
    return encoded_read(elements, &((const struct encoded_decoder *)decoder)->encoded, first, count,
                        failure);
}

struct decoder *encoded_decoder_create(const struct encoded *encoded, int64_t count)
{
    struct encoded_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    const int64_t size = (int64_t)axf_dtype_size(encoded->encoding->dtype);
    *decoder = (struct encoded_decoder){{parallel_calls, count, size, encoded_decode, 0}, *encoded};
    return &decoder->parallel.decoder;
}
