#include "tests/support/pattern.h"

#include "tests/support/element.h"

#include <math.h>

const char *pattern_name(enum pattern_kind kind)
{
    static const char *const names[] = {
#define X(constant, name) name,
        PATTERN_LIST(X)
#undef X
    };
    return names[kind];
}

static void floats_place(struct pattern *pattern)
{
    const struct float_format *format = float_format_of(pattern->dtype);
    // For f64 most of the draws stay where squares need no scale.
    int reach = pattern->dtype == DTYPE_F64 && pattern->dial < 0.6 ? 200 : format->bias;
    long double sign = pattern->flipped ? -1 : 1;
    long double anywhere = ldexpl(1 + random_unit(&pattern->random),
                                  (int)random_between(&pattern->random, -reach, reach - 1));
    switch (pattern->kind) {
    case PATTERN_HUGE_MEAN:
    case PATTERN_OUTLIER_FIRST:
    case PATTERN_OUTLIER_LAST:
        pattern->centre =
            sign * (pattern->dial < 0.5 ? fminl(1e9L, ldexpl(1, reach - 2)) : anywhere);
        pattern->spread = ldexpl(pattern->centre, 1 - format->fraction_bits);
        break;
    case PATTERN_CONSTANT:
        pattern->centre = sign * anywhere;
        break;
    case PATTERN_WIDE:
    case PATTERN_CANCELLING:
    case PATTERN_HALFWAY:
        pattern->spread = reach * (pattern->flipped ? 1 : pattern->dial);
        break;
    case PATTERN_TINY:
        pattern->spread = ldexpl(1, pattern->flipped ? -format->bias : -format->bias * 5 / 8);
        break;
    default:
        pattern->spread = 1;
    }
}

static void integers_place(struct pattern *pattern)
{
    long double lowest = element_lowest(pattern->dtype), highest = element_highest(pattern->dtype);
    if (pattern->kind >= PATTERN_HUGE_MEAN && pattern->kind <= PATTERN_CONSTANT) {
        pattern->centre = lowest + (highest - lowest) * pattern->dial;
        pattern->spread = pattern->flipped ? 2 : 2 + highest * 0x1p-50L;
    } else {
        pattern->centre = (lowest + highest + 1) / 2;
        pattern->spread = (highest - lowest + 1) / 8;
    }
}

struct pattern pattern_start(enum pattern_kind kind, enum dtype dtype, uint64_t seed)
{
    struct pattern pattern = {.kind = kind, .dtype = dtype, .random = random_start(seed, kind)};
    pattern.dial = random_unit(&pattern.random);
    pattern.flipped = random_chance(&pattern.random, 0.5);
    pattern.salt = seed;
    if (dtype_kind(dtype) == KIND_FLOAT)
        floats_place(&pattern);
    else
        integers_place(&pattern);
    return pattern;
}

static long double noise_next(struct pattern *pattern)
{
    return pattern->centre + pattern->spread * random_normal(&pattern->random);
}

static double sign_next(struct pattern *pattern)
{
    return random_chance(&pattern->random, 0.5) ? -1 : 1;
}

static long double wide_draw(struct random *random, long double spread)
{
    return (random_chance(random, 0.5) ? -1 : 1) *
           exp2((double)spread * (2 * random_unit(random) - 1));
}

// The first four are left over. The others come in pairs, from both ends.
static long double cancelling_next(struct pattern *pattern, int64_t index, int64_t length)
{
    const int64_t mirror = length + 3 - index;
    if (index >= 4) {
        struct random shared =
            random_start(pattern->salt, (uint64_t)(index < mirror ? index : mirror));
        return ((index < mirror) - (index > mirror)) * wide_draw(&shared, pattern->spread);
    }
    if (pattern->kind == PATTERN_CANCELLING)
        return wide_draw(&pattern->random, pattern->spread);
    // A tie of the sum or of the mean, to either side, and then perhaps a little more or less.
    const long double size = pattern->salt % 2 ? 1 : (long double)length;
    const long double half = pattern->dtype == DTYPE_F64 ? 0x1p-53L : 0x1p-24L;
    if (index == 3)
        return random_between(&pattern->random, -1, 1) * half *
               exp2(-(double)pattern->spread * random_unit(&pattern->random));
    return index == 0   ? size
           : index == 1 ? size * half
                        : size * half * 2 * random_between(&pattern->random, 0, 1);
}

// Patterns that mean one thing for floats and another for integers.
static long double float_next(struct pattern *pattern, int64_t index, int64_t length)
{
    struct random *random = &pattern->random;
    bool rare = random_chance(random, 1 / ((double)length + 1));
    switch (pattern->kind) {
    case PATTERN_NEAR_ONE:
        return sign_next(pattern) * exp(random_normal(random) / sqrt((double)length));
    case PATTERN_WIDE:
        return wide_draw(random, pattern->spread);
    case PATTERN_CANCELLING:
    case PATTERN_HALFWAY:
        return cancelling_next(pattern, index, length);
    case PATTERN_EXTREME:
        return (pattern->flipped ? sign_next(pattern) : -1) * element_highest(pattern->dtype) *
               (random_chance(random, 0.5) ? 1 : random_unit(random));
    case PATTERN_FEW_NANS:
        return rare ? copysign(NAN, sign_next(pattern)) : noise_next(pattern);
    case PATTERN_FEW_INFINITIES:
        if (pattern->flipped && random_chance(random, pattern->dial))
            return -INFINITY; // as in masked logits
        return rare ? sign_next(pattern) * INFINITY : noise_next(pattern);
    case PATTERN_SPECIALS: {
        static const double specials[] = {INFINITY, 0, 1, 1};
        if (pattern->flipped ? !rare : random_chance(random, pattern->dial))
            return copysign(NAN, sign_next(pattern));
        return sign_next(pattern) * specials[random_between(random, 0, 3)];
    }
    default:
        return noise_next(pattern);
    }
}

static long double integer_next(struct pattern *pattern, int64_t index, int64_t length)
{
    struct random *random = &pattern->random;
    switch (pattern->kind) {
    case PATTERN_NEAR_ONE:
        return (element_lowest(pattern->dtype) < 0 ? sign_next(pattern) : 1) *
               (random_chance(random, 24 * pattern->dial / (double)length)
                    ? (double)random_between(random, 2, 9)
                    : 1);
    case PATTERN_CANCELLING: // partial sums overflow, and the whole does not
        return index == 0 ? 1
                          : (2 * index < length   ? 1
                             : 2 * index > length ? -1
                                                  : 0) *
                                element_highest(pattern->dtype);
    case PATTERN_WIDE:
        return sign_next(pattern) * exp2(8 * dtype_size(pattern->dtype) * random_unit(random));
    case PATTERN_TINY:
        return random_between(random, -3, 3);
    case PATTERN_EXTREME:
    case PATTERN_SPECIALS:
        if (pattern->dial < 0.5 ? random_chance(random, 0.5) : pattern->flipped)
            return element_lowest(pattern->dtype) + random_between(random, 0, 1);
        return element_highest(pattern->dtype) - random_between(random, 0, 1);
    default:
        return noise_next(pattern);
    }
}

static long double value_next(struct pattern *pattern, int64_t index, int64_t length)
{
    struct random *random = &pattern->random;
    switch (pattern->kind) {
    case PATTERN_POSITIVE:
        return pattern->centre + pattern->spread * (1 + random_unit(random));
    case PATTERN_OUTLIER_FIRST:
    case PATTERN_OUTLIER_LAST:
        if (index != (pattern->kind == PATTERN_OUTLIER_FIRST ? 0 : length - 1))
            return noise_next(pattern);
        return pattern->centre * (pattern->flipped ? 0 : -4096);
    case PATTERN_CONSTANT:
        return pattern->centre;
    case PATTERN_TIES:
        if (pattern->dial < 0.3)
            return sign_next(pattern) * 0;
        return sign_next(pattern) * (double)random_between(random, 0, 2);
    case PATTERN_SPARSE:
        if (random_chance(random, 1 / ((double)length + 1)) == pattern->flipped)
            return 0;
        return 7;
    case PATTERN_RAMP:
        return pattern->centre + pattern->spread * (pattern->flipped ? -8 : 8) *
                                     ((double)index / (double)length - 0.5);
    default:
        return dtype_kind(pattern->dtype) == KIND_FLOAT ? float_next(pattern, index, length)
                                                        : integer_next(pattern, index, length);
    }
}

uint64_t pattern_next(struct pattern *pattern, int64_t index, int64_t length)
{
    if (pattern->kind == PATTERN_BITS)
        return random_bits(&pattern->random) >> (64 - 8 * dtype_size(pattern->dtype));
    uint64_t bits = element_encode(pattern->dtype, value_next(pattern, index, length));
    // Any byte but 0 is true.
    if (pattern->dtype == DTYPE_BOOL && bits && pattern->dial < 0.5)
        return (uint64_t)random_between(&pattern->random, 1, 255);
    return bits;
}
