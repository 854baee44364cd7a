// Eight bytes a step, from tables that each call makes anew, since there is no global state.
#include "client/lib/state/checksum.h"

#include <string.h>

#define POLYNOMIAL UINT32_C(0xedb88320)

uint32_t checksum_of(const unsigned char *bytes, size_t size)
{
    // tables[n][byte] is the remainder of that byte with n zeros after it.
    uint32_t tables[8][256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? POLYNOMIAL : 0);
        tables[0][byte] = remainder;
    }
    for (int n = 1; n < 8; n++)
        for (int byte = 0; byte < 256; byte++)
            tables[n][byte] = tables[n - 1][byte] >> 8 ^ tables[0][tables[n - 1][byte] & 0xff];

    uint32_t remainder = UINT32_MAX;
    for (size_t place = 0; place < size; place += 8) {
        uint64_t word;
        memcpy(&word, bytes + place, sizeof word);
        word ^= remainder;
        remainder = 0;
#pragma GCC unroll 8
        for (int n = 0; n < 8; n++)
            remainder ^= tables[7 - n][word >> 8 * n & 0xff];
    }
    return ~remainder;
}
