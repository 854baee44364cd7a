// The numbers that options take.
#include "tests/bench/common/common.h"

#include <err.h>
#include <inttypes.h>

int64_t integer_parse(const char *option, const char *text, int64_t lowest, int64_t highest)
{
    char *end;
    int64_t value = strtoimax(text, &end, 10);
    if (end == text || *end || value < lowest || value > highest)
        errx(2, "%s takes an integer from %" PRId64 " to %" PRId64 ", not '%s'", option, lowest,
             highest, text);
    return value;
}

int64_t shrink_parse(const char *text, int64_t highest)
{
    int64_t shrink = integer_parse("--shrink", text, 1, highest);
    if (shrink & (shrink - 1))
        errx(2, "--shrink takes a power of two, not '%s'", text);
    return shrink;
}
