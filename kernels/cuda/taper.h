// How blocks share out groups of outputs. A block's first tile overlaps with none of its
// arithmetic, so blocks should be long; but the card idles while the last ones end. So each wave of
// blocks takes half as many groups as the one before.
#pragma once

#include "kernels/plan/divider.h"

struct taper {
    uint32_t wave_blocks;
    uint32_t first; // groups for each block of the first wave
    uint32_t least; // and for each of the last waves
};

struct group_span {
    uint32_t first;
    uint32_t count; // some may lie beyond the last group
};

DIVIDER_FUNCTION struct group_span taper_span(const struct taper *taper, uint32_t block)
{
    struct group_span span = {0, taper->first};
    for (; block >= taper->wave_blocks && span.count > taper->least; block -= taper->wave_blocks) {
        span.first += taper->wave_blocks * span.count;
        span.count = (span.count + 1) / 2;
    }
    span.first += block * span.count;
    return span;
}

// How many blocks it takes for so many groups.
static inline uint32_t taper_blocks(const struct taper *taper, uint32_t groups)
{
    uint32_t blocks = 0, count = taper->first;
    for (; groups > taper->wave_blocks * count && count > taper->least; count = (count + 1) / 2) {
        groups -= taper->wave_blocks * count;
        blocks += taper->wave_blocks;
    }
    return blocks + (groups + count - 1) / count;
}
