#include "client/lib/bulk.h"

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

enum {
    SMALLEST_BULK = 4 << 20, // less may still be in a cache when it is read
    LINE_BYTES = 64,
    LINE_VECTORS = LINE_BYTES / sizeof(__m128i),
    PAGE_BYTES = 4096,
    // Two pages side by side keep more of a Xeon's loads in flight. Four are far slower on Zen.
    BLOCK_BYTES = 2 * PAGE_BYTES,
};

static inline void line_stream(char *to, const char *from)
{
    // The address may lie beyond the input, which a prefetch allows and a pointer does not.
    __builtin_prefetch((const void *)((uintptr_t)from + BLOCK_BYTES), 0, 2);
    __m128i vectors[LINE_VECTORS];
    for (int i = 0; i < LINE_VECTORS; i++)
        vectors[i] = _mm_loadu_si128((const __m128i *)from + i);
    for (int i = 0; i < LINE_VECTORS; i++)
        _mm_stream_si128((__m128i *)to + i, vectors[i]);
}

// Returns how many bytes it has copied.
static size_t blocks_stream(char *to, const char *from, size_t size)
{
    if (size < SMALLEST_BULK)
        return 0;
    size -= size % BLOCK_BYTES;
    for (size_t block = 0; block < size; block += BLOCK_BYTES) {
        for (size_t line = block; line < block + PAGE_BYTES; line += LINE_BYTES) {
            line_stream(to + line, from + line);
            line_stream(to + line + PAGE_BYTES, from + line + PAGE_BYTES);
        }
    }
    _mm_sfence();
    return size;
}
#endif

void bulk_copy(void *to, const void *from, size_t size)
{
    size_t done = 0;
#ifdef __SSE2__
    done = blocks_stream(to, from, size);
#endif
    memcpy((char *)to + done, (const char *)from + done, size - done);
}
