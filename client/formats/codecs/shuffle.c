// A shuffle stores the first byte of every element, then the second, and so on. Bitshuffle then
// does the same with the bits of those bytes. No library that Debian keeps exports either.
#include "client/formats/codecs/filters.h"

#include "client/formats/codecs/encoding.h"

#include <string.h>

// With a constant size it is vectorised.
static inline __attribute__((always_inline)) void
bytes_interleave(unsigned char *restrict to, const unsigned char *restrict from, size_t count,
                 size_t size)
{
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < size; byte++)
            to[i * size + byte] = from[byte * count + i];
}

void bytes_unshuffle(unsigned char *restrict to, const unsigned char *restrict from, size_t count,
                     size_t element_bytes)
{
    if (element_bytes == 1)
        memcpy(to, from, count);
    else if (element_bytes == 2)
        bytes_interleave(to, from, count, 2);
    else if (element_bytes == 4)
        bytes_interleave(to, from, count, 4);
    else if (element_bytes == 8)
        bytes_interleave(to, from, count, 8);
    else
        bytes_interleave(to, from, count, element_bytes);
}

// Four matrices of bits side by side, each with a word of every row.
typedef uint64_t words __attribute__((vector_size(32)));

// Takes eight words as the rows of a matrix of bits, or of bytes, and transposes it.
static inline __attribute__((always_inline)) void words_transpose(words rows[8], int unit)
{
    for (int distance = 4; distance > 0; distance /= 2) {
        const int shift = distance * unit;
        const uint64_t mask = UINT64_MAX / ((UINT64_C(1) << shift) + 1);
        for (int row = 0; row < 8; row++) {
            if (row & distance)
                continue;
            const words differing = (rows[row] >> shift ^ rows[row + distance]) & mask;
            rows[row + distance] ^= differing;
            rows[row] ^= differing << shift;
        }
    }
}

// Gives 8 bytes for each of `width` bytes of eight rows, which lie `pitch` apart.
static inline __attribute__((always_inline)) void planes_join(unsigned char *restrict to,
                                                              const unsigned char *restrict from,
                                                              size_t pitch, size_t width)
{
    words rows[8] = {0};
    for (int bit = 0; bit < 8; bit++)
        memcpy(&rows[bit], from + bit * pitch, width);
    words_transpose(rows, 1);
    words_transpose(rows, 8);
    for (size_t i = 0; i < width; i++)
        memcpy(to + 8 * i, (unsigned char *)&rows[i % 8] + i / 8 * 8, 8);
}

static inline void planes_unshuffle(unsigned char *restrict to, const unsigned char *restrict from,
                                    size_t count, size_t element_bytes)
{
    const size_t pitch = count / 8, whole = pitch / sizeof(words) * sizeof(words);
    for (size_t byte = 0; byte < element_bytes; byte++, to += count, from += count) {
        for (size_t i = 0; i < whole; i += sizeof(words))
            planes_join(to + 8 * i, from + i, pitch, sizeof(words));
        if (whole < pitch)
            planes_join(to + 8 * whole, from + whole, pitch, pitch - whole);
    }
}

AVX2_FUNCTION static void planes_unshuffle_avx2(unsigned char *restrict to,
                                                const unsigned char *restrict from, size_t count,
                                                size_t element_bytes)
{
    planes_unshuffle(to, from, count, element_bytes);
}

void bits_unshuffle(unsigned char *restrict to, const unsigned char *restrict from, size_t count,
                    size_t element_bytes)
{
    (CPU_HAS_AVX2() ? planes_unshuffle_avx2 : planes_unshuffle)(to, from, count, element_bytes);
}
