// The loops of counting and selection, in plain C that the compiler vectorises. Compiled for each
// CPU_PATH and KEY_BITS.
#include "kernels/cpu/key_words.h"
#include "kernels/cpu/select.h"
#include "kernels/cpu/shortlist.h"

enum {
    UNIFORM_RUN = 32, // slots that are counted at once if they are all the same
    FILTERED_RUN = 64,
};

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
    narrow = magnitude > largest                    ? NAN
             : magnitude == largest && !form.finite ? copysignf(INFINITY, narrow)
                                                    : narrow;
    return narrow * real_from_bits((uint64_t)(1023 + 127 - bias) << 52);
}

SCALAR_FUNCTION void slots_of_edges(uint32_t *restrict slots, const void *elements, int count,
                                    enum dtype dtype, struct binning binning, bool listed)
{
    const uint64_t kept = binning.magnitudes ? INT64_MAX : UINT64_MAX;
    for (int i = 0; i < count; i++) {
        const double real =
            dtype == DTYPE_I64 || dtype == DTYPE_U64
                ? binning_distance(&binning, key_of(form_of(dtype), bits_at(elements, i, dtype),
                                                    binning.magnitudes))
                : real_from_bits(real_bits(real_at(elements, i, dtype)) & kept);
        uint32_t bin = (uint32_t)(listed ? binning_search(&binning, real)
                                         : binning_find(&binning, dtype, real));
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

// Copies the elements that may have a part's prefix, judging by their bits alone. Most runs of a
// late digit hold none. Returns how many there are.
static int elements_filter(key_word *restrict filtered, const key_word *elements, int count,
                           const struct counting *counting)
{
    const struct binning *binning = counting->binning;
    const int unknown = binning->shift + binning->width;
    const key_word sign = (key_word)1 << (KEY_BITS - 1);
    const bool floats = counting->floats;
    const key_word known =
        KEY_OF_NAN << unknown & (floats && binning->magnitudes ? ~sign : KEY_OF_NAN);
    const bool biased = dtype_kind(counting->dtype) != KIND_UNSIGNED;
    key_word patterns[2];
    for (int i = 0; i < 2; i++) {
        key_word bits = (key_word)counting->parts[i % counting->part_count].prefix << unknown;
        if (biased && !binning->magnitudes)
            bits = floats && bits < sign ? ~bits : bits ^ sign;
        patterns[i] = bits & known;
    }
#define MATCHES(bits) ((((bits)&known) == patterns[0]) | (((bits)&known) == patterns[1]))
    int kept = 0;
    int done = 0;
    for (; done + FILTERED_RUN <= count; done += FILTERED_RUN) {
        const key_word *run = elements + done;
        key_word matches = 0;
#pragma GCC unroll 1
        for (int i = 0; i < FILTERED_RUN; i++)
            matches += MATCHES(run[i]);
        if (matches > FILTERED_RUN / 2) {
            memcpy(filtered + kept, run, FILTERED_RUN * sizeof *run);
            kept += FILTERED_RUN;
        } else if (matches > 0) {
#pragma GCC unroll 8
            for (int i = 0; i < FILTERED_RUN; i++) {
                const key_word bits = run[i];
                filtered[kept] = bits;
                kept += MATCHES(bits);
            }
        }
    }
#undef MATCHES
    for (; done < count; done++)
        filtered[kept++] = elements[done];
    return kept;
}

static bool counting_can_filter(const struct counting *counting)
{
    const struct binning *binning = counting->binning;
    return !binning->first && dtype_size(counting->dtype) == sizeof(key_word) &&
           counting->part_count <= 2 &&
           !(dtype_kind(counting->dtype) == KIND_SIGNED && binning->magnitudes);
}

static void slots_find(uint32_t *restrict slots, const void *elements, int count,
                       const struct counting *counting)
{
    const struct binning *binning = counting->binning;
    if (binning->kind == BINNING_DIGIT) {
        key_word filtered[COUNT_MAX_ELEMENTS];
        const bool filters = counting_can_filter(counting);
        const int kept = filters ? elements_filter(filtered, elements, count, counting) : count;
        if (kept > 0)
            slots_of_digit(slots, filters ? filtered : elements, kept, counting);
        for (int i = kept; i < count; i++)
            slots[i] = (uint32_t)binning->row_words;
        return;
    }
    switch (counting->dtype) {
#define X(constant, number, name, long_name, size, its_kind)                 \
    case number:                                                             \
        if (DTYPE_IS_OURS(size) && binning->kind == BINNING_EDGES)           \
            slots_of_edges(slots, elements, count, number, *binning, false); \
        else if (DTYPE_IS_OURS(size) && binning->kind == BINNING_LISTED)     \
            slots_of_edges(slots, elements, count, number, *binning, true);  \
        else if (DTYPE_IS_OURS(size))                                        \
            slots_of_rounded(slots, elements, count, number, *binning);      \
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

static void reals_widen(double *restrict reals, const void *elements, const uint16_t *positions,
                        int first, int count, enum dtype dtype)
{
    switch (dtype) {
#define X(constant, number, name, long_name, size, its_kind)                                    \
    case number:                                                                                \
        for (int i = 0; DTYPE_IS_OURS(size) && i < count; i++)                                  \
            reals[i] = real_at(elements, positions ? positions[first + i] : first + i, number); \
        return;
        DTYPE_LIST(X)
#undef X
    default:
        __builtin_unreachable();
    }
}

const struct cpu_key_kernels CPU_SYMBOL(CPU_PATH, CLASS_NAME, key_kernels) = {
    slots_find, slots_count, slice_select, slice_shortlist, reals_widen};
