#include "kernels/ops/binning.h"

#include "kernels/ops/edges.h"
#include "kernels/plan/arithmetic.h"

enum {
    // Wide digits save a pass over 32-bit elements and two over 64-bit ones, for tables that are
    // eight times as large. A GPU's block has room for those of two quantiles.
    WIDE_DIGIT_BITS = 11,
    WIDE_DIGIT_MIN_LENGTH = 1 << 18,
    WIDE_DIGIT_MAX_QUANTILES = 2,
};

// The origin becomes an element. A long double holds any of them.
static void keys_bound(struct binning *binning, enum dtype dtype)
{
    const long double lowest = dtype == DTYPE_I64 && !binning->magnitudes ? -0x1p63L : 0;
    const long double highest = lowest + (0x1p64L - 1);
    const long double origin = fminl(fmaxl(floor(binning->origin), lowest), highest);
    binning->least = binning->low += (double)(binning->origin - origin);
    binning->greatest = binning->high += (double)(binning->origin - origin);
    const long double least = fmaxl(origin + ceil(binning->low), lowest);
    const long double greatest = fminl(origin + floor(binning->high), highest);
    binning->origin_key = (uint64_t)(origin - lowest);
    binning->least_key = least <= greatest ? (uint64_t)(least - lowest) : 1;
    binning->greatest_key = least <= greatest ? (uint64_t)(greatest - lowest) : 0;
}

// The range takes in the narrow floats that are nearest to its ends.
static void ends_widen(struct binning *binning, const struct edges *edges, struct form form)
{
    if (edges_spacing(edges, form) > 0x1p24 * binning->step) // a bin's number could overflow
        return;
    if (form_holds(form, binning->low))
        binning->least = fmin(binning->low, real_round(form, binning->low));
    if (form_holds(form, binning->high))
        binning->greatest = fmax(binning->high, real_round(form, binning->high));
}

void binning_of_edges(struct binning *binning, const struct spec *spec)
{
    const enum dtype dtype = spec->input.dtype;
    const int64_t bins = spec->bin_count;
    const struct edges edges = edges_of(spec);
    *binning = (struct binning){.kind = spec->edges ? BINNING_LISTED : BINNING_EDGES,
                                .magnitudes = spec->flags & SPEC_MAGNITUDES,
                                .omit_nan = spec->flags & SPEC_OMIT_NAN,
                                .bins = (int32_t)bins,
                                .parts = 1,
                                .row_words = bins,
                                .low = edges.outer.low,
                                .high = edges.outer.high,
                                .least = edges.outer.low,
                                .greatest = edges.outer.high,
                                .origin = edges.outer.origin,
                                .rounds = edges.dtype != DTYPE_F64,
                                .step = edges.step,
                                .reciprocal = 1 / edges.step};
    if (dtype == DTYPE_I64 || dtype == DTYPE_U64)
        keys_bound(binning, dtype);
    else if (dtype_kind(dtype) == KIND_FLOAT && dtype != DTYPE_F64 && !spec->edges &&
             !(spec->flags & SPEC_F64_EDGES))
        ends_widen(binning, &edges, form_of(dtype));
}

static struct binning binning_of_keys(enum binning_kind kind, int shift, int width, int parts,
                                      bool magnitudes)
{
    return (struct binning){.kind = kind,
                            .magnitudes = magnitudes,
                            .bins = 1 << width,
                            .parts = parts,
                            .row_words = ((int64_t)parts << width) + 1,
                            .shift = shift,
                            .width = width,
                            .first = parts == 1};
}

int binning_digit_width(enum dtype dtype, int64_t length, int quantiles)
{
    const bool wide = dtype_size(dtype) > 2 && length >= WIDE_DIGIT_MIN_LENGTH &&
                      quantiles <= WIDE_DIGIT_MAX_QUANTILES;
    return wide ? WIDE_DIGIT_BITS : 8;
}

void binning_of_digit(struct binning *binning, enum dtype dtype, int usual, int quantiles,
                      int digit, bool magnitudes)
{
    int left = form_of(dtype).bits - digit * usual;
    int width = (int)lesser(left, lesser(usual, WIDE_DIGIT_BITS));
    *binning = binning_of_keys(BINNING_DIGIT, left - width, width, digit == 0 ? 1 : 2 * quantiles,
                               magnitudes);
}

void binning_of_state(struct binning *binning, enum dtype dtype, bool magnitudes)
{
    const int bits = form_of(dtype).bits;
    *binning = bits <= 16
                   ? binning_of_keys(BINNING_DIGIT, 0, bits, 1, magnitudes)
                   : binning_of_keys(BINNING_ROUNDED, 0, form_rounded(dtype).bits, 1, magnitudes);
}
