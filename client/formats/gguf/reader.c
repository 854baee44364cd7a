// Reads GGUF. Plain types are views into the file, and blocks are decoded. The first shard of a
// split model stands for them all.
#include "client/formats/gguf/llama.h"
#include "client/formats/gguf/types.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool view_make(axf_view *view, const struct gguf_entry *entry, struct ggml_type type,
                      const struct gguf_header *header, struct failure *failure)
{
    const struct encoding *encoding = type.encoding;
    if (!type.dtype && !encoding)
        return failure_set(failure, "ggml's type %" PRIu64 " is not supported", entry->type);
    if (header->big_endian && codebook_encoding_find(entry->type))
        return failure_set(failure, "type %s is read only from little-endian files",
                           encoding->name);
    if (!view_from_header(view, encoding ? encoding->dtype : type.dtype, entry->rank, entry->shape,
                          failure))
        return false;
    if (encoding && (view->rank == 0 || view->shape[view->rank - 1] % encoding->elements != 0))
        return failure_set(failure, "its rows are no whole number of blocks of %s", encoding->name);
    if (entry->offset > INT64_MAX / 2)
        return failure_set(failure, "its offset is too large for any file");
    view->offset = header->data_offset + (int64_t)entry->offset;
    view->byte_order = header->big_endian ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
    return true;
}

static bool entry_add(struct input *input, struct input_file *file, struct gguf_header *header,
                      struct failure *failure)
{
    struct gguf_entry entry;
    gguf_entry_read(&entry, header);
    char *name = strndup(entry.name, entry.name_size);
    if (!name)
        return failure_no_memory(failure);
    const struct ggml_type type = ggml_type_find(entry.type);
    axf_view view;
    bool added = view_make(&view, &entry, type, header, failure)
                     ? input_add_stored(input, file, name, &view, type.encoding, failure)
                     : input_add_unreadable(input, file, name, failure);
    free(name);
    return added;
}

// `shard` is the number that the file must have, or 0 for any.
static bool tensors_add(struct gguf_metadata *metadata, struct input *input,
                        struct input_file *file, uint64_t shard, struct failure *failure)
{
    const char *bytes = file_map(file, failure);
    struct gguf_header header;
    bool added = bytes &&
                 gguf_header_read(&header, (const unsigned char *)bytes, file->size, failure) &&
                 (shard == 0 || header.metadata.shard == shard ||
                  failure_set(failure, "by its header it is not shard %" PRIu64, shard + 1));
    for (uint64_t i = 0; added && i < header.tensor_count; i++)
        added = entry_add(input, file, &header, failure);
    if (added)
        *metadata = header.metadata;
    file_unmap(file);
    file->passed_over = true;
    return added;
}

static bool shard_add(struct input *input, const struct input_file *first, const char *path,
                      uint64_t number, struct failure *failure)
{
    struct input_file *file = shard_open(input, path, (size_t)(first->name - first->path), failure);
    if (!file)
        return false;
    struct gguf_metadata own;
    bool added = file->format && tensors_add(&own, input, file, number, failure);
    file_put_aside(file);
    return added || input_add_unreadable(input, file, NULL, failure);
}

// Only their names lead to the other shards.
static bool shards_add(struct input *input, struct input_file *first, uint64_t count,
                       struct failure *failure)
{
    if (count > UINT16_MAX)
        return failure_set(failure, "its GGUF header is damaged: it counts too many shards");
    char ending[sizeof "-00001-of-65535.gguf"];
    const int length = snprintf(ending, sizeof ending, "-00001-of-%05u.gguf", (uint16_t)count);
    if (!text_ends_with(first->path, ending)) {
        failure_set(failure,
                    "it is the first of %" PRIu64
                    " shards, and the others are found only if its name ends in %s",
                    count, ending);
        return input_add_unreadable(input, first, NULL, failure);
    }
    const int stem = (int)strlen(first->path) - length;
    bool added = true;
    for (uint64_t number = 1; added && number < count; number++) {
        char *path;
        if (asprintf(&path, "%.*s-%05" PRIu64 "%s", stem, first->path, number + 1,
                     first->path + stem + strlen("-00001")) < 0)
            return failure_no_memory(failure);
        added = shard_add(input, first, path, number, failure);
        free(path);
    }
    return added;
}

static bool gguf_read(struct input *input, struct input_file *file, struct failure *failure)
{
    input->many = true;
    const size_t first = input->tensor_count;
    struct gguf_metadata metadata;
    if (!file_make_seekable(file, INT64_MAX, failure) ||
        !tensors_add(&metadata, input, file, 0, failure))
        return false;
    file->used = file->size;
    if (metadata.shard == 0 && metadata.shard_count > 1 &&
        !shards_add(input, file, metadata.shard_count, failure))
        return false;
    for (size_t i = first; i < input->tensor_count; i++)
        if (!llama_conversion_find(&input->tensors[i], &metadata, failure))
            return false;
    return true;
}

static bool gguf_has_magic(const unsigned char *head, size_t size)
{
    return size >= 4 && memcmp(head, "GGUF", 4) == 0;
}

const struct format gguf_format = {.name = "a GGUF file",
                                   .extensions = {".gguf"},
                                   .has_magic = gguf_has_magic,
                                   .checkpoint = true,
                                   .read = gguf_read};
