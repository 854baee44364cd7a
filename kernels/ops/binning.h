// Histograms and quantiles both count elements into tables, a row of 64-bit counters for each
// output. A binning says which counter an element goes to. Counts are integers, so no order of
// adding changes them.
#pragma once

#include "kernels/ops/keys.h"
#include "proto/spec.h"

enum binning_kind {
    BINNING_EDGES,   // a histogram's. NaNs, and elements outside its range, are not counted
    BINNING_LISTED,  // the same, with edges of any spacing
    BINNING_DIGIT,   // some bits of the key, or all of them
    BINNING_ROUNDED, // the key in form_rounded, of bits_round
};

// A row is `parts` runs of `bins` counters and then, but for a histogram, one for NaNs. Only a
// digit after the first has several parts, one for each cursor: an element counts in the part of
// the first cursor whose prefix its key has, if there is one, and NaNs are left out.
struct binning {
    enum binning_kind kind;
    bool magnitudes;
    bool omit_nan; // among a histogram's weights
    int32_t bins;
    int32_t parts;
    int64_t row_words;

    int shift; // of the digit in the key; 0 for the last
    int width; // of the digit, in bits
    bool first;

    // Distances from the origin.
    double low;
    double high;
    double least; // that is counted, and likewise; a narrow float may lie just outside the edges
    double greatest;
    bool rounds; // inner edges, to the input's f32 or f16
    double origin;
    // For 64-bit integers, the same three as keys.
    uint64_t origin_key;
    uint64_t least_key;
    uint64_t greatest_key;
    double step;
    double reciprocal;          // of the step
    const GLOBAL double *edges; // listed ones, where the device reaches them
};

// The spec has been checked.
void binning_of_edges(struct binning *binning, const struct spec *spec);
// The bits of a digit that suit slices of this length.
int binning_digit_width(enum dtype dtype, int64_t length, int quantiles);
// Digit 0 is the highest, and the last may be narrower than `usual`.
void binning_of_digit(struct binning *binning, enum dtype dtype, int usual, int quantiles,
                      int digit, bool magnitudes);
// For quantiles from one pass: exact for a dtype of 8 or 16 bits, and otherwise rounded.
void binning_of_state(struct binning *binning, enum dtype dtype, bool magnitudes);

// A product that is rounded by itself, as NumPy's are. The C files are built without contraction.
SCALAR_FUNCTION double product_apart(double a, double b)
{
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return a * b;
#endif
}

// To the nearest of a narrow float's values, but without an upper limit.
SCALAR_FUNCTION double real_round(struct form form, double real)
{
    const uint64_t least = 1025 - (form_sign(form) >> form.mantissa_bits) / 2;
    const uint64_t exponent = real_bits(real) >> 52 & 2047;
    const double magic = real_from_bits(
        ((exponent > least ? exponent : least) + 52 - (uint64_t)form.mantissa_bits) << 52 |
        UINT64_C(1) << 51);
    return real + magic - magic;
}

// A 64-bit integer's distance from the origin, rounded down, so that it lies on the same side of
// every edge; or NaN if it is not counted.
SCALAR_FUNCTION double binning_distance(const struct binning *binning, uint64_t key)
{
    const bool below = key < binning->origin_key;
    const uint64_t size = below ? binning->origin_key - key : key - binning->origin_key;
    // The upper part is exact, so this finds what rounding the whole has added.
    const double upper = (double)(int64_t)(size >> 11) * 0x1p11, lower = (int32_t)(size & 2047);
    const double nearest = upper + lower, added = nearest - upper - lower;
    const uint64_t bits = real_bits(nearest);
    const double distance =
        below ? -real_from_bits(bits + (added < 0)) : real_from_bits(bits - (added > 0));
    return key >= binning->least_key && key <= binning->greatest_key ? distance : NAN;
}

// The histogram's bin for a value, which is a magnitude already if need be, or -1. Edges are those
// of numpy.linspace. The nearest is found roughly, and one exact comparison then settles the bin.
SCALAR_FUNCTION int32_t binning_find(const struct binning *binning, enum dtype dtype, double real)
{
    const double magic = 0x1.8p52; // adding it leaves a whole number in the low bits
    if (dtype == DTYPE_F64)
        real -= binning->origin;
    const double shifted = (real - binning->low) * binning->reciprocal + magic;
    double edge = product_apart(shifted - magic, binning->step) + binning->low;
    if (dtype == DTYPE_F32 && binning->rounds)
        edge = (float)edge;
    else if (dtype == DTYPE_F16 && binning->rounds)
        edge = real_round(form_of(dtype), edge);
    const int32_t bin = (int32_t)real_bits(shifted) - (real < edge);
    if (!(real >= binning->least && real <= binning->greatest))
        return -1;
    return bin < 0 ? 0 : bin < binning->bins ? bin : binning->bins - 1;
}

// The same for listed edges, by bisection.
SCALAR_FUNCTION int32_t binning_search(const struct binning *binning, double real)
{
    int32_t bin = 0;
    for (int32_t left = binning->bins; left > 1; left -= left / 2)
        bin += binning->edges[bin + left / 2] <= real ? left / 2 : 0;
    return real >= binning->low && real <= binning->high ? bin : -1;
}

// The histogram's bin for an element, or -1.
SCALAR_FUNCTION int32_t binning_place(const struct binning *binning, enum dtype dtype,
                                      uint64_t bits)
{
    double real = bits_real(dtype, bits);
    if (dtype == DTYPE_I64 || dtype == DTYPE_U64)
        real = binning_distance(binning, key_of(form_of(dtype), bits, binning->magnitudes));
    else if (binning->magnitudes)
        real = fabs(real);
    return binning->kind == BINNING_LISTED ? binning_search(binning, real)
                                           : binning_find(binning, dtype, real);
}
