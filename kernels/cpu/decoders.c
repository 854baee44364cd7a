// One decoder for each dtype, as loops that vectorise. Compiled once for each CPU_PATH.
#include "kernels/cpu/path.h"

#include <string.h>

#if CPU_LANES > 2
#include <immintrin.h>
#endif

#define DEFINE_DECODER(name, element_type, value_type, expression)                         \
    static void name(void *restrict values, const void *restrict elements, int count)      \
    {                                                                                      \
        for (int i = 0; i < count; i++) {                                                  \
            element_type element;                                                          \
            memcpy(&element, (const char *)elements + i * sizeof element, sizeof element); \
            value_type value = (expression);                                               \
            memcpy((char *)values + i * sizeof value, &value, sizeof value);               \
        }                                                                                  \
    }

DEFINE_DECODER(decode_BOOL, uint8_t, int32_t, element != 0)
DEFINE_DECODER(decode_I8, int8_t, int32_t, (int32_t)element)
DEFINE_DECODER(decode_I16, int16_t, int32_t, element)
DEFINE_DECODER(decode_I32, int32_t, int64_t, element)
DEFINE_DECODER(decode_U8, uint8_t, int32_t, element)
DEFINE_DECODER(decode_U16, uint16_t, int32_t, element)
DEFINE_DECODER(decode_U32, uint32_t, int64_t, element)
DEFINE_DECODER(decode_BF16, uint16_t, uint32_t, (uint32_t)element << 16)
DEFINE_DECODER(decode_F32, uint32_t, uint32_t, element)
DEFINE_DECODER(decode_F64, uint64_t, uint64_t, element)
#define decode_I64 decode_F64
#define decode_U64 decode_F64

static inline float f16_to_f32(uint16_t half)
{
#if CPU_LANES > 2
    return _cvtsh_ss(half);
#else
    // Subnormals get a leading 1 that is then subtracted, so no arithmetic meets a subnormal.
    uint32_t exponent = half & 0x7c00;
    uint32_t rebias = exponent == 0x7c00 ? 224 : exponent == 0 ? 113 : 112;
    uint32_t bits = ((uint32_t)(half & 0x7fff) << 13) + (rebias << 23);
    float magnitude;
    memcpy(&magnitude, &bits, sizeof bits);
    magnitude -= exponent == 0 ? 0x1p-14F : 0.0F;
    return half & 0x8000 ? -magnitude : magnitude;
#endif
}

DEFINE_DECODER(decode_f16_singly, uint16_t, float, f16_to_f32(element))

static void decode_F16(void *restrict values, const void *restrict elements, int count)
{
    float *floats = values;
    const char *bytes = elements;
    size_t done = 0;
#if CPU_LANES == 8
    for (; done + 16 <= (size_t)count; done += 16)
        _mm512_storeu_ps(floats + done,
                         _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(bytes + 2 * done))));
#endif
#if CPU_LANES > 2
    for (; done + 8 <= (size_t)count; done += 8)
        _mm256_storeu_ps(floats + done,
                         _mm256_cvtph_ps(_mm_loadu_si128((const void *)(bytes + 2 * done))));
#endif
    decode_f16_singly(floats + done, bytes + 2 * done, count - (int)done);
}

// e5m2 is the upper byte of an f16. e4m3 with its bits one place lower is an f16 of 1/256 its
// value.
DEFINE_DECODER(e5m2_to_f16, uint8_t, uint16_t, element << 8)
DEFINE_DECODER(e4m3_to_f16, uint8_t, uint16_t,
               (element & 0x7f) == 0x7f ? 0x7e00 : (element & 0x80) << 8 | (element & 0x7f) << 7)

static inline void decode_through_f16(float *values, const char *elements, int count,
                                      cpu_decoder *to_f16)
{
    enum {
        STEP = 256
    };
    uint16_t halves[STEP];
    for (int done = 0; done < count; done += STEP) {
        int step = count - done < STEP ? count - done : STEP;
        to_f16(halves, elements + done, step);
        decode_F16(values + done, halves, step);
    }
}

static void decode_F8E5M2(void *restrict values, const void *restrict elements, int count)
{
    decode_through_f16(values, elements, count, e5m2_to_f16);
}

static void decode_F8E4M3(void *restrict values, const void *restrict elements, int count)
{
    decode_through_f16(values, elements, count, e4m3_to_f16);
    for (int i = 0; i < count; i++)
        ((float *)values)[i] *= 256;
}

cpu_decoder *const CPU_SYMBOL(CPU_PATH, decoders)[DTYPE_END] = {
#define X(constant, ...) [DTYPE_##constant] = decode_##constant,
    DTYPE_LIST(X)
#undef X
};
