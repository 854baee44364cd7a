// prod. Floats carry their exponent apart, so nothing overflows on the way.
#pragma once

#include "kernels/ops/batch.h"
#include "kernels/ops/exponential.h"
#include "kernels/ops/keys.h"

#if VALUE_IS_FLOAT

// The mantissa's magnitude is in [1, 2). If it is 0, infinite or NaN, the exponent means nothing.
typedef struct {
    f64x mantissa;
    i32x exponent;
} product_run;

typedef struct {
    f64x mantissa;
    i64x exponent;
} product_state;

// Moves the exponent of a number that is not subnormal out of it, and returns it.
LANE_FUNCTION i32x product_normalise(f64x *number)
{
    i32x exponent = f64_exponent(*number);
    *number = PICK((exponent > -1023) & (exponent < 1024), f64_mantissa(*number), *number);
    return exponent;
}

LANE_FUNCTION void product_init(product_run *run)
{
    run->mantissa = SPLAT(f64x, 1.0);
    run->exponent = SPLAT(i32x, 0);
}

LANE_FUNCTION void product_step(product_run *run, const struct batch *batch)
{
    // `safe` factors cannot leave f64's range, and two modest ones multiply exactly in f32.
    const int safe = VALUE_CLASS == CLASS_F64 || VALUE_IS_MODEST ? BATCH_MAX : 4;
    const bool paired = VALUE_IS_MODEST && batch->size > 1;

    f64x product = SPLAT(f64x, 1.0);
    FOR_EACH (i, batch) {
        valuex value = batch_value(batch, i, value_of(1));
        if (paired && i % 2 == 0)
            continue;
        f64x factor = TO_F64(paired ? value * batch_value(batch, i ^ 1, value_of(1)) : value);
        if (VALUE_CLASS == CLASS_F64) {
            maskx subnormal = MASK(f64_abs(factor) < DBL_MIN);
            factor = PICK(subnormal, factor * 0x1p64, factor);
            run->exponent += product_normalise(&factor) - PICK(subnormal, SPLAT(i32x, 64), 0);
        }
        product *= factor;
        if (i % safe == safe - 1 || i == batch->size - 1) {
            run->mantissa *= product;
            run->exponent += product_normalise(&run->mantissa);
            product = SPLAT(f64x, 1.0);
        }
    }
}

LANE_FUNCTION void product_seal(product_state *state, const product_run *run, struct tally tally)
{
    (void)tally;
    state->mantissa = run->mantissa;
    state->exponent = TO_I64(run->exponent);
}

LANE_FUNCTION void product_merge(product_state *state, const product_state *other)
{
    state->mantissa *= other->mantissa;
    state->exponent += other->exponent + TO_I64(product_normalise(&state->mantissa));
}

LANE_FUNCTION i64x product_finish(const product_state *state, struct wanted wanted)
{
    (void)wanted;
    // In two halves, since 2^exponent may be out of range. Only the second rounds.
    i32x exponent =
        TO_I32(i64_min(i64_max(state->exponent, SPLAT(i64x, -1100)), SPLAT(i64x, 1100)));
    i32x first = exponent >> 1;
    return real_result(state->mantissa * f64_power_of_two(first) *
                       f64_power_of_two(exponent - first));
}

#else

// Integers multiply modulo 2^64, and a rough product shows whether that is the true one.
#if VALUE_CLASS == CLASS_SMALL
typedef f32x roughx;
#define TO_ROUGH TO_F32
#else
typedef f64x roughx;
#define TO_ROUGH TO_F64
#endif

typedef struct {
    u64x product;
    roughx rough;
} product_run;

typedef struct {
    u64x product;
    f64x rough; // NaN, from an infinity times 0, stands for 0
} product_state;

LANE_FUNCTION void product_init(product_run *run)
{
    run->product = SPLAT(u64x, 1);
    run->rough = SPLAT(roughx, 1);
}

LANE_FUNCTION void product_step(product_run *run, const struct batch *batch)
{
    if (batch->dtype == DTYPE_BOOL && batch->whole) {
        const maskx none_false = MASK(batch_min(batch) > 0);
        run->product = PICK(none_false, run->product, 0);
        run->rough = PICK(none_false, run->rough, 0);
        return;
    }
    const int paired = VALUE_IS_MODEST && batch->size > 1, count = batch->size >> paired;
    u64x factors[2 * BATCH_MAX];
    roughx roughs[2 * BATCH_MAX];
    FOR_UNROLLED (int i = 0; i < count; i++) {
        valuex value = batch_value(batch, i << paired, value_of(1));
        if (paired)
            value *= batch_value(batch, 2 * i + 1, value_of(1));
        factors[i] = (u64x)TO_I64(value);
        roughs[i] = TO_ROUGH(value);
    }
    TREE(factors, count, TIMES);
    TREE(roughs, count, TIMES);
    run->product *= factors[0];
    run->rough *= roughs[0];
}

LANE_FUNCTION void product_seal(product_state *state, const product_run *run, struct tally tally)
{
    (void)tally;
    state->product = run->product;
    state->rough = TO_F64(run->rough);
}

LANE_FUNCTION void product_merge(product_state *state, const product_state *other)
{
    state->product *= other->product;
    state->rough *= other->rough;
}

LANE_FUNCTION i64x product_finish(const product_state *state, struct wanted wanted)
{
    const i64x product = (i64x)state->product;
    const f64x found =
        form_of(wanted.input).kind == KIND_UNSIGNED ? TO_F64(state->product) : TO_F64(product);
    trouble_report(wanted, MASK(f64_abs(state->rough - found) > 0x1p62));
    return product;
}

#endif

ACCUMULATOR(2, product, 2, NO_INDEX)
