#include "client/formats/codecs/filters.h"

#include <pthread.h>

enum {
    FLETCHER_WORDS = 256 // whose weighted sum fits 32 bits
};

// HDF5's, of big-endian words. A sum is 0 only if all the words are.
uint32_t fletcher32_of(const unsigned char *bytes, size_t size)
{
    uint64_t low = 0, high = 0;
    for (size_t left = size / 2, count; left > 0; left -= count, bytes += 2 * count) {
        count = left < FLETCHER_WORDS ? left : FLETCHER_WORDS;
        uint32_t sum = 0, weighted = 0;
        for (uint32_t i = 0; i < count; i++) {
            const uint32_t word = (uint32_t)bytes[2 * (size_t)i] << 8 | bytes[2 * (size_t)i + 1];
            sum += word;
            weighted += word * ((uint32_t)count - i);
        }
        high += low * count + weighted;
        low += sum;
        low = low ? (low - 1) % UINT16_MAX + 1 : 0;
    }
    if (size % 2) {
        low += (uint64_t)bytes[0] << 8;
        high += low;
    }
    return low ? (uint32_t)(((high - 1) % UINT16_MAX + 1) << 16 | ((low - 1) % UINT16_MAX + 1)) : 0;
}

// By a byte and by how many follow it in its word.
static uint32_t crc_tables[8][256];

static void crc_tables_fill(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 1; bit <= 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
            crc_tables[(bit - 1) / 8][byte] = crc;
        }
    }
}

uint32_t crc32c_of(const unsigned char *bytes, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, crc_tables_fill);
    uint32_t crc = UINT32_MAX;
    for (; size >= 8; size -= 8, bytes += 8) {
        const uint64_t before = crc;
        crc = 0;
        for (int i = 0; i < 8; i++)
            crc ^= crc_tables[7 - i][bytes[i] ^ (uint8_t)(before >> 8 * i)];
    }
    for (; size > 0; size--)
        crc = crc >> 8 ^ crc_tables[0][*bytes++ ^ (uint8_t)crc];
    return ~crc;
}
