// The header of a GGUF file: metadata of any types, and then an entry for each tensor.
#pragma once

#include "client/formats/cursor.h"
#include "client/formats/format.h"

enum {
    GGUF_HEADER_LIMIT = 256 << 20
};

// What axfold needs of the metadata.
struct gguf_metadata {
    uint64_t alignment;
    uint64_t shard, shard_count; // from 0; and 0 if the file is not split
    char architecture[32];
    uint64_t heads, key_heads; // of attention; 0 if that is not said
};

struct gguf_header {
    struct cursor cursor;
    bool big_endian;
    int size_bytes; // of counts and extents
    bool truncated; // once it is, every number reads as 0
    bool clipped;   // the cursor ends at the limit, and not at the file's end
    uint64_t tensor_count;
    struct gguf_metadata metadata;
    int64_t data_offset;
};

struct gguf_entry {
    const char *name; // with no terminator
    size_t name_size;
    uint64_t rank;
    int64_t shape[AXF_MAX_RANK]; // in C order, if the rank fits
    uint64_t type;
    uint64_t offset; // from the header's data_offset
};

// Checks it all, and stops at the first entry.
bool gguf_header_read(struct gguf_header *header, const unsigned char *bytes, int64_t size,
                      struct failure *failure);
void gguf_entry_read(struct gguf_entry *entry, struct gguf_header *header);
