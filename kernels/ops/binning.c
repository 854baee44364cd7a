#include "kernels/ops/binning.h"

#include "kernels/plan/arithmetic.h"

#include <float.h>

enum {
    // Wide digits save a pass over 32-bit elements and two over 64-bit ones, for tables that are
    // eight times as large. A GPU's block has room for those of two quantiles.
    WIDE_DIGIT_BITS = 11,
    WIDE_DIGIT_MIN_LENGTH = 1 << 18,
    WIDE_DIGIT_MAX_QUANTILES = 2,
    // Edges are rounded, and must stay well within half a bin of where they belong.
    MIN_ULPS_PER_BIN = 8,
};

const char *binning_of_edges(struct binning *binning, int64_t bins, double low, double high,
                             bool magnitudes)
{
    if (bins < 1 || bins > HISTOGRAM_MAX_BINS)
        return "a histogram has 1 to 16777216 bins";
    if (!isfinite(high - low))
        return "a histogram's range, and its width, must be finite";
    if (low > high)
        return "a histogram's range must not end below its start";
    if (low == high) { // as in NumPy
        low -= 0.5;
        high += 0.5;
    }
    double step = (high - low) / (double)bins;
    if (step < fmax(MIN_ULPS_PER_BIN * DBL_EPSILON * fmax(fabs(low), fabs(high)), DBL_MIN))
        return "the histogram has too many bins for so narrow a range";
    *binning = (struct binning){.kind = BINNING_EDGES,
                                .magnitudes = magnitudes,
                                .bins = (int32_t)bins,
                                .parts = 1,
                                .row_words = bins,
                                .low = low,
                                .high = high,
                                .step = step,
                                .reciprocal = 1 / step};
    return NULL;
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
