#include "client/formats/codecs/narrow.h"

// ---- Floats

static inline void f8e4m3fnuz_block(float *out, const uint8_t *in)
{
    *out = *in == 0x80 ? NAN : minifloat_decode(*in, 4, 3, 8);
}

static inline void f8e5m2fnuz_block(float *out, const uint8_t *in)
{
    *out = *in == 0x80 ? NAN : minifloat_decode(*in, 5, 2, 16);
}

// A power of two, from 2^-127.
static inline void f8e8m0_block(float *out, const uint8_t *in)
{
    *out = *in == 0xff ? NAN : float_of_bits(*in ? (uint32_t)*in << 23 : 1U << 22);
}

static inline void f4_block(float *out, const uint8_t *in)
{
    out[0] = f4_decode_one(*in & 15);
    out[1] = f4_decode_one(*in >> 4);
}

static inline void f8e4m3_block(float *out, const uint8_t *in)
{
    *out = (*in & 0x7f) == 0x7f ? NAN : minifloat_decode(*in, 4, 3, 7);
}

static inline void f8e5m2_block(float *out, const uint8_t *in)
{
    *out = half_load((const uint8_t[]){0, *in});
}

static inline void f16_block(float *out, const uint8_t *in)
{
    *out = half_load(in);
}

static inline void bf16_block(float *out, const uint8_t *in)
{
    *out = float_of_bits((uint32_t)in[0] << 16 | (uint32_t)in[1] << 24);
}

static inline void f32_block(float *out, const uint8_t *in)
{
    memcpy(out, in, sizeof *out);
}

#define FLOAT_ENCODING(linkage, name, elements, bytes)                                \
    DECODE_DEFINE(name, float, elements, bytes)                                       \
    linkage const struct encoding name##_encoding = {#name, AXF_F32, elements, bytes, \
                                                     .decode = name##_decode};

FLOAT_ENCODING(, f8e4m3fnuz, 1, 1)
FLOAT_ENCODING(, f8e5m2fnuz, 1, 1)
FLOAT_ENCODING(, f8e8m0, 1, 1)
FLOAT_ENCODING(, f4, 2, 1)
FLOAT_ENCODING(static, f8e4m3, 1, 1)
FLOAT_ENCODING(static, f8e5m2, 1, 1)
FLOAT_ENCODING(static, f16, 1, 2)
FLOAT_ENCODING(static, bf16, 1, 2)
FLOAT_ENCODING(static, f32, 1, 4)

const struct encoding *encoding_to_f32(axf_dtype dtype)
{
    static const struct encoding *const encodings[DTYPE_END] = {[AXF_F8E4M3] = &f8e4m3_encoding,
                                                                [AXF_F8E5M2] = &f8e5m2_encoding,
                                                                [AXF_F16] = &f16_encoding,
                                                                [AXF_BF16] = &bf16_encoding,
                                                                [AXF_F32] = &f32_encoding};
    return encodings[dtype];
}

// ---- Integers

static void integers_decode(void *elements, const uint8_t *blocks, int64_t count,
                            const struct encoding *encoding)
{
    const int width = 8 / encoding->elements;
    const int sign = encoding->dtype == AXF_I8 ? 1 << (width - 1) : 0;
    uint8_t *out = elements;
    for (int64_t i = 0; i < count; i++)
        for (int shift = 0; shift < 8; shift += width)
            *out++ = (uint8_t)(((blocks[i] >> shift & ((1 << width) - 1)) ^ sign) - sign);
}

const struct encoding i4_encoding = {"i4", AXF_I8, 2, 1, .decode = integers_decode};
const struct encoding u4_encoding = {"u4", AXF_U8, 2, 1, .decode = integers_decode};
const struct encoding i2_encoding = {"i2", AXF_I8, 4, 1, .decode = integers_decode};
const struct encoding u2_encoding = {"u2", AXF_U8, 4, 1, .decode = integers_decode};
