#include "client/lib/state/version_1.h"

#include "proto/total.h"

enum {
    MOST_WORDS = 64, // of one output, or of one field
    SUM_WORDS = 3,
    ABSENT = -1
};

// An output had those that its operations needed, in this order. Two or more of the summary's parts
// came last, with all its other parts.
static const struct accumulator {
    enum op first, last; // its operations lie between these, in the order of their numbers
    uint64_t skipped;    // but for these
    int words;
    bool in_summary;
} accumulators[] = {
    {OP_SUM, OP_MEAN, 1 << OP_PROD, SUM_WORDS, true},
    {OP_NORM1, OP_NORM1, 0, SUM_WORDS, false},
    {OP_PROD, OP_PROD, 0, 2, false},
    {OP_NORM2, OP_SUMSQ, 0, 3, false},
    {OP_VAR, OP_STD, 0, 6, true},
    {OP_LOGSUMEXP, OP_LOGSUMEXP, 0, 3, false},
    {OP_MIN, OP_ABSMAX, 0, 3, true},
    {OP_ARGMIN, OP_ARGMIN, 0, 2, false},
    {OP_ARGMAX, OP_ARGMAX, 0, 2, false},
    {OP_ANY, OP_COUNT_NONZERO, 1 << OP_COUNT, 2, true},
    {OP_COUNT, OP_COUNT_INF, 1 << OP_COUNT_NONZERO, 3, true},
    {OP_COUNT_BEYOND, OP_FIRST_BEYOND, 0, 2, false},
    {OP_DOT, OP_DOT, 0, 2, false},
    {OP_MAX_ABS_DIFF, OP_FIRST_MISMATCH, 0, 13, false},
};

enum {
    ACCUMULATORS = sizeof accumulators / sizeof *accumulators
};

struct layout {
    enum dtype dtype;
    int words;
    int starts[OP_END]; // of each operation's accumulator; or ABSENT
    int sizes[OP_END];
};

static bool accumulator_is_needed(const struct accumulator *accumulator, const struct spec *spec)
{
    bool needed = false;
    for (enum op op = accumulator->first; op <= accumulator->last; op++)
        needed |= !(accumulator->skipped >> op & 1) && spec_find(spec, op);
    return needed;
}

static void accumulator_place(struct layout *layout, const struct accumulator *accumulator)
{
    for (enum op op = accumulator->first; op <= accumulator->last; op++) {
        if (!(accumulator->skipped >> op & 1)) {
            layout->starts[op] = layout->words;
            layout->sizes[op] = accumulator->words;
        }
    }
    layout->words += accumulator->words;
}

static struct layout layout_of(const struct spec *spec)
{
    struct layout layout = {.dtype = spec->input.dtype};
    for (enum op op = 0; op < OP_END; op++)
        layout.starts[op] = ABSENT;
    int parts = 0;
    for (int i = 0; i < ACCUMULATORS; i++)
        parts += accumulators[i].in_summary && accumulator_is_needed(&accumulators[i], spec);
    for (int i = 0; i < ACCUMULATORS; i++)
        if (!(parts > 1 && accumulators[i].in_summary) &&
            accumulator_is_needed(&accumulators[i], spec))
            accumulator_place(&layout, &accumulators[i]);
    for (int i = 0; i < ACCUMULATORS && parts > 1; i++)
        if (accumulators[i].in_summary)
            accumulator_place(&layout, &accumulators[i]);
    return layout;
}

// ---- Fields. Each function returns its field's words.

static double real_at(const int64_t *words, int word)
{
    return real_from_bits((uint64_t)words[word]);
}

// A low word that is not finite counted as 0.
static double low_at(const int64_t *words, int word)
{
    return isfinite(real_at(words, word)) ? real_at(words, word) : 0;
}

static int64_t count_at(const int64_t *words, int word)
{
    const double count = real_at(words, word);
    return count >= 0 && count < 0x1p63 ? (int64_t)count : 0;
}

static int total_migrate(int64_t *field, const int64_t *sum, enum dtype dtype)
{
    if (dtype_kind(dtype) != KIND_FLOAT) {
        memcpy(field, sum, 2 * sizeof *sum);
        field[2] = count_at(sum, 2);
        return SUM_WORDS;
    }
    const struct total_format format = total_format_of(dtype);
    field[TOTAL_COUNT] = count_at(sum, 2);
    if (field[TOTAL_COUNT] > 0) {
        total_add(field, format, real_at(sum, 0));
        total_add(field, format, low_at(sum, 1));
    }
    return format.words;
}

static int128 whole_of(long double number)
{
    return fabsl(number) < 0x1p126L ? (int128)(number + (number < 0 ? -0.5L : 0.5L)) : 0;
}

// Integers' moments were (count, pivot, Σ(x - pivot), Σ(x - pivot)² as a pair, 1).
static int128 integer_sum_find(const int64_t *words, const struct layout *layout)
{
    if (layout->starts[OP_SUM] != ABSENT) {
        const int64_t *sum = words + layout->starts[OP_SUM];
        return (int128)((uint128)sum[1] << 64 | (uint64_t)sum[0]);
    }
    const int64_t *moments = words + layout->starts[OP_VAR], count = count_at(moments, 0);
    const int128 pivot = whole_of(real_at(moments, 1));
    const long double rest =
        (real_at(moments, 1) - (long double)pivot) * count + real_at(moments, 2);
    const int128 sum = (int128)((uint128)pivot * (uint128)count + (uint128)whole_of(rest));
    // Elements were rounded to f64, and so perhaps past the largest of their dtype.
    const int128 most = (int128)count * (layout->dtype == DTYPE_U64 ? UINT64_MAX : INT64_MAX);
    return sum < most ? sum : most;
}

// With Σx = a × count + b, the squares that keep the variance are a × (Σx + b) + b² / count + that.
static int squares_migrate(uint64_t *field, const int64_t *moments, int128 sum)
{
    const int64_t count = count_at(moments, 0);
    if (count == 0)
        return SUM_WORDS;
    const uint128 size = sum < 0 ? 0 - (uint128)sum : (uint128)sum, b = size % (uint64_t)count;
    const uint64_t a =
        size / (uint64_t)count < UINT64_MAX ? (uint64_t)(size / (uint64_t)count) : UINT64_MAX;
    const long double distances = real_at(moments, 2);
    const long double deviations =
        (long double)real_at(moments, 3) + low_at(moments, 4) - distances * distances / count;
    const long double rest =
        (deviations > 0 ? deviations : 0) + (long double)b * (long double)b / count;
    const int128 upper = whole_of(rest * 0x1p-64L - 0.5L);
    const int128 lower = whole_of(rest - (long double)(upper > 0 ? upper : 0) * 0x1p64L);
    const uint128 rests[] = {(uint128)lower, (uint128)(upper > 0 ? upper : 0)};
    for (int word = 0; word < 2; word++) {
        words_add_product(field, SUM_WORDS, word, a, (uint64_t)((size + b) >> 64 * word));
        words_add(field, SUM_WORDS, word, (uint64_t)rests[word]);
        words_add(field, SUM_WORDS, word + 1, (uint64_t)(rests[word] >> 64));
    }
    return SUM_WORDS;
}

// Its sums of squares were under no scale. One that is 0 takes the highest, as that of nothing
// does.
static int difference_migrate(int64_t *field, const int64_t *old, int words)
{
    enum {
        FIRST_SUM = 5,
        SCALES = 3
    };
    memcpy(field, old, (size_t)words * sizeof *old);
    for (int i = 0; i < SCALES; i++)
        field[words + i] = (int64_t)real_bits(old[FIRST_SUM + 2 * i] == 0 ? 0x1p600 : 1.0);
    return words + SCALES;
}

// `field` starts as zeros. Returns 0 if the output has nothing to make it from.
static int field_migrate(int64_t *field, enum op tag, const int64_t *words,
                         const struct layout *layout)
{
    const bool integers = dtype_kind(layout->dtype) != KIND_FLOAT;
    if (integers && tag == OP_SUM && layout->starts[OP_SUM] == ABSENT &&
        layout->starts[OP_VAR] != ABSENT) {
        const int128 sum = integer_sum_find(words, layout);
        memcpy(field, &sum, sizeof sum);
        field[2] = count_at(words, layout->starts[OP_VAR]);
        return SUM_WORDS;
    }
    if (layout->starts[tag] == ABSENT)
        return 0;
    const int64_t *old = words + layout->starts[tag];
    if (tag == OP_SUM || tag == OP_NORM1)
        return total_migrate(field, old, layout->dtype);
    if (integers && tag == OP_VAR)
        return squares_migrate((uint64_t *)field, old, integer_sum_find(words, layout));
    if (tag == OP_MAX_ABS_DIFF)
        return difference_migrate(field, old, layout->sizes[tag]);
    if (tag == OP_MIN || tag == OP_MAX || tag == OP_ABSMAX) {
        field[0] = old[tag - OP_MIN];
        return 1;
    }
    if (tag == OP_COUNT || tag == OP_COUNT_NAN || tag == OP_COUNT_INF) {
        field[0] = old[tag == OP_COUNT ? 0 : tag == OP_COUNT_NAN ? 1 : 2];
        return 1;
    }
    memcpy(field, old, (size_t)layout->sizes[tag] * sizeof *old);
    // A product that had wrapped cannot be told from one that had not.
    if (integers && tag == OP_PROD)
        field[1] = (int64_t)real_bits(
            dtype_kind(layout->dtype) == KIND_UNSIGNED ? (double)(uint64_t)old[0] : (double)old[0]);
    return layout->sizes[tag] * (tag == OP_DOT ? 3 : 1);
}

int64_t version_1_words(const struct spec *spec)
{
    return layout_of(spec).words;
}

bool version_1_fills(const struct spec *spec, const uint8_t *field_words)
{
    static const int64_t nothing[MOST_WORDS];
    const struct layout layout = layout_of(spec);
    bool fills = true;
    for (enum op tag = 0; tag < OP_END; tag++)
        fills &= !field_words[tag] ||
                 field_migrate((int64_t[MOST_WORDS]){0}, tag, nothing, &layout) == field_words[tag];
    return fills;
}

void version_1_take(unsigned char *words, struct state_reader *reader, int64_t count,
                    const uint8_t *field_words)
{
    const struct layout layout = layout_of(&reader->header.spec);
    for (const unsigned char *end = words + count * WORD_BYTES; words < end;) {
        int64_t old[MOST_WORDS];
        state_reader_take((unsigned char *)old, reader, layout.words);
        for (enum op tag = 0; tag < OP_END; tag++) {
            if (!field_words[tag])
                continue;
            int64_t field[MOST_WORDS] = {0};
            const size_t bytes = (size_t)field_migrate(field, tag, old, &layout) * WORD_BYTES;
            words = (unsigned char *)memcpy(words, field, bytes) + bytes;
        }
    }
}
