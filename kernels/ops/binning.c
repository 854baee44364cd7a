#include "kernels/ops/binning.h"

#include "kernels/plan/arithmetic.h"

enum {
    // Wide digits save a pass over 32-bit elements and two over 64-bit ones, for tables that are
    // eight times as large. A GPU's block has room for those of two quantiles.
    WIDE_DIGIT_BITS = 11,
    WIDE_DIGIT_MIN_LENGTH = 1 << 18,
    WIDE_DIGIT_MAX_QUANTILES = 2,
};

void binning_of_edges(struct binning *binning, const struct spec *spec)
{
    const int64_t bins = spec->bin_count;
    double low, high;
    spec_edges(&low, &high, spec);
    const double step = (high - low) / (double)bins;
    *binning = (struct binning){.kind = spec->edges ? BINNING_LISTED : BINNING_EDGES,
                                .magnitudes = spec->flags & SPEC_MAGNITUDES,
                                .bins = (int32_t)bins,
                                .parts = 1,
                                .row_words = bins,
                                .low = low,
                                .high = high,
                                .step = step,
                                .reciprocal = 1 / step};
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

void binning_of_digit(struct binning *binning, enum dtype dtype, int64_t length, int quantiles,
                      int digit, bool magnitudes)
{
    const int bits = form_of(dtype).bits;
    bool wide =
        bits > 16 && length >= WIDE_DIGIT_MIN_LENGTH && quantiles <= WIDE_DIGIT_MAX_QUANTILES;
    int usual = wide ? WIDE_DIGIT_BITS : 8;
    int left = bits - digit * usual;
    int width = (int)lesser(left, usual);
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
