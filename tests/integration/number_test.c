// Numbers to text and back, against the C library and the reference's own elements.
#include "client/common/number.h"
#include "tests/support/element.h"
#include "tests/support/random.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TestSuite(number, .timeout = 120);

static enum number_verdict text_parse(uint64_t *bits, enum dtype dtype, const char *text)
{
    char element[8] = {0};
    enum number_verdict verdict =
        number_parse(element, (axf_dtype)dtype, text, strchr(text, '\0'), '.');
    *bits = element_read(element, dtype, false);
    return verdict;
}

// Criterion's assertions are too slow to make so many of.
static void bits_require(enum dtype dtype, const char *text, uint64_t expected)
{
    uint64_t bits;
    enum number_verdict verdict = text_parse(&bits, dtype, text);
    bool overflows =
        dtype_kind(dtype) == KIND_FLOAT && expected == float_format_of(dtype)->largest + 1;
    if (overflows ? verdict != NUMBER_OUT_OF_RANGE : verdict != NUMBER_STORED || bits != expected)
        cr_assert_fail("%s as %s: %" PRIx64 " with verdict %d, not %" PRIx64, text,
                       dtype_name(dtype), bits, verdict, expected);
}

Test(number, floats_are_read_as_the_c_library_reads_them)
{
    struct random random = {1};
    for (int trial = 0; trial < 100000; trial++) {
        char text[64];
        int length = (int)random_between(&random, 2, 24), power = trial % 4 ? 30 : 330;
        for (int i = 0; i < length; i++)
            text[i] = (char)random_between(&random, '0', '9');
        text[random_between(&random, 0, length - 1)] = '.';
        snprintf(text + length, 16, "e%d", (int)random_between(&random, -power, power));
        double wide = strtod(text, NULL);
        float single = strtof(text, NULL);
        bits_require(DTYPE_F64, text, element_read(&wide, DTYPE_F64, false));
        bits_require(DTYPE_F32, text, element_read(&single, DTYPE_F32, false));
    }
}

// Rounding through a wider float would take all three for the tie.
Test(number, ties_go_to_even_and_their_neighbours_do_not)
{
    static const enum dtype dtypes[] = {DTYPE_F8E4M3, DTYPE_F8E5M2, DTYPE_F16,
                                        DTYPE_BF16,   DTYPE_F32,    DTYPE_F64};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        enum dtype dtype = dtypes[i];
        uint64_t largest = float_format_of(dtype)->largest;
        for (uint64_t low = 0; low < largest; low += largest / 500 | 1) {
            char text[1024];
            long double tie = (element_decode(dtype, low) + element_decode(dtype, low + 1)) / 2;
            snprintf(text, sizeof text, "%.900Le", tie);
            bits_require(dtype, text, low + (low & 1));
            char *last = strchr(text, 'e') - 1;
            *last = '1';
            bits_require(dtype, text, low + 1);
            for (*last = '0'; *last == '0' || *last == '.'; last--)
                *last = *last == '0' ? '9' : '.';
            --*last;
            bits_require(dtype, text, low);
        }
    }
    bits_require(DTYPE_F16, "65519.99", 0x7bff);
    bits_require(DTYPE_F16, "65520", 0x7c00);
    bits_require(DTYPE_F8E4M3, "464", 0x7e);
    bits_require(DTYPE_F8E4M3, "464.1", 0x7f);
    bits_require(DTYPE_F64, "9007199254740993", 0x4340000000000000);
    bits_require(DTYPE_F64, "-1e-99999999999999999999", 0x8000000000000000);
}

Test(number, integers_are_exact)
{
    bits_require(DTYPE_U64, "18446744073709551615", UINT64_MAX);
    bits_require(DTYPE_U64, "1.844674407370955161500e+19", UINT64_MAX);
    bits_require(DTYPE_I64, "-9223372036854775808", UINT64_C(1) << 63);
    bits_require(DTYPE_I8, "-0000000000000000000000128.0", 0x80);
    bits_require(DTYPE_U8, "-0e999999999", 0);
    uint64_t bits;
    cr_expect_eq(text_parse(&bits, DTYPE_U64, "18446744073709551616"), NUMBER_OUT_OF_RANGE);
    cr_expect_eq(text_parse(&bits, DTYPE_I64, "9223372036854775808"), NUMBER_OUT_OF_RANGE);
    cr_expect_eq(text_parse(&bits, DTYPE_U16, "-1"), NUMBER_OUT_OF_RANGE);
    cr_expect_eq(text_parse(&bits, DTYPE_BOOL, "2"), NUMBER_OUT_OF_RANGE);
    cr_expect_eq(text_parse(&bits, DTYPE_I64, "1.00000000000000000001"), NUMBER_NOT_WHOLE);
    cr_expect_eq(text_parse(&bits, DTYPE_I64, "1e-30"), NUMBER_NOT_WHOLE);
}

Test(number, malformed_text_is_refused)
{
    static const char *const texts[] = {"",    "-",   ".",     "e5",   "1e",  "1e+",  "--1",
                                        "1,5", "1 2", "1.2.3", "0x10", "1d3", "1e1.5"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        uint64_t bits;
        cr_expect_eq(text_parse(&bits, DTYPE_F64, texts[i]), NUMBER_MALFORMED, "%s", texts[i]);
    }
}

Test(number, every_narrow_float_prints_its_value)
{
    static const enum dtype dtypes[] = {DTYPE_F8E4M3, DTYPE_F8E5M2, DTYPE_F16, DTYPE_BF16};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        for (uint64_t bits = 0; bits >> 8 * dtype_size(dtypes[i]) == 0; bits++) {
            uint16_t element;
            char text[NUMBER_BYTES];
            element_write(&element, dtypes[i], false, bits);
            number_format(text, (axf_dtype)dtypes[i], &element, 0);
            long double value = element_decode(dtypes[i], bits);
            if (isnan(value) ? strcmp(text, "nan") != 0 : strtof(text, NULL) != value)
                cr_assert_fail("%s %" PRIx64 " prints as %s", dtype_name(dtypes[i]), bits, text);
            if (isfinite(value))
                bits_require(dtypes[i], text, bits);
        }
}
