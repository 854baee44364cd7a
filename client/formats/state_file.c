#include "client/formats/state_file.h"

#include "client/formats/format.h"

#include <libdeflate.h>
#include <string.h>

// As docs/states.md has them.
enum {
    WORD_BYTES = 8,
    SIZE_OFFSET = 2 * WORD_BYTES,
    SPEC_OFFSET = 3 * WORD_BYTES,
    HEADER_BYTES = 18 * WORD_BYTES,
};

#define SIZE_LIMIT (UINT64_C(1) << 40) // past any memory that could hold the state

static bool header_peek(unsigned char header[HEADER_BYTES], struct input_file *file,
                        struct failure *failure)
{
    memset(header, 0, HEADER_BYTES);
    ssize_t size = file_peek(header, file, WORD_BYTES, failure);
    return size >= 0 && (memcmp(header, STATE_MAGIC, WORD_BYTES) != 0 ||
                         file_peek(header, file, HEADER_BYTES, failure) >= 0);
}

const char *state_file_map(struct input_file *file, struct failure *failure)
{
    unsigned char header[HEADER_BYTES];
    if (!header_peek(header, file, failure))
        return NULL;
    // For what is no state, or cannot be so large, the first bytes are enough to be refused.
    uint64_t size = little_endian_get(header + SIZE_OFFSET, WORD_BYTES);
    return file_make_seekable(file, size <= SIZE_LIMIT ? (int64_t)size : 0, failure)
               ? file_map(file, failure)
               : NULL;
}

uint32_t state_file_digest(struct input_file *file)
{
    unsigned char header[HEADER_BYTES];
    struct failure ignored;
    return header_peek(header, file, &ignored) && memcmp(header, STATE_MAGIC, WORD_BYTES) == 0
               ? libdeflate_crc32(0, header + SPEC_OFFSET, HEADER_BYTES - SPEC_OFFSET) | 1
               : 0;
}
