#include "client/formats/table/units.h"

#include "client/formats/table/cell.h"

#include <string.h>

#define OMEGA "\xce\xa9"

// These take a prefix, and their case counts.
static const char *const symbols[] = {
    "m",  "s",  "g",  "A", "K",  "mol", "Hz",  "N",   "Pa",   "J",   "W",  "C",  "V",
    "F",  "S",  "T",  "H", "L",  "l",   "M",   "eV",  "rad",  "bar", "Wh", "Ah", "Nm",
    "Gy", "Sv", "Bq", "B", "VA", "ohm", "Ohm", OMEGA, "Torr", "Da",  NULL};
static const char *const prefixes[] = {"",  "f", "p", "n", "u", "\xc2\xb5", "\xce\xbc" /* mu */,
                                       "m", "c", "d", "h", "k", "M",        "G",
                                       NULL};
static const char *const words[] = {
    "%",     "a.u.",    "amps",    "arb",    "atm",     "au",       "avg",     "bpm",  "celsius",
    "count", "counts",  "cps",     "day",    "days",    "db",       "dbm",     "deg",  "deg c",
    "deg f", "degc",    "degf",    "degree", "degrees", "eur",      "fps",     "ft",   "h",
    "hour",  "hours",   "hr",      "in",     "kelvin",  "knots",    "lb",      "lbf",  "lbs",
    "lux",   "max",     "meter",   "meters", "metres",  "min",      "minutes", "mmhg", "mph",
    "msec",  "percent", "pixels",  "ppb",    "ppm",     "psi",      "psu",     "px",   "rpm",
    "sec",   "second",  "seconds", "smp",    "tot",     "unitless", "usd",     "volt", "volts",
    "watt",  "watts",   "year",    "years",  "yr",      NULL};

static bool span_is_joined(struct span span, const char *first, const char *second)
{
    size_t length = strlen(first);
    return (size_t)(span.end - span.begin) == length + strlen(second) &&
           memcmp(span.begin, first, length) == 0 &&
           memcmp(span.begin + length, second, strlen(second)) == 0;
}

static bool span_is_simple_unit(struct span span)
{
    for (const char *const *word = words; *word; word++)
        if (cell_is(span, *word))
            return true;
    // These letters alone are more often codes: missing, trace, low, high, failed.
    if (span.end - span.begin == 1 && strchr("BFHLMST", *span.begin))
        return false;
    for (const char *const *prefix = prefixes; *prefix; prefix++)
        for (const char *const *symbol = symbols; *symbol; symbol++)
            if (span_is_joined(span, *prefix, *symbol))
                return true;
    return false;
}

// In UTF-8 or Latin-1, and not after a number.
static bool cell_has_degree(struct span cell)
{
    for (const char *next = cell.begin; next < cell.end && !is_digit(*next); next++)
        if (*next == '\xb0' && (next == cell.begin || next[-1] == '\xc2' || !(next[-1] & 0x80)))
            return true;
    return false;
}

bool cell_is_unit(struct span cell)
{
    if (cell.end - cell.begin > 2 && memcmp(cell.begin, "1/", 2) == 0)
        cell.begin += 2;
    if (cell_has_degree(cell))
        return true;
    if (cell_is(cell, "n/d") || cell_is(cell, "n/s")) // no data, no sample
        return false;
    // Of a compound, the first factor decides.
    struct span factor = {cell.begin, cell.begin};
    while (factor.end < cell.end && !strchr("/^*23", *factor.end))
        factor.end++;
    return span_is_simple_unit(factor);
}
