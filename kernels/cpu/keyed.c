// The loops of counting and selection, in plain C that the compiler vectorises. Compiled for each
// CPU_PATH, with keys of 64 bits for dtypes that wide and keys of 32 bits for all others.
#include "kernels/arithmetic.h"
#include "kernels/cpu/path.h"

#if KEY_BITS == 64
typedef uint64_t key_word;
#else
typedef uint32_t key_word;
#endif

#define KEY_OF_NAN ((key_word)-1) // above the key of every other float
#define DTYPE_IS_OURS(size) (((size) == 8) == (KEY_BITS == 64))

enum {
    UNIFORM_RUN = 32, // slots that are counted at once if they are all the same
    SORTED_MAX = 10,  // keys; any more are quicker to split than to sort
    SPLIT_MAX_BITS = 11,
};

// The dtype is a constant in each copy of the functions that take one.
SCALAR_FUNCTION key_word bits_at(const void *elements, int i, enum dtype dtype)
{
    const int bits = form_of(dtype).bits;
    return bits == 8    ? ((const uint8_t *)elements)[i]
           : bits == 16 ? ((const uint16_t *)elements)[i]
                        : ((const key_word *)elements)[i];
}

// key_of and bits_are_nan, in arithmetic no wider than the keys, which doubles a vector's lanes.
SCALAR_FUNCTION key_word key_at(const void *elements, int i, enum dtype dtype, bool magnitudes)
{
    const struct form form = form_of(dtype);
    const key_word bits = bits_at(elements, i, dtype);
    if (form.kind != KIND_FLOAT)
        return (key_word)key_of(form, bits, magnitudes);
    const key_word sign = (key_word)form_sign(form);
    const key_word magnitude = bits & (sign - 1);
    const key_word flips = -(bits >> (form.bits - 1)) & (sign - 1);
    const key_word nan = -(((key_word)form_largest(form) - magnitude) >> (KEY_BITS - 1));
    return (magnitudes ? magnitude : bits ^ flips ^ sign) | nan;
}

static void keys_load(key_word *restrict keys, const void *elements, int count, enum dtype dtype,
                      bool magnitudes)
{
    switch (dtype) {
#define X(constant, number, name, long_name, size, kind)                      \
    case number:                                                              \
        for (int i = 0; DTYPE_IS_OURS(size) && magnitudes && i < count; i++)  \
            keys[i] = key_at(elements, i, number, true);                      \
        for (int i = 0; DTYPE_IS_OURS(size) && !magnitudes && i < count; i++) \
            keys[i] = key_at(elements, i, number, false);                     \
        return;
        DTYPE_LIST(X)
#undef X
    default:
        __builtin_unreachable();
    }
}

SCALAR_FUNCTION double real_at(const void *elements, int i, enum dtype dtype)
{
    const struct form form = form_of(dtype);
    if (dtype == DTYPE_F32)
        return ((const float *)elements)[i];
    if (dtype == DTYPE_F64)
        return ((const double *)elements)[i];
    const key_word bits = bits_at(elements, i, dtype);
    if (form.kind != KIND_FLOAT && form.bits <= 32 && dtype != DTYPE_U32)
        return (int32_t)((key_word)key_of(form, bits, false) -
                         (form.kind == KIND_SIGNED ? (key_word)form_sign(form) : 0));
    if (form.kind != KIND_FLOAT)
        return key_real(form, key_of(form, bits, false), false);

    // A narrow float, in the fields of an f32, is off by the difference of the biases.
    const uint32_t sign = (uint32_t)form_sign(form);
    const uint32_t largest = (uint32_t)form_largest(form);
    const uint32_t magnitude = (uint32_t)bits & (sign - 1);
    const uint32_t bias = (sign >> form.mantissa_bits) / 2 - 1;
    const uint32_t fields = magnitude << (23 - form.mantissa_bits) | ((uint32_t)bits & sign)
                                                                         << (32 - form.bits);
    float narrow;
    memcpy(&narrow, &fields, sizeof narrow);
    // No histogram counts an infinity, so NaN may stand for that too.
    narrow = magnitude >= largest + form.finite ? NAN : narrow;
    return narrow * real_from_bits((uint64_t)(1023 + 127 - bias) << 52);
}

SCALAR_FUNCTION void slots_of_edges(uint32_t *restrict slots, const void *elements, int count,
                                    enum dtype dtype, struct binning binning)
{
    const uint64_t kept = binning.magnitudes ? INT64_MAX : UINT64_MAX;
    for (int i = 0; i < count; i++) {
        double real = real_at(elements, i, dtype);
        uint64_t bits;
        memcpy(&bits, &real, sizeof bits);
        uint32_t bin = (uint32_t)binning_find(&binning, real_from_bits(bits & kept));
        slots[i] = bin < (uint32_t)binning.bins ? bin : (uint32_t)binning.bins;
    }
}

SCALAR_FUNCTION void slots_of_rounded(uint32_t *restrict slots, const void *elements, int count,
                                      enum dtype dtype, struct binning binning)
{
    const struct form form = form_rounded(dtype);
    for (int i = 0; i < count && form_of(dtype).bits > 16; i++) {
        const key_word bits = bits_at(elements, i, dtype);
        const uint32_t key = (uint32_t)key_of(form, bits_round(dtype, bits), binning.magnitudes);
        slots[i] = bits_are_nan(form_of(dtype), bits) ? (uint32_t)binning.bins
                                                      : key & (uint32_t)(binning.bins - 1);
    }
}

static void slots_of_digit(uint32_t *restrict slots, const void *elements, int count,
                           const struct counting *counting)
{
    const struct binning binning = *counting->binning;
    const bool floats = counting->floats;
    const uint32_t last = (uint32_t)binning.bins - 1;
    key_word keys[COUNT_MAX_ELEMENTS];
    keys_load(keys, elements, count, counting->dtype, binning.magnitudes);
    if (binning.first) {
        for (int i = 0; i < count; i++)
            slots[i] = floats && keys[i] == KEY_OF_NAN
                           ? last + 1
                           : (uint32_t)(keys[i] >> binning.shift) & last;
        return;
    }
    for (int i = 0; i < count; i++)
        slots[i] = (uint32_t)binning.row_words;
    for (int part = 0; part < counting->part_count; part++) {
        // The part's keys, which end below the NaNs'.
        const key_word lowest = (key_word)counting->parts[part].prefix
                                << (binning.shift + binning.width);
        const key_word ones = ((key_word)binning.bins << binning.shift) - 1;
        const key_word span = ones - (floats && lowest + ones == KEY_OF_NAN);
        const uint32_t first = (uint32_t)counting->parts[part].number << binning.width;
        for (int i = 0; i < count; i++) {
            const key_word within = keys[i] - lowest;
            const uint32_t slot = first + (uint32_t)(within >> binning.shift);
            slots[i] = within <= span ? slot : slots[i];
        }
    }
}

static void slots_find(uint32_t *restrict slots, const void *elements, int count,
                       const struct counting *counting)
{
    const struct binning *binning = counting->binning;
    if (binning->kind == BINNING_DIGIT) {
        slots_of_digit(slots, elements, count, counting);
        return;
    }
    switch (counting->dtype) {
#define X(constant, number, name, long_name, size, its_kind)            \
    case number:                                                        \
        if (DTYPE_IS_OURS(size) && binning->kind == BINNING_EDGES)      \
            slots_of_edges(slots, elements, count, number, *binning);   \
        else if (DTYPE_IS_OURS(size))                                   \
            slots_of_rounded(slots, elements, count, number, *binning); \
        return;
        DTYPE_LIST(X)
#undef X
    default:
        __builtin_unreachable();
    }
}

static void slots_count(uint32_t *restrict counters, int64_t copy_pitch, const uint32_t *slots,
                        int count)
{
    int done = 0;
    for (; done + UNIFORM_RUN <= count; done += UNIFORM_RUN) {
        const uint32_t *run = slots + done;
        uint32_t differences = 0;
#pragma GCC unroll 1
        for (int i = 0; i < UNIFORM_RUN; i++)
            differences |= run[i] ^ run[0];
        if (!differences) {
            counters[run[0]] += UNIFORM_RUN;
            continue;
        }
#pragma GCC unroll 32
        for (int i = 0; i < UNIFORM_RUN; i++)
            (counters + i % COUNT_COPIES * copy_pitch)[run[i]]++;
    }
    for (; done < count; done++)
        counters[slots[done]]++;
}

// An insertion sort that takes no branch on the keys.
static void keys_sort(key_word *keys, int count)
{
    for (int i = 1; i < count; i++) {
        key_word carried = keys[i];
        for (int j = 0; j < i; j++) {
            const key_word met = keys[j];
            keys[j] = met < carried ? met : carried;
            carried = met < carried ? carried : met;
        }
        keys[i] = carried;
    }
}

// The keys of one bin of a split, and the cursors that look for them.
struct share {
    int bin;
    int start; // among the keys, were they sorted
    int size;
    int first_cursor;
    int cursors;
};

// Cuts the keys' range into equal bins, and moves those of the bins that hold the cursors' ranks to
// where they would lie in `sorted`. Returns how many such bins there are.
static __attribute__((noinline)) int keys_split(struct share *shares, key_word *restrict sorted,
                                                const key_word *keys, int count, key_word least,
                                                int shift, int bins, struct cursor **cursors,
                                                int cursor_count)
{
    uint16_t sizes[1 << SPLIT_MAX_BITS];
    _Static_assert(SELECT_MAX_BYTES <= UINT16_MAX, "a slice's length must fit a size");
    memset(sizes, 0, round_up(bins, 16) * sizeof *sizes);
#pragma GCC unroll 4
    for (int i = 0; i < count; i++)
        sizes[(keys[i] - least) >> shift]++;

    int share_count = 0;
    for (int i = 0, bin = 0, start = 0; i < cursor_count; i++) {
        for (; bin + 16 < bins; bin += 16) {
            uint16_t sum = 0;
#pragma GCC unroll 1
            for (int j = 0; j < 16; j++)
                sum += sizes[bin + j];
            if (start + sum > cursors[i]->rank)
                break;
            start += sum;
        }
        while (start + sizes[bin] <= cursors[i]->rank)
            start += sizes[bin++];
        if (share_count == 0 || shares[share_count - 1].bin != bin)
            shares[share_count++] = (struct share){bin, start, sizes[bin], i, 0};
        shares[share_count - 1].cursors++;
        cursors[i]->rank -= start;
    }
    if (shift == 0)
        return share_count;

    if (share_count <= 2) {
        for (const struct share *share = shares; share < shares + share_count; share++) {
            const key_word lowest = least + ((key_word)share->bin << shift);
            const key_word span = (key_word)1 << shift;
            key_word *to = sorted + share->start;
            for (const key_word *key = keys, *end = to + share->size; to < end; key++) {
                *to = *key;
                to += (*key - lowest < span) & (*key >= lowest);
            }
        }
        return share_count;
    }
    for (int bin = 0, start = 0; bin < bins; bin++) {
        const int size = sizes[bin];
        sizes[bin] = (uint16_t)start;
        start += size;
    }
    for (int i = 0; i < count; i++)
        sorted[sizes[(keys[i] - least) >> shift]++] = keys[i];
    return share_count;
}

// Sets each cursor's prefix to the key of its rank. The ranks ascend, and stay at or above 0. Every
// split takes at least four bits off the range, so no order of the keys makes this worse than
// linear.
static void keys_select(key_word *keys, key_word *spare, int count, struct cursor **cursors,
                        int cursor_count)
{
    if (count <= SORTED_MAX) {
        keys_sort(keys, count);
        for (int i = 0; i < cursor_count; i++)
            cursors[i]->prefix = keys[cursors[i]->rank];
        return;
    }
    key_word least = keys[0];
    key_word greatest = keys[0];
    for (int i = 0; i < count; i++) {
        least = keys[i] < least ? keys[i] : least;
        greatest = keys[i] > greatest ? keys[i] : greatest;
    }
    if (least == greatest) {
        for (int i = 0; i < cursor_count; i++)
            cursors[i]->prefix = least;
        return;
    }
    const int width = (int)lesser(33 - __builtin_clz(count), SPLIT_MAX_BITS);
    const int shift = (int)greater(64 - __builtin_clzll(greatest - least) - width, 0);
    struct share shares[2 * QUANTILES_MAX];
    const int share_count =
        keys_split(shares, spare, keys, count, least, shift, (int)((greatest - least) >> shift) + 1,
                   cursors, cursor_count);
    for (const struct share *share = shares; share < shares + share_count; share++) {
        struct cursor **own = cursors + share->first_cursor;
        for (int i = 0; shift == 0 && i < share->cursors; i++)
            own[i]->prefix = least + (key_word)share->bin;
        if (shift > 0)
            keys_select(spare + share->start, keys + share->start, share->size, own,
                        share->cursors);
    }
}

static void slice_select(struct cursor *cursors, const void *elements, int count, enum dtype dtype,
                         const struct quantiles *quantiles)
{
    // Bytes take a key of 32 bits each.
    key_word keys[KEY_BITS == 64 ? SELECT_MAX_BYTES / 8 : SELECT_MAX_BYTES];
    key_word spare[sizeof keys / sizeof *keys];
    keys_load(keys, elements, count, dtype, quantiles->magnitudes);
    int nans = 0;
    if (form_of(dtype).kind == KIND_FLOAT)
        for (int i = 0; i < count; i++)
            nans += keys[i] == KEY_OF_NAN;

    struct cursor *ascending[2 * QUANTILES_MAX];
    const int cursor_count = 2 * quantiles->count;
    for (int i = 0; i < cursor_count; i++) {
        cursors[i] = cursor_begin(quantiles, i, count - nans, nans > 0);
        int place = i;
        for (; place > 0 && ascending[place - 1]->rank > cursors[i].rank; place--)
            ascending[place] = ascending[place - 1];
        ascending[place] = &cursors[i];
    }
    if (cursor_count > 0 && cursors[0].rank >= 0)
        keys_select(keys, spare, count, ascending, cursor_count);
}

const struct cpu_keyer CPU_SYMBOL(CPU_PATH, CLASS_NAME, keyer) = {slots_find, slots_count,
                                                                  slice_select};
