#include "kernels/plan/divider.h"
#include "tests/support/random.h"

#include <criterion/criterion.h>

// Quotients change at multiples of the divisor, and the textbook sum overflows from 2^31.
static void divisor_check(uint32_t divisor, struct random *random)
{
    struct divider divider = divider_make(divisor);
    uint32_t any = (uint32_t)random_bits(random), half = UINT32_C(1) << 31;
    uint32_t centres[] = {0,
                          divisor,
                          half,
                          half / divisor * divisor,
                          UINT32_MAX / divisor * divisor,
                          any,
                          any / divisor * divisor};
    for (size_t i = 0; i < 3 * sizeof centres / sizeof *centres; i++) {
        uint32_t dividend = centres[i / 3] + (uint32_t)(i % 3) - 1;
        if (divider_quotient(&divider, dividend) != dividend / divisor)
            cr_assert_fail("%u / %u gave %u", dividend, divisor,
                           divider_quotient(&divider, dividend));
    }
}

Test(divider, is_exact_at_its_edges)
{
    struct random random = random_start(1, 0);
    for (uint32_t divisor = 1; divisor <= 70000; divisor++) {
        divisor_check(divisor, &random);
        divisor_check(0 - divisor, &random);
        divisor_check((uint32_t)random_magnitude(&random, 1, UINT32_MAX), &random);
    }
    for (int shift = 2; shift < 32; shift++)
        for (int step = -2; step <= 2; step++)
            divisor_check((UINT32_C(1) << shift) + (uint32_t)step, &random);
}
