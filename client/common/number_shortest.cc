// C++'s library finds a float's shortest digits, which C's cannot.
#include "client/common/number_shortest.h"

#include <charconv>
#include <cmath>

// Python and NumPy write a number without an exponent in this range.
template <typename Float> static char *shortest(char *text, char *end, Float value)
{
    const Float size = std::fabs(value);
    const bool plain = size == 0 || (size >= Float(1e-4) && size < Float(1e16));
    const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
    return std::to_chars(text, end, value, format).ptr;
}

char *number_shortest(char *text, char *end, double value, bool single)
{
    return single ? shortest(text, end, float(value)) : shortest(text, end, value);
}
