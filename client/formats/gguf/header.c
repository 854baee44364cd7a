#include "client/formats/gguf/header.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    TYPE_STRING = 8,
    TYPE_ARRAY = 9,
    DEFAULT_ALIGNMENT = 32,
    MAX_DEPTH = 16 // of arrays in arrays
};

struct text {
    const char *bytes;
    size_t size;
};

static const unsigned char *bytes_take(struct gguf_header *header, uint64_t size)
{
    const unsigned char *bytes = header->truncated ? NULL : cursor_take(&header->cursor, size);
    header->truncated = !bytes;
    return bytes;
}

static uint64_t number_take(struct gguf_header *header, int size)
{
    const unsigned char *bytes = bytes_take(header, (uint64_t)size);
    uint64_t number = bytes ? little_endian_get(bytes, (size_t)size) : 0;
    return header->big_endian ? __builtin_bswap64(number) >> (64 - 8 * size) : number;
}

static struct text text_take(struct gguf_header *header)
{
    uint64_t size = number_take(header, header->size_bytes);
    const unsigned char *bytes = bytes_take(header, size);
    return bytes ? (struct text){(const char *)bytes, size} : (struct text){"", 0};
}

// 0 for a type whose values differ in size, or that is unknown.
static int type_bytes(uint64_t type)
{
    static const int sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, [10] = 8, 8, 8};
    return type < sizeof sizes / sizeof *sizes ? sizes[type] : 0;
}

static bool values_skip(struct gguf_header *header, uint64_t type, uint64_t count, int depth,
                        struct failure *failure)
{
    if (type_bytes(type) > 0) {
        bytes_take(header, count > GGUF_HEADER_LIMIT ? UINT64_MAX : count * type_bytes(type));
        return true;
    }
    if ((type != TYPE_STRING && type != TYPE_ARRAY) || depth > MAX_DEPTH)
        return failure_set(failure, "its GGUF header is damaged: a value is of no known type");
    for (uint64_t i = 0; i < count && !header->truncated; i++) {
        if (type == TYPE_STRING) {
            text_take(header);
            continue;
        }
        uint64_t inner = number_take(header, 4);
        if (!values_skip(header, inner, number_take(header, header->size_bytes), depth + 1,
                         failure))
            return false;
    }
    return true;
}

static bool key_is(struct text key, const char *prefix, const char *rest)
{
    size_t length = strlen(prefix);
    return key.size == length + strlen(rest) && memcmp(key.bytes, prefix, length) == 0 &&
           memcmp(key.bytes + length, rest, key.size - length) == 0;
}

// Where the value of this key goes; or NULL. Writers put the architecture first.
static uint64_t *number_find(struct gguf_metadata *metadata, struct text key)
{
    if (key_is(key, "general", ".alignment"))
        return &metadata->alignment;
    if (key_is(key, "split", ".no"))
        return &metadata->shard;
    if (key_is(key, "split", ".count"))
        return &metadata->shard_count;
    if (key_is(key, metadata->architecture, ".attention.head_count"))
        return &metadata->heads;
    return key_is(key, metadata->architecture, ".attention.head_count_kv") ? &metadata->key_heads
                                                                           : NULL;
}

static bool pair_read(struct gguf_header *header, struct failure *failure)
{
    struct gguf_metadata *metadata = &header->metadata;
    struct text key = text_take(header);
    uint64_t type = number_take(header, 4);
    uint64_t *number = type_bytes(type) > 0 ? number_find(metadata, key) : NULL;
    if (number) {
        *number = number_take(header, type_bytes(type));
    } else if (type == TYPE_STRING && key_is(key, "general", ".architecture")) {
        struct text name = text_take(header);
        snprintf(metadata->architecture, sizeof metadata->architecture, "%.*s", (int)name.size,
                 name.bytes);
    } else {
        return values_skip(header, type, 1, 0, failure);
    }
    return true;
}

void gguf_entry_read(struct gguf_entry *entry, struct gguf_header *header)
{
    struct text name = text_take(header);
    *entry = (struct gguf_entry){.name = name.bytes, .name_size = name.size};
    entry->rank = number_take(header, 4);
    if (entry->rank > AXF_MAX_RANK)
        bytes_take(header, entry->rank * (uint64_t)header->size_bytes);
    else
        for (uint64_t axis = entry->rank; axis-- > 0;) // the file has the innermost first
            entry->shape[axis] = (int64_t)number_take(header, header->size_bytes);
    entry->type = number_take(header, 4);
    entry->offset = number_take(header, 8);
}

static bool version_read(struct gguf_header *header, struct failure *failure)
{
    const unsigned char *magic = bytes_take(header, 4);
    if (!magic || memcmp(magic, "GGUF", 4) != 0)
        return failure_set(failure, "it does not begin as a GGUF file does");
    uint32_t version = (uint32_t)number_take(header, 4);
    header->big_endian = version > UINT16_MAX;
    version = header->big_endian ? __builtin_bswap32(version) : version;
    header->size_bytes = version == 1 ? 4 : 8;
    return header->truncated || (version >= 1 && version <= 3) ||
           failure_set(failure, "it is of GGUF version %" PRIu32 ", and axfold reads 1 to 3",
                       version);
}

// The data follows the entries.
static bool data_find(struct gguf_header *header, const unsigned char *bytes,
                      struct failure *failure)
{
    struct gguf_header end = *header;
    for (uint64_t i = 0; i < header->tensor_count && !end.truncated; i++) {
        struct gguf_entry entry;
        gguf_entry_read(&entry, &end);
        if (entry.name_size > NAME_LIMIT)
            return name_length_refuse(failure);
    }
    if (end.truncated && header->clipped)
        return failure_set(failure, "its GGUF header is damaged, or past the limit of %d bytes",
                           GGUF_HEADER_LIMIT);
    if (end.truncated)
        return failure_set(failure, "the file is truncated: it ends inside its header");
    const uint64_t alignment = header->metadata.alignment;
    if (alignment == 0 || alignment > UINT32_MAX)
        return failure_set(failure, "its GGUF header is damaged: its alignment is %" PRIu64,
                           alignment);
    const uint64_t size = (uint64_t)(end.cursor.next - bytes);
    header->data_offset = (int64_t)((size + alignment - 1) / alignment * alignment);
    return true;
}

bool gguf_header_read(struct gguf_header *header, const unsigned char *bytes, int64_t size,
                      struct failure *failure)
{
    const bool clipped = size > GGUF_HEADER_LIMIT;
    *header = (struct gguf_header){.cursor = {bytes, bytes + (clipped ? GGUF_HEADER_LIMIT : size)},
                                   .clipped = clipped,
                                   .metadata.alignment = DEFAULT_ALIGNMENT};
    if (!version_read(header, failure))
        return false;
    header->tensor_count = number_take(header, header->size_bytes);
    if (header->tensor_count > TENSOR_LIMIT)
        return tensor_count_refuse(failure);
    for (uint64_t left = number_take(header, header->size_bytes); left > 0 && !header->truncated;
         left--)
        if (!pair_read(header, failure))
            return false;
    return data_find(header, bytes, failure);
}
