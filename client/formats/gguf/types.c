// Decodes ggml's blocks, to the same bits as ggml does. Each comment gives a block's fields in
// order, with their sizes in bytes. d and m are f16: the block's scale, and its minimum or that's
// scale. "Planes" of n bytes hold n consecutive codes in their lowest bits, the next n in the bits
// above, and so on.
#include "client/formats/gguf/types.h"

#include "client/formats/codecs/narrow.h"

// Unpacks `count` codes of `width` bits from planes of `plane` bytes, into bit `shift` and up of
// `codes`, whose lower bits must have been set first.
static inline void planes_unpack(uint8_t *restrict codes, const uint8_t *restrict in, int count,
                                 int width, int plane, int shift)
{
    const int layers = 8 / width;
#pragma GCC unroll 16
    for (int run = 0; run < count / plane; run++) {
        const uint8_t *bytes = in + run / layers * plane;
        for (int i = 0; i < plane; i++) {
            uint8_t code = (bytes[i] >> (run % layers * width) & ((1 << width) - 1)) << shift;
            codes[run * plane + i] = shift ? codes[run * plane + i] | code : code;
        }
    }
}

// scale * (code - zero)
static inline void codes_scale(float *restrict out, const uint8_t *restrict codes, int count,
                               float scale, int zero)
{
    for (int i = 0; i < count; i++)
        out[i] = scale * (float)(codes[i] - zero);
}

// scale * code + least
static inline void codes_shift(float *restrict out, const uint8_t *restrict codes, int count,
                               float scale, float least)
{
    for (int i = 0; i < count; i++)
        out[i] = scale * (float)codes[i] + least;
}

// ---- Blocks of 32 elements

// The fifth bit of element i is bit i of the four bytes.
static inline void fifths_unpack(uint8_t codes[32], const uint8_t *bits)
{
    uint32_t word;
    memcpy(&word, bits, sizeof word);
    for (int i = 0; i < 32; i++)
        codes[i] |= (word >> i & 1) << 4;
}

// d 2, nibbles 16
static inline void q4_0_block(float *out, const uint8_t *in)
{
    uint8_t codes[32];
    planes_unpack(codes, in + 2, 32, 4, 16, 0);
    codes_scale(out, codes, 32, half_load(in), 8);
}

// d 2, m 2, nibbles 16
static inline void q4_1_block(float *out, const uint8_t *in)
{
    uint8_t codes[32];
    planes_unpack(codes, in + 4, 32, 4, 16, 0);
    codes_shift(out, codes, 32, half_load(in), half_load(in + 2));
}

// d 2, fifth bits 4, nibbles 16
static inline void q5_0_block(float *out, const uint8_t *in)
{
    uint8_t codes[32];
    planes_unpack(codes, in + 6, 32, 4, 16, 0);
    fifths_unpack(codes, in + 2);
    codes_scale(out, codes, 32, half_load(in), 16);
}

// d 2, m 2, fifth bits 4, nibbles 16
static inline void q5_1_block(float *out, const uint8_t *in)
{
    uint8_t codes[32];
    planes_unpack(codes, in + 8, 32, 4, 16, 0);
    fifths_unpack(codes, in + 4);
    codes_shift(out, codes, 32, half_load(in), half_load(in + 2));
}

// d 2, i8 32
static inline void q8_0_block(float *out, const uint8_t *in)
{
    const float d = half_load(in);
    for (int i = 0; i < 32; i++)
        out[i] = d * (float)(int8_t)in[2 + i];
}

// ---- K-quants: 256 elements, in groups that have small scales of their own

// scale and minimum nibbles 16, two bits 64, d 2, m 2
static inline void q2_k_block(float *out, const uint8_t *in)
{
    uint8_t codes[256];
    planes_unpack(codes, in + 16, 256, 2, 32, 0);
    const float d = half_load(in + 80), m = half_load(in + 82);
    for (int group = 0; group < 16; group++)
        codes_shift(out + 16 * group, codes + 16 * group, 16, d * (float)(in[group] & 15),
                    -(m * (float)(in[group] >> 4)));
}

// third bits 32, two bits 64, the scales' nibbles 8 and upper two bits 4, d 2
static inline void q3_k_block(float *out, const uint8_t *in)
{
    uint8_t codes[256], scales[16];
    planes_unpack(codes, in + 32, 256, 2, 32, 0);
    planes_unpack(codes, in, 256, 1, 32, 2);
    planes_unpack(scales, in + 96, 16, 4, 8, 0);
    planes_unpack(scales, in + 104, 16, 2, 4, 4);
    const float d = half_load(in + 108);
    for (int group = 0; group < 16; group++)
        codes_scale(out + 16 * group, codes + 16 * group, 16, d * (float)(scales[group] - 32), 4);
}

// For a block that begins d 2, m 2, and then 12 bytes with a scale and a minimum of six bits for
// each of 8 groups. Those of the last four groups borrow their upper bits from the first 8 bytes.
static inline void k_groups_shift(float *out, const uint8_t codes[256], const uint8_t *in)
{
    const float d = half_load(in), m = half_load(in + 2);
    const uint8_t *bytes = in + 4;
#pragma GCC unroll 8
    for (int group = 0; group < 8; group++) {
        int scale = bytes[group] & 63, least = bytes[group + 4] & 63;
        if (group >= 4) {
            scale = (bytes[group + 4] & 15) | bytes[group - 4] >> 6 << 4;
            least = bytes[group + 4] >> 4 | bytes[group] >> 6 << 4;
        }
        codes_shift(out + 32 * group, codes + 32 * group, 32, d * (float)scale,
                    -(m * (float)least));
    }
}

// scales 16, nibbles 128
static inline void q4_k_block(float *out, const uint8_t *in)
{
    uint8_t codes[256];
    planes_unpack(codes, in + 16, 256, 4, 32, 0);
    k_groups_shift(out, codes, in);
}

// scales 16, fifth bits 32, nibbles 128
static inline void q5_k_block(float *out, const uint8_t *in)
{
    uint8_t codes[256];
    planes_unpack(codes, in + 48, 256, 4, 32, 0);
    planes_unpack(codes, in + 16, 256, 1, 32, 4);
    k_groups_shift(out, codes, in);
}

// nibbles 128, upper two bits 64, i8 scales 16, d 2
static inline void q6_k_block(float *out, const uint8_t *in)
{
    uint8_t codes[256];
    planes_unpack(codes, in, 256, 4, 64, 0);
    planes_unpack(codes, in + 128, 256, 2, 32, 4);
    const float d = half_load(in + 208);
    for (int group = 0; group < 16; group++)
        codes_scale(out + 16 * group, codes + 16 * group, 16, d * (float)(int8_t)in[192 + group],
                    32);
}

// ---- Nibbles that stand for uneven levels

// Of `count` elements, in one plane.
static inline void levels_scale(float *out, const uint8_t *in, int count, const float levels[16],
                                float scale)
{
    for (int i = 0; i < count / 2; i++) {
        out[i] = scale * levels[in[i] & 15];
        out[count / 2 + i] = scale * levels[in[i] >> 4];
    }
}

static const float iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};
// Twice FP4's values, of which ggml's has no -0.
static const float fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// d 2, nibbles 16
static inline void iq4_nl_block(float *out, const uint8_t *in)
{
    levels_scale(out, in + 2, 32, iq4_levels, half_load(in));
}

// d 2, the scales' upper two bits 2 and nibbles 4, nibbles 128
static inline void iq4_xs_block(float *out, const uint8_t *in)
{
    uint8_t scales[8];
    planes_unpack(scales, in + 4, 8, 4, 1, 0);
    planes_unpack(scales, in + 2, 8, 2, 1, 4);
    const float d = half_load(in);
    for (int group = 0; group < 8; group++)
        levels_scale(out + 32 * group, in + 8 + 16 * group, 32, iq4_levels,
                     d * (float)(scales[group] - 32));
}

// exponent 1, nibbles 16. To ggml the exponent 255 is no NaN.
static inline void mxfp4_block(float *out, const uint8_t *in)
{
    const uint32_t exponent = in[0];
    levels_scale(out, in + 1, 32, fp4_levels,
                 float_of_bits(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1) << 23));
}

// e4m3 scales 4, nibbles 32. ggml reads a scale's NaN as 0, and ignores its sign.
static inline void nvfp4_block(float *out, const uint8_t *in)
{
    for (int group = 0; group < 4; group++)
        levels_scale(out + 16 * group, in + 4 + 8 * group, 16, fp4_levels,
                     in[group] == 0x7f ? 0 : minifloat_decode(in[group] & 0x7f, 4, 3, 7) / 2);
}

// ---- Ternary and binary

// Each of `plane` bytes is a fraction of 256, whose first `layers` digits in base 3 are codes.
static inline void trits_unpack(uint8_t *restrict codes, const uint8_t *restrict in, int plane,
                                int layers)
{
    for (int layer = 0, power = 1; layer < layers; layer++, power *= 3)
        for (int i = 0; i < plane; i++)
            codes[layer * plane + i] = (uint8_t)((uint8_t)(in[i] * power) * 3 >> 8);
}

// trits 32, 16 and 4, d 2
static inline void tq1_0_block(float *out, const uint8_t *in)
{
    uint8_t codes[256];
    trits_unpack(codes, in, 32, 5);
    trits_unpack(codes + 160, in + 32, 16, 5);
    trits_unpack(codes + 240, in + 48, 4, 4);
    codes_scale(out, codes, 256, half_load(in + 52), 1);
}

// two bits 64, d 2
static inline void tq2_0_block(float *out, const uint8_t *in)
{
    uint8_t codes[256];
    planes_unpack(codes, in, 256, 2, 32, 0);
    codes_scale(out, codes, 256, half_load(in + 64), 1);
}

// d 2, signs 16
static inline void q1_0_block(float *out, const uint8_t *in)
{
    const float d = half_load(in);
    for (int word = 0; word < 4; word++) {
        uint32_t signs;
        memcpy(&signs, in + 2 + 4 * word, sizeof signs);
        for (int i = 0; i < 32; i++)
            out[32 * word + i] = signs >> i & 1 ? d : -d;
    }
}

// X(number, name, a block's elements, its bytes, where its 16-bit numbers begin, how many)
#define BLOCK_LIST(X)             \
    X(2, q4_0, 32, 18, 0, 1)      \
    X(3, q4_1, 32, 20, 0, 2)      \
    X(6, q5_0, 32, 22, 0, 1)      \
    X(7, q5_1, 32, 24, 0, 2)      \
    X(8, q8_0, 32, 34, 0, 1)      \
    X(10, q2_k, 256, 84, 80, 2)   \
    X(11, q3_k, 256, 110, 108, 1) \
    X(12, q4_k, 256, 144, 0, 2)   \
    X(13, q5_k, 256, 176, 0, 2)   \
    X(14, q6_k, 256, 210, 208, 1) \
    X(20, iq4_nl, 32, 18, 0, 1)   \
    X(23, iq4_xs, 256, 136, 0, 2) \
    X(34, tq1_0, 256, 54, 52, 1)  \
    X(35, tq2_0, 256, 66, 64, 1)  \
    X(39, mxfp4, 32, 17, 0, 0)    \
    X(40, nvfp4, 64, 36, 0, 0)    \
    X(41, q1_0, 128, 18, 0, 1)

#define X(number, name, elements, bytes, halves_at, halves)                                    \
    DECODE_DEFINE(name, float, elements, bytes)                                                \
    static const struct encoding name##_encoding = {#name,         AXF_F32,   elements, bytes, \
                                                    name##_decode, halves_at, halves,   NULL};
BLOCK_LIST(X)
#undef X

static const struct ggml_type types[] = {
    [0].dtype = AXF_F32,  [1].dtype = AXF_F16,  [24].dtype = AXF_I8,  [25].dtype = AXF_I16,
    [26].dtype = AXF_I32, [27].dtype = AXF_I64, [28].dtype = AXF_F64, [30].dtype = AXF_BF16,
#define X(number, name, ...) [number].encoding = &name##_encoding,
    BLOCK_LIST(X)
#undef X
};

struct ggml_type ggml_type_find(uint64_t number)
{
    const struct encoding *codebook = codebook_encoding_find(number);
    return codebook || number >= sizeof types / sizeof *types
               ? (struct ggml_type){.encoding = codebook}
               : types[number];
}
