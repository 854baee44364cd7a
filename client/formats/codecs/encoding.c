#include "client/formats/codecs/encoding.h"

#include <stdalign.h>
#include <string.h>

enum {
    BATCH_BYTES = 1 << 15 // of blocks, which then stay in the first cache
};

int64_t encoding_bytes(const struct encoding *encoding, int64_t count)
{
    return (count / encoding->elements + (count % encoding->elements > 0)) * encoding->bytes;
}

static void halves_swap(uint8_t *blocks, int64_t count, const struct encoding *encoding)
{
    for (int64_t i = 0; i < count; i++) {
        uint8_t *half = blocks + i * encoding->bytes + encoding->halves_at;
        for (int j = 0; j < encoding->halves; j++, half += 2) {
            uint8_t first = half[0];
            half[0] = half[1];
            half[1] = first;
        }
    }
}

static bool blocks_read(void *elements, const struct encoded *encoded, int64_t first, int64_t count,
                        struct failure *failure)
{
    const struct encoding *encoding = encoded->encoding;
    alignas(uint64_t) uint8_t blocks[BATCH_BYTES];
    if (!file_read_data(blocks, encoded->file, encoded->offset + first * encoding->bytes,
                        (size_t)(count * encoding->bytes), failure))
        return false;
    if (encoded->big_endian)
        halves_swap(blocks, count, encoding);
    encoding->decode(elements, blocks, count, encoding);
    return true;
}

bool encoded_read(void *elements, const struct encoded *encoded, int64_t first, int64_t count,
                  struct failure *failure)
{
    const struct encoding *encoding = encoded->encoding;
    if (encoding->prepare && !encoding->prepare(encoding, failure))
        return false;
    const int64_t size = (int64_t)axf_dtype_size(encoding->dtype), length = encoding->elements;
    for (int64_t done = 0, taken; done < count; done += taken) {
        char *to = (char *)elements + done * size;
        const int64_t block = (first + done) / length, skipped = (first + done) % length;
        if (skipped == 0 && count - done >= length) {
            int64_t whole = (count - done) / length, most = BATCH_BYTES / encoding->bytes;
            taken = (whole < most ? whole : most) * length;
            if (!blocks_read(to, encoded, block, taken / length, failure))
                return false;
        } else {
            alignas(uint64_t) char one[ENCODING_MAX_BLOCK_BYTES];
            taken = length - skipped < count - done ? length - skipped : count - done;
            if (!blocks_read(one, encoded, block, 1, failure))
                return false;
            memcpy(to, one + skipped * size, (size_t)(taken * size));
        }
    }
    return true;
}
