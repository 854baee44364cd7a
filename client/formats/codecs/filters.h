// The filters that HDF5 and Zarr pass a chunk through, and how to undo them.
#pragma once

#include "client/common/failure.h"

enum {
    FILTER_LIMIT = 8 // for one array
};

enum filter_kind {
    FILTER_ZLIB,
    FILTER_GZIP,
    FILTER_ZSTD,
    FILTER_BLOSC,
    FILTER_LZF,
    FILTER_LZ4,        // one block after its size, as numcodecs writes it
    FILTER_LZ4_BLOCKS, // as HDF5's plugin does
    FILTER_BITSHUFFLE,
    FILTER_BITSHUFFLE_LZ4,
    FILTER_BITSHUFFLE_ZSTD,
    FILTER_SHUFFLE,
    FILTER_DELTA,
    FILTER_FLETCHER32,
    FILTER_CRC32C
};

struct filter {
    enum filter_kind kind;
    uint32_t element_bytes;  // for the shuffles
    uint32_t block_elements; // for bitshuffle without compression; 0 for its default
    axf_dtype dtype;         // for delta, which is of little-endian elements
};

// In the order in which a writer applies them.
struct filters {
    int count;
    struct filter items[FILTER_LIMIT];
};

// A chunk on its way through them. All zeros is empty.
struct chunk_bytes {
    unsigned char *data, *spare;
    size_t size;
    size_t capacity, spare_capacity;
};

// What it held is lost.
bool chunk_bytes_resize(struct chunk_bytes *bytes, size_t size, struct failure *failure);
void chunk_bytes_free(struct chunk_bytes *bytes);

bool filters_add(struct filters *filters, struct filter filter, struct failure *failure);
// Whether so many stored bytes could be a chunk of `size`, which is checked before they are read.
bool filters_check_size(uint64_t stored, int64_t size, struct failure *failure);
// `skipped` has a bit for each that this chunk did not pass through. It must come to `size` bytes.
bool filters_undo(struct chunk_bytes *bytes, const struct filters *filters, uint32_t skipped,
                  size_t size, struct failure *failure);

// ---- shuffle.c. Bytes that make up no whole element are left to the caller.

void bytes_unshuffle(unsigned char *restrict to, const unsigned char *restrict from, size_t count,
                     size_t element_bytes);
// `count` is a multiple of 8. It leaves the elements' bytes shuffled.
void bits_unshuffle(unsigned char *restrict to, const unsigned char *restrict from, size_t count,
                    size_t element_bytes);

// ---- checksums.c

uint32_t fletcher32_of(const unsigned char *bytes, size_t size);
uint32_t crc32c_of(const unsigned char *bytes, size_t size);
