#include "client/formats/codecs/filters.h"

#include "client/common/shape.h"
#include "client/formats/cursor.h"
#include "client/formats/format.h"
#include "client/formats/library.h"

#include <blosc.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>
#include <lz4.h>
#include <lzf.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define ZSTD_SYMBOLS(X) X(ZSTD_decompress) X(ZSTD_isError)
#define BLOSC_SYMBOLS(X) X(blosc_cbuffer_validate) X(blosc_decompress_ctx)
#define LZ4_SYMBOLS(X) X(LZ4_decompress_safe)
#define LZF_SYMBOLS(X) X(lzf_decompress)
LIBRARY(zstd, ZSTD, ZSTD_SYMBOLS);
LIBRARY(blosc, BLOSC, BLOSC_SYMBOLS);
LIBRARY(lz4, LZ4, LZ4_SYMBOLS);
LIBRARY(lzf, LZF, LZF_SYMBOLS);

enum {
    CHECKSUM_BYTES = 4,
    BITSHUFFLE_BLOCK_BYTES = 8192,
    BITSHUFFLE_LEAST_BLOCK = 128
};

#define DAMAGED SIZE_MAX

// A filter's work. Each function below returns the bytes that it has made, or DAMAGED.
struct passage {
    const struct filter *filter;
    unsigned char *from, *to;
    size_t size, room; // of those
};

// ---- Compression

static size_t deflate_undo(const struct passage *passage)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    size_t made;
    const bool done =
        decompressor && (passage->filter->kind == FILTER_GZIP ? libdeflate_gzip_decompress
                                                              : libdeflate_zlib_decompress)(
                            decompressor, passage->from, passage->size, passage->to, passage->room,
                            &made) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return done ? made : DAMAGED;
}

static size_t zstd_undo(const struct passage *passage)
{
    const size_t made =
        zstd.ZSTD_decompress(passage->to, passage->room, passage->from, passage->size);
    return zstd.ZSTD_isError(made) ? DAMAGED : made;
}

static size_t blosc_undo(const struct passage *passage)
{
    size_t made;
    return blosc.blosc_cbuffer_validate(passage->from, passage->size, &made) == 0 &&
                   made <= passage->room &&
                   blosc.blosc_decompress_ctx(passage->from, passage->to, made, 1) == (int)made
               ? made
               : DAMAGED;
}

static size_t lzf_undo(const struct passage *passage)
{
    const unsigned made =
        passage->size == 0 || passage->size > UINT_MAX
            ? 0
            : lzf.lzf_decompress(passage->from, (unsigned)passage->size, passage->to,
                                 passage->room < UINT_MAX ? (unsigned)passage->room : UINT_MAX);
    return made > 0 ? made : DAMAGED;
}

static bool lz4_expand(unsigned char *to, size_t made, const unsigned char *from, size_t size)
{
    return size <= INT_MAX && made <= INT_MAX &&
           lz4.LZ4_decompress_safe((const char *)from, (char *)to, (int)size, (int)made) ==
               (int)made;
}

static size_t lz4_undo(const struct passage *passage)
{
    const size_t made = passage->size >= 4 ? little_endian_get(passage->from, 4) : DAMAGED;
    return made <= passage->room &&
                   lz4_expand(passage->to, made, passage->from + 4, passage->size - 4)
               ? made
               : DAMAGED;
}

// ---- Blocks: the size of the whole and of a block, and then each block after its stored size

static uint64_t size_take(struct cursor *cursor, size_t bytes)
{
    const unsigned char *number = cursor_take(cursor, bytes);
    return number ? big_endian_get(number, bytes) : DAMAGED;
}

static size_t lz4_blocks_undo(const struct passage *passage)
{
    struct cursor cursor = {passage->from, passage->from + passage->size};
    const size_t made = size_take(&cursor, 8), most = size_take(&cursor, 4);
    if (made > passage->room || most == 0)
        return DAMAGED;
    for (size_t done = 0, length; done < made; done += length) {
        length = made - done < most ? made - done : most;
        const size_t size = size_take(&cursor, 4);
        const unsigned char *block = cursor_take(&cursor, size);
        if (block && size == length)
            memcpy(passage->to + done, block, size);
        else if (!block || !lz4_expand(passage->to + done, length, block, size))
            return DAMAGED;
    }
    return made;
}

static bool block_expand(unsigned char *to, size_t length, struct cursor *cursor,
                         enum filter_kind kind)
{
    const size_t size = kind == FILTER_BITSHUFFLE ? length : size_take(cursor, 4);
    const unsigned char *block = cursor_take(cursor, size);
    if (block && kind == FILTER_BITSHUFFLE)
        return memcpy(to, block, size);
    return block && (kind == FILTER_BITSHUFFLE_LZ4
                         ? lz4_expand(to, length, block, size)
                         : zstd.ZSTD_decompress(to, length, block, size) == length);
}

// Blocks have a multiple of 8 elements, and any others follow as they are.
static size_t bitshuffle_undo(const struct passage *passage)
{
    const struct filter *filter = passage->filter;
    const size_t size = filter->element_bytes, usual = BITSHUFFLE_BLOCK_BYTES / size / 8 * 8;
    struct cursor cursor = {passage->from, passage->from + passage->size};
    const bool plain = filter->kind == FILTER_BITSHUFFLE;
    const size_t made = plain ? passage->size : size_take(&cursor, 8);
    size_t most = plain ? filter->block_elements : size_take(&cursor, 4) / size;
    most = most > 0 ? most : usual > BITSHUFFLE_LEAST_BLOCK ? usual : BITSHUFFLE_LEAST_BLOCK;
    if (made > passage->room || most % 8 != 0)
        return DAMAGED;
    const size_t whole = made / size / 8 * 8;
    unsigned char *planes = malloc((most < whole ? most : whole) * size + 1);
    bool sound = planes != NULL;
    for (size_t done = 0, count; sound && done < whole; done += count) {
        count = whole - done < most ? whole - done : most;
        unsigned char *block = passage->to + done * size;
        if ((sound = block_expand(block, count * size, &cursor, filter->kind))) {
            bits_unshuffle(planes, block, count, size);
            bytes_unshuffle(block, planes, count, size);
        }
    }
    free(planes);
    return sound && block_expand(passage->to + whole * size, made - whole * size, &cursor,
                                 FILTER_BITSHUFFLE)
               ? made
               : DAMAGED;
}

// ---- Filters that keep the size, or nearly

static size_t shuffle_undo(const struct passage *passage)
{
    const size_t size = passage->filter->element_bytes, whole = passage->size / size * size;
    bytes_unshuffle(passage->to, passage->from, whole / size, size);
    memcpy(passage->to + whole, passage->from + whole, passage->size - whole);
    return passage->size;
}

static size_t delta_undo(const struct passage *passage)
{
    const axf_dtype dtype = passage->filter->dtype;
    const size_t size = axf_dtype_size(dtype), count = passage->size / size;
#define X(chosen, type)                            \
    for (size_t i = 1; (chosen) && i < count; i++) \
        ((type *)passage->from)[i] += ((type *)passage->from)[i - 1];
    X(size == 1, uint8_t)
    X(size == 2, uint16_t)
    X(size == 4 && dtype != AXF_F32, uint32_t)
    X(size == 8 && dtype != AXF_F64, uint64_t)
    X(dtype == AXF_F32, float)
    X(dtype == AXF_F64, double)
#undef X
    return passage->size;
}

// Before 1.6.3, HDF5 swapped the bytes of each half.
static size_t checksum_undo(const struct passage *passage)
{
    if (passage->size < CHECKSUM_BYTES)
        return DAMAGED;
    const size_t size = passage->size - CHECKSUM_BYTES;
    const uint32_t stored = (uint32_t)little_endian_get(passage->from + size, CHECKSUM_BYTES);
    if (passage->filter->kind == FILTER_CRC32C)
        return crc32c_of(passage->from, size) == stored ? size : DAMAGED;
    const uint32_t sum = fletcher32_of(passage->from, size);
    return sum == stored || ((sum & 0xff00ff) << 8 | (sum >> 8 & 0xff00ff)) == stored ? size
                                                                                      : DAMAGED;
}

// ---- Chunks

static const struct {
    const char *name;
    size_t (*undo)(const struct passage *passage);
    struct library *library;
    bool in_place;
} kinds[] = {
    [FILTER_ZLIB] = {"deflate", deflate_undo, NULL, false},
    [FILTER_GZIP] = {"gzip", deflate_undo, NULL, false},
    [FILTER_ZSTD] = {"zstd", zstd_undo, &zstd_library, false},
    [FILTER_BLOSC] = {"Blosc", blosc_undo, &blosc_library, false},
    [FILTER_LZF] = {"LZF", lzf_undo, &lzf_library, false},
    [FILTER_LZ4] = {"LZ4", lz4_undo, &lz4_library, false},
    [FILTER_LZ4_BLOCKS] = {"LZ4", lz4_blocks_undo, &lz4_library, false},
    [FILTER_BITSHUFFLE] = {"bitshuffle", bitshuffle_undo, NULL, false},
    [FILTER_BITSHUFFLE_LZ4] = {"bitshuffle and LZ4", bitshuffle_undo, &lz4_library, false},
    [FILTER_BITSHUFFLE_ZSTD] = {"bitshuffle and zstd", bitshuffle_undo, &zstd_library, false},
    [FILTER_SHUFFLE] = {"shuffled", shuffle_undo, NULL, false},
    [FILTER_DELTA] = {"delta", delta_undo, NULL, true},
    [FILTER_FLETCHER32] = {"Fletcher-32", checksum_undo, NULL, true},
    [FILTER_CRC32C] = {"CRC-32C", checksum_undo, NULL, true},
};

static bool room_reserve(unsigned char **room, size_t *capacity, size_t size,
                         struct failure *failure)
{
    if (*room && size <= *capacity)
        return true;
    free(*room); // NOLINT(clang-analyzer-unix.Malloc): a chunk's two rooms are never one
    *capacity = size + size / 8 + 1; // compressed chunks differ a little
    return (*room = malloc(*capacity)) || failure_no_memory(failure);
}

bool chunk_bytes_resize(struct chunk_bytes *bytes, size_t size, struct failure *failure)
{
    bytes->size = size;
    return room_reserve(&bytes->data, &bytes->capacity, size, failure);
}

void chunk_bytes_free(struct chunk_bytes *bytes)
{
    free(bytes->data);
    free(bytes->spare);
    *bytes = (struct chunk_bytes){0};
}

bool filters_add(struct filters *filters, struct filter filter, struct failure *failure)
{
    if (filters->count == FILTER_LIMIT)
        return failure_set(failure, "it has more than %d filters", FILTER_LIMIT);
    filter.element_bytes += filter.element_bytes == 0;
    filters->items[filters->count++] = filter;
    return true;
}

// Tiny blocks, each with its own header, make a chunk grow most.
static size_t stored_limit(size_t size)
{
    return 4 * size + 4096;
}

bool filters_check_size(uint64_t stored, int64_t size, struct failure *failure)
{
    return stored <= stored_limit((size_t)size) ||
           failure_set(failure, "it is damaged: %" PRIu64 " bytes are too many for it", stored);
}

bool filters_undo(struct chunk_bytes *bytes, const struct filters *filters, uint32_t skipped,
                  size_t size, struct failure *failure)
{
    for (int i = filters->count - 1; i >= 0; i--) {
        const struct filter *filter = &filters->items[i];
        struct library *library = kinds[filter->kind].library;
        const bool in_place = kinds[filter->kind].in_place;
        const size_t room = stored_limit(size);
        if (skipped >> i & 1)
            continue;
        if ((library && !library_load(library, failure)) ||
            (!in_place && !room_reserve(&bytes->spare, &bytes->spare_capacity, room, failure)))
            return false;
        const size_t made = bytes->size > room
                                ? DAMAGED
                                : kinds[filter->kind].undo(&(struct passage){
                                      filter, bytes->data, bytes->spare, bytes->size, room});
        if (made == DAMAGED)
            return failure_set(failure,
                               in_place ? "it is damaged: its %s checksum is wrong"
                                        : "it is damaged: its %s data cannot be decoded",
                               kinds[filter->kind].name);
        bytes->size = made;
        if (!in_place)
            *bytes = (struct chunk_bytes){bytes->spare, bytes->data, made, bytes->spare_capacity,
                                          bytes->capacity};
    }
    return bytes->size == size ||
           failure_set(failure, "it is damaged: it has %zu bytes, and not %zu", bytes->size, size);
}
