// How a file packs numbers that are of no dtype: in blocks, each of which decodes by itself.
#pragma once

#include "client/common/file.h"

#include <stdint.h>

enum {
    ENCODING_MAX_BLOCK_BYTES = 1024 // stored or decoded
};

struct encoding;
typedef void decode_function(void *elements, const uint8_t *blocks, int64_t count,
                             const struct encoding *encoding);

struct encoding {
    const char *name;    // as users see it; NULL if the dtype says enough
    axf_dtype dtype;     // of what it decodes to
    int elements, bytes; // of a block
    decode_function *decode;
    // Where a block's 16-bit numbers begin, and how many there are. A big-endian file swaps them.
    int halves_at, halves;
    // May be NULL. Comes before `decode`, and fails if that cannot work here.
    bool (*prepare)(const struct encoding *encoding, struct failure *failure);
};

// A tensor's blocks, in a file that is no pipe.
struct encoded {
    struct input_file *file;
    int64_t offset;
    const struct encoding *encoding;
    bool big_endian;
};

// Of the blocks that hold so many elements.
int64_t encoding_bytes(const struct encoding *encoding, int64_t count);
// Decodes `count` elements from the `first` on. Several threads may call it at once.
bool encoded_read(void *elements, const struct encoded *encoded, int64_t first, int64_t count,
                  struct failure *failure);

#ifdef __x86_64__
#define AVX2_FUNCTION __attribute__((target("avx2"), flatten))
#define CPU_HAS_AVX2() __builtin_cpu_supports("avx2")
#else
#define AVX2_FUNCTION
#define CPU_HAS_AVX2() false
#endif

// Defines the decode_function NAME_decode, from NAME_block, which decodes one block and is written
// for the compiler to vectorise.
#define DECODE_DEFINE(name, type, block_elements, block_bytes)                                \
    static inline void name##_blocks(type *restrict out, const uint8_t *restrict in,          \
                                     int64_t count)                                           \
    {                                                                                         \
        for (int64_t i = 0; i < count; i++)                                                   \
            name##_block(out + i * (block_elements), in + i * (block_bytes));                 \
    }                                                                                         \
    AVX2_FUNCTION static void name##_blocks_avx2(void *out, const uint8_t *in, int64_t count) \
    {                                                                                         \
        name##_blocks(out, in, count);                                                        \
    }                                                                                         \
    static void name##_decode(void *out, const uint8_t *in, int64_t count,                    \
                              const struct encoding *encoding)                                \
    {                                                                                         \
        (void)encoding;                                                                       \
        if (CPU_HAS_AVX2())                                                                   \
            name##_blocks_avx2(out, in, count);                                               \
        else                                                                                  \
            name##_blocks(out, in, count);                                                    \
    }
