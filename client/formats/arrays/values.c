// Elements pass through in short batches, each step a loop that the compiler vectorises.
#include "client/formats/arrays/values.h"

#include "client/common/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    BATCH = 1024
};

// X(bytes, type)
#define WIDTH_LIST(X) X(1, uint8_t) X(2, uint16_t) X(4, uint32_t) X(8, uint64_t)
// X(dtype, type)
#define NUMBER_LIST(X) \
    X(I8, int8_t)      \
    X(I16, int16_t)    \
    X(I32, int32_t)    \
    X(I64, int64_t)    \
    X(U8, uint8_t) X(U16, uint16_t) X(U32, uint32_t) X(U64, uint64_t) X(F32, float) X(F64, double)

union batch {
#define X(constant, type) type of_##type[BATCH];
    NUMBER_LIST(X)
#undef X
};

// ---- Declaring

struct values values_plain(axf_dtype dtype, bool big_endian)
{
    return (struct values){
        .stored = dtype, .big_endian = big_endian, .number = dtype, .dtype = dtype};
}

bool values_have_gaps(const struct values *values)
{
    return values->missing.count > 0 || values->missing.nans || values->ranged ||
           values->unwanted.count > 0 || values->unwanted.nans;
}

bool values_are_plain(const struct values *values)
{
    return !values_have_gaps(values) && values->number == values->stored && !values->scaled;
}

bool element_from_number(uint64_t *bits, axf_dtype dtype, long double number)
{
    const int width = 8 * (int)axf_dtype_size(dtype);
    *bits = 0;
    if (dtype_is_float(dtype) && !isfinite(number))
        return number_store_special(bits, dtype, (double)number) == NUMBER_STORED;
    if (dtype_is_float(dtype)) {
        char text[NUMBER_BYTES];
        const int length = number_format(text, AXF_F64, &(double){(double)number}, 0);
        return number_parse(bits, dtype, text, text + length, '.') == NUMBER_STORED;
    }
    if (!(number == floorl(number) && number >= -ldexpl(1, width - 1) && number < ldexpl(1, width)))
        return false;
    *bits =
        (number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number) & UINT64_MAX >> (64 - width);
    return true;
}

void values_add_missing(struct values *values, long double number)
{
    struct bit_patterns *missing = &values->missing;
    const bool floats = dtype_is_float(values->stored);
    const int width = 8 * (int)axf_dtype_size(values->stored);
    const bool is_signed = dtype_kind((enum dtype)values->stored) == KIND_SIGNED;
    const bool foreign = is_signed ? number >= ldexpl(1, width - 1) : !floats && number < 0;
    uint64_t bits;
    if (isnan(number)) {
        missing->nans |= floats;
    } else if ((!foreign || values->number != values->stored) &&
               element_from_number(&bits, values->stored, number) &&
               missing->count + 2 <= VALUES_MAX_MISSING) {
        missing->bits[missing->count++] = bits;
        if (floats && number == 0)
            missing->bits[missing->count++] = bits ^ UINT64_C(1) << (width - 1);
    }
}

void values_turn_sign(struct values *values, bool biased)
{
    static const axf_dtype others[] = {
        [AXF_I8] = AXF_U8, [AXF_I16] = AXF_U16, [AXF_I32] = AXF_U32, [AXF_I64] = AXF_U64,
        [AXF_U8] = AXF_I8, [AXF_U16] = AXF_I16, [AXF_U32] = AXF_I32, [AXF_U64] = AXF_I64};
    values->number = values->dtype = others[values->stored];
    values->biased = biased;
}

bool values_scale(struct values *values, double scale, double offset, bool single,
                  struct failure *failure)
{
    const axf_dtype number = values->number;
    if (scale == 1 && offset == 0)
        return true;
    if (!isfinite(scale) || !isfinite(offset) || number == AXF_BOOL ||
        (dtype_is_float(number) && axf_dtype_size(number) < 4))
        return failure_set(failure,
                           "its scale and offset cannot be applied; {raw} reads it without");
    values->scaled = true;
    values->scale = scale;
    values->offset = offset;
    values->dtype =
        single && (axf_dtype_size(number) <= 2 || number == AXF_F32) ? AXF_F32 : AXF_F64;
    return true;
}

// ---- A batch's steps

static uint64_t special_bits(axf_dtype dtype, double special)
{
    uint64_t bits = 0;
    number_store_special(&bits, dtype, special);
    return bits;
}

// The steps are in bytes.
static void elements_move(unsigned char *to, int64_t to_step, const unsigned char *from,
                          int64_t from_step, int64_t count, int64_t size)
{
    if (to_step == size && from_step == size) {
        memcpy(to, from, (size_t)(count * size));
        return;
    }
#define X(bytes, type)                                     \
    for (int64_t i = 0; size == (bytes) && i < count; i++) \
        memcpy(to + i * to_step, from + i * from_step, bytes);
    WIDTH_LIST(X)
#undef X
}

static void bytes_swap(union batch *batch, int count, int64_t size)
{
    for (int i = 0; size == 2 && i < count; i++)
        batch->of_uint16_t[i] = __builtin_bswap16(batch->of_uint16_t[i]);
    for (int i = 0; size == 4 && i < count; i++)
        batch->of_uint32_t[i] = __builtin_bswap32(batch->of_uint32_t[i]);
    for (int i = 0; size == 8 && i < count; i++)
        batch->of_uint64_t[i] = __builtin_bswap64(batch->of_uint64_t[i]);
}

static void patterns_strike(uint8_t *restrict valid, const struct bit_patterns *patterns,
                            const union batch *batch, int count, axf_dtype dtype)
{
    const uint64_t infinity = patterns->nans ? special_bits(dtype, INFINITY) : 0;
#define X(bytes, type)                                                             \
    if (axf_dtype_size(dtype) == (bytes)) {                                        \
        for (int k = 0; k < patterns->count; k++)                                  \
            for (int i = 0; i < count; i++)                                        \
                valid[i] &= batch->of_##type[i] != (type)patterns->bits[k];        \
        for (int i = 0; infinity && i < count; i++)                                \
            valid[i] &= (type)(batch->of_##type[i] << 1) <= (type)(infinity << 1); \
    }
    WIDTH_LIST(X)
#undef X
}

static void signs_flip(union batch *batch, int count, int64_t size)
{
#define X(bytes, type)                                 \
    for (int i = 0; size == (bytes) && i < count; i++) \
        batch->of_##type[i] ^= (type)1 << (8 * (bytes)-1);
    WIDTH_LIST(X)
#undef X
}

static void range_strike(uint8_t *restrict valid, const struct values *values,
                         const union batch *batch, int count)
{
#define X(constant, type)                                                                    \
    if (values->number == AXF_##constant) {                                                  \
        const type least = (type)values->least, greatest = (type)values->greatest;           \
        for (int i = 0; i < count; i++)                                                      \
            valid[i] &= !((batch->of_##type[i] < least) | (batch->of_##type[i] > greatest)); \
    }
    NUMBER_LIST(X)
#undef X
}

static void numbers_scale(union batch *restrict to, const struct values *values,
                          const union batch *from, int count)
{
    const double scale = values->scale, offset = values->offset;
#define X(constant, type)                                                               \
    if (values->number == AXF_##constant && values->dtype == AXF_F32)                   \
        for (int i = 0; i < count; i++)                                                 \
            to->of_float[i] = (float)from->of_##type[i] * (float)scale + (float)offset; \
    if (values->number == AXF_##constant && values->dtype == AXF_F64)                   \
        for (int i = 0; i < count; i++)                                                 \
            to->of_double[i] = (double)from->of_##type[i] * scale + offset;
    NUMBER_LIST(X)
#undef X
}

static void gaps_fill(union batch *restrict batch, const uint8_t *valid, int count, axf_dtype dtype)
{
    const uint64_t nan = special_bits(dtype, NAN);
#define X(bytes, type)                    \
    if (axf_dtype_size(dtype) == (bytes)) \
        for (int i = 0; i < count; i++)   \
            batch->of_##type[i] = valid[i] ? batch->of_##type[i] : (type)nan;
    WIDTH_LIST(X)
#undef X
}

// Returns the batch that has the true values: `stored` itself, or `spare`.
static const union batch *batch_convert(const struct values *values, union batch *stored,
                                        union batch *spare, uint8_t *valid, int count)
{
    const int64_t size = (int64_t)axf_dtype_size(values->stored);
    if (values->big_endian)
        bytes_swap(stored, count, size);
    memset(valid, 1, (size_t)count);
    patterns_strike(valid, &values->missing, stored, count, values->stored);
    if (values->biased)
        signs_flip(stored, count, size);
    if (values->ranged)
        range_strike(valid, values, stored, count);
    if (values->scaled)
        numbers_scale(spare, values, stored, count);
    union batch *made = values->scaled ? spare : stored;
    patterns_strike(valid, &values->unwanted, made, count, values->dtype);
    if (values_have_gaps(values) && dtype_is_float(values->dtype))
        gaps_fill(made, valid, count, values->dtype);
    return made;
}

bool values_lack(const struct values *values, uint64_t bits)
{
    struct values native = *values;
    native.big_endian = false;
    union batch stored, spare;
    uint8_t valid;
    stored.of_uint64_t[0] = bits;
    batch_convert(&native, &stored, &spare, &valid, 1);
    return !valid;
}

// ---- Views

// The target has one axis.
static void row_apply(const struct values *values, unsigned char *to, unsigned char *to_valid,
                      int64_t to_step, const unsigned char *from, int64_t from_step, int64_t length)
{
    const int64_t stored_size = (int64_t)axf_dtype_size(values->stored);
    const int64_t size = (int64_t)axf_dtype_size(values->dtype);
    if (values_are_plain(values) && !values->big_endian && !to_valid) {
        elements_move(to, to_step * size, from, from_step, length, size);
        return;
    }
    for (int64_t done = 0; done < length; done += BATCH) {
        const int count = length - done < BATCH ? (int)(length - done) : BATCH;
        union batch stored, spare;
        uint8_t valid[BATCH];
        elements_move(stored.of_uint8_t, stored_size, from + done * from_step, from_step, count,
                      stored_size);
        const union batch *made = batch_convert(values, &stored, &spare, valid, count);
        elements_move(to + done * to_step * size, to_step * size, made->of_uint8_t, size, count,
                      size);
        if (to_valid)
            elements_move(to_valid + done * to_step, to_step, valid, 1, count, 1);
    }
}

struct row_axis {
    int64_t extent, from, to;
};

// Drops the axes of one element and fuses neighbours. The first that is left is that of the rows:
// the last of the view, unless that is too short to be worth a call.
static int axes_fuse(struct row_axis *axes, const axf_view *view, const int64_t *strides)
{
    int count = 0;
    axes[0] = (struct row_axis){1, 0, 0};
    for (int axis = (int)view->rank - 1; axis >= 0; axis--) {
        const struct row_axis next = {view->shape[axis], view->strides[axis], strides[axis]};
        struct row_axis *inner = &axes[count - (count > 0)];
        if (count > 0 && next.from == inner->from * inner->extent &&
            next.to == inner->to * inner->extent)
            inner->extent *= next.extent;
        else if (next.extent != 1)
            axes[count++] = next;
    }
    if (count > 1 && axes[0].extent < 8 && axes[1].extent > axes[0].extent) {
        const struct row_axis brief = axes[0];
        axes[0] = axes[1];
        axes[1] = brief;
    }
    return count;
}

void values_apply(const struct values *values, const struct target *target, const void *stored,
                  const axf_view *view)
{
    if (view_count_elements(view) == 0)
        return;
    struct row_axis axes[AXF_MAX_RANK];
    const int count = axes_fuse(axes, view, target->strides);
    const int64_t size = (int64_t)axf_dtype_size(values->dtype);
    int64_t places[AXF_MAX_RANK] = {0}, from = view->offset, to = 0;
    for (int axis = 0; axis < count || axis == 0;) {
        row_apply(values, target->elements + to * size, target->valid ? target->valid + to : NULL,
                  axes->to, (const unsigned char *)stored + from, axes->from, axes->extent);
        for (axis = 1; axis < count && ++places[axis] == axes[axis].extent; axis++) {
            from -= (axes[axis].extent - 1) * axes[axis].from;
            to -= (axes[axis].extent - 1) * axes[axis].to;
            places[axis] = 0;
        }
        from += axis < count ? axes[axis].from : 0;
        to += axis < count ? axes[axis].to : 0;
    }
}

void elements_copy(void *to, const int64_t *strides, const void *from, const axf_view *view)
{
    const struct values plain = values_plain(view->dtype, false);
    struct target target = {.elements = to};
    memcpy(target.strides, strides, (size_t)view->rank * sizeof *strides);
    values_apply(&plain, &target, from, view);
}
