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
    int32_t bins;
    int32_t parts;
    int64_t row_words;

    int shift; // of the digit in the key; 0 for the last
    int width; // of the digit, in bits
    bool first;

    double low;
    double high;
    double step;
    double reciprocal;   // of the step
    const double *edges; // listed ones, where the device reaches them
};

// The spec has been checked.
void binning_of_edges(struct binning *binning, const struct spec *spec);
// Digit 0 is the highest. Its width follows from the slices' length and the number of quantiles.
void binning_of_digit(struct binning *binning, enum dtype dtype, int64_t length, int quantiles,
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

// The histogram's bin for a value, which is a magnitude already if need be, or -1. Edges are those
// of numpy.linspace. The nearest is found roughly, and one exact comparison then settles the bin.
SCALAR_FUNCTION int32_t binning_find(const struct binning *binning, double real)
{
    const double magic = 0x1.8p52; // adding it leaves a whole number in the low bits
    const double shifted = (real - binning->low) * binning->reciprocal + magic;
    int64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    const int32_t nearest = (int32_t)bits;
    const double edge = product_apart(shifted - magic, binning->step) + binning->low;
    if (!(real >= binning->low && real <= binning->high))
        return -1;
    return nearest - (real < edge || nearest == binning->bins);
}

// The same for listed edges, by bisection.
SCALAR_FUNCTION int32_t binning_search(const struct binning *binning, double real)
{
    int32_t bin = 0;
    for (int32_t left = binning->bins; left > 1; left -= left / 2)
        bin += binning->edges[bin + left / 2] <= real ? left / 2 : 0;
    return real >= binning->low && real <= binning->high ? bin : -1;
}
