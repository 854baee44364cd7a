// One accumulator, PASS, for one dtype, ELEMENT. One of two inputs is built for f64 and is PAIRED.
#include "kernels/opencl/kernels/slices.cl"
// Quantiles and edges must round as the host's do, but accumulators may fuse, as on other devices.
#pragma OPENCL FP_CONTRACT ON
// These come first, since each file is taken in once, and some accumulators' stand under
// conditions.
#include "kernels/ops/batch.h"
#include "kernels/ops/expansion.h"
#include "kernels/ops/repair.h"

#include "kernels/ops/all.h"

#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)
#define OWN(name) JOIN(PASS, _##name)

#define WORDS (int)(sizeof(OWN(state)) / sizeof(long))

union words {
    OWN(state) state;
    long words[WORDS];
};

// ---- Elements

#if ELEMENT_BYTES == 1
typedef uchar stored;
#elif ELEMENT_BYTES == 2
typedef ushort stored;
#elif ELEMENT_BYTES == 4
typedef uint stored;
#else
typedef ulong stored;
#endif

LANE_FUNCTION float f16_value(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

LANE_FUNCTION valuex value_decode(stored bits)
{
#if VALUE_CLASS == CLASS_F64
    return as_double(bits);
#elif VALUE_CLASS == CLASS_F32
    return as_float(bits);
#elif VALUE_CLASS == CLASS_NARROW
    // With its bits one place lower, an f8e4m3 is an f16 of 1/256 its value.
    return ELEMENT == DTYPE_BF16     ? as_float((uint)bits << 16)
           : ELEMENT == DTYPE_F16    ? f16_value(bits)
           : ELEMENT == DTYPE_F8E5M2 ? f16_value(bits << 8)
           : (bits & 0x7f) == 0x7f   ? NAN
                                     : 256 * f16_value((bits & 0x80) << 8 | (bits & 0x7f) << 7);
#else
    return ELEMENT == DTYPE_BOOL  ? (valuex)(bits != 0)
           : ELEMENT == DTYPE_I8  ? (valuex)(char)bits
           : ELEMENT == DTYPE_I16 ? (valuex)(short)bits
           : ELEMENT == DTYPE_I32 ? (valuex)(int)bits
                                  : (valuex)bits;
#endif
}

// ---- Merging

PHASE_FUNCTION void words_merge(union words *own, const union words *other)
{
    OWN(merge)(&own->state, &other->state);
}

// Leaves the slice's state with its first lane. All work-items call it.
LANE_FUNCTION void lanes_merge(union words *own, local long *shared, struct seat seat)
{
    const uint item = get_local_id(0);
    for (uint lanes = seat.lanes; lanes > 1; lanes -= lanes / 2) {
        // Each lane writes once, as it drops out.
        const uint left = lanes - lanes / 2;
        if (seat.lane >= left && seat.lane < lanes) {
            FOR_UNROLLED (int word = 0; word < WORDS; word++)
                shared[word * GROUP_SIZE + item] = own->words[word];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (seat.lane < lanes / 2) {
            union words other;
            FOR_UNROLLED (int word = 0; word < WORDS; word++)
                other.words[word] = shared[word * GROUP_SIZE + item + left * seat.gap];
            words_merge(own, &other);
        }
    }
}
