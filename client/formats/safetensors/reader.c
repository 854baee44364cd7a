// Reads safetensors: the header's length in 8 bytes, a JSON object with a member for each tensor,
// then the elements, little-endian and in C order. A fault in one tensor's entry spoils only that
// tensor. What the safetensors library would refuse, though the tensors can be read, is a flaw.
#include "client/formats/safetensors/safetensors.h"

#include "client/common/array.h"
#include "client/common/shape.h"
#include "client/common/utf8.h"
#include "client/formats/codecs/narrow.h"
#include "client/formats/format.h"
#include "client/formats/safetensors/json_walk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *const safetensors_types[DTYPE_END] = {
    [AXF_BOOL] = "BOOL", [AXF_I8] = "I8",          [AXF_I16] = "I16",        [AXF_I32] = "I32",
    [AXF_I64] = "I64",   [AXF_U8] = "U8",          [AXF_U16] = "U16",        [AXF_U32] = "U32",
    [AXF_U64] = "U64",   [AXF_F16] = "F16",        [AXF_BF16] = "BF16",      [AXF_F32] = "F32",
    [AXF_F64] = "F64",   [AXF_F8E4M3] = "F8_E4M3", [AXF_F8E5M2] = "F8_E5M2",
};

// Those that are no dtype.
static const struct encoded_type {
    const char *name;
    const struct encoding *encoding;
} encoded_types[] = {{"F8_E4M3FNUZ", &f8e4m3fnuz_encoding},
                     {"F8_E5M2FNUZ", &f8e5m2fnuz_encoding},
                     {"F8_E8M0", &f8e8m0_encoding},
                     {"F4", &f4_encoding}};

enum {
    LENGTH_BYTES = 8
};

struct entry {
    char *name;
    char *cause; // if it cannot be read
    int64_t begin;
    int64_t end;
    axf_view view;
    const struct encoding *encoding;
};

struct entries {
    struct entry *items;
    size_t count;
    size_t capacity;
    json_object *metadata; // its values as strings; or NULL
    bool has_metadata, has_encoded;
    struct failure flaw; // the first, or an empty text
};

// Returns how many there are, or -1 unless it is a list of sizes. It stores at most `capacity`.
static int sizes_get(int64_t *sizes, int capacity, json_object *fields, const char *key)
{
    json_object *list = json_object_object_get(fields, key);
    if (!json_object_is_type(list, json_type_array))
        return -1;
    int count = (int)json_object_array_length(list);
    for (int i = 0; i < count && i < capacity; i++) {
        json_object *item = json_object_array_get_idx(list, (size_t)i);
        sizes[i] = json_object_get_int64(item);
        // json-c gives INT64_MAX for any larger number, and no header can then overflow an offset.
        if (!json_object_is_type(item, json_type_int) || sizes[i] < 0 || sizes[i] > INT64_MAX / 2)
            return -1;
    }
    return count;
}

static bool entry_describe(struct entry *entry, json_object *fields, struct failure *failure)
{
    int64_t offsets[2];
    if (sizes_get(offsets, 2, fields, "data_offsets") != 2 || offsets[0] > offsets[1])
        return failure_set(failure, "its data_offsets are not a beginning and an end");
    entry->begin = offsets[0];
    entry->end = offsets[1];

    const char *type = json_name_get(json_object_object_get(fields, "dtype"));
    if (!type)
        return failure_set(failure, "it has no dtype");
    size_t dtype = DTYPE_END - 1;
    while (dtype > 0 && strcmp(type, safetensors_types[dtype]) != 0)
        dtype--;
    for (size_t i = 0; i < sizeof encoded_types / sizeof *encoded_types; i++)
        if (strcmp(type, encoded_types[i].name) == 0)
            dtype = (entry->encoding = encoded_types[i].encoding)->dtype;
    if (dtype == 0)
        return failure_set(failure, "%stype %.32s is not supported",
                           type[0] == 'C' ? "the complex " : "", type);

    int64_t shape[AXF_MAX_RANK];
    int rank = sizes_get(shape, AXF_MAX_RANK, fields, "shape");
    if (rank < 0)
        return failure_set(failure, "its shape is not a list of sizes");
    if (!view_from_header(&entry->view, (axf_dtype)dtype, (uint64_t)rank, shape, failure))
        return false;
    int64_t bytes = entry->encoding
                        ? encoding_bytes(entry->encoding, view_count_elements(&entry->view))
                        : (int64_t)packed_bytes(&entry->view);
    return bytes == entry->end - entry->begin ||
           failure_set(failure,
                       "its shape needs %" PRId64 " bytes, and its data_offsets span %" PRId64,
                       bytes, entry->end - entry->begin);
}

static bool entry_append(struct entries *entries, const char *name, json_object *fields)
{
    struct entry *items =
        array_reserve(entries->items, &entries->capacity, entries->count, sizeof *items);
    if (!items)
        return false;
    entries->items = items;
    struct entry *entry = &items[entries->count++];
    *entry = (struct entry){.name = strdup(name)};
    struct failure fault;
    bool kept = entry->name &&
                (entry_describe(entry, fields, &fault) || (entry->cause = strdup(fault.text)));
    entries->has_encoded |= entry->encoding != NULL;
    return kept;
}

static void flaw_note(struct entries *entries, const char *format, const char *name)
{
    if (!*entries->flaw.text)
        failure_set(&entries->flaw, format, name);
}

// A value that is no string is kept as its JSON text, so that a copy carries it and still loads.
static bool metadata_visit(struct json_walk *walk, const char *key, void *context)
{
    struct entries *entries = context;
    json_object *value;
    if (!json_walk_value(&value, walk))
        return false;
    if (!json_object_is_type(value, json_type_string)) {
        flaw_note(entries, "the value of its metadata '%.200s' is no string", key);
        json_object *text = json_object_new_string(
            json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
        json_object_put(value);
        value = text;
    } else if (walk->half_surrogate || !utf8_is_valid(key) ||
               !utf8_is_valid(json_object_get_string(value))) {
        flaw_note(entries, "its metadata '%.200s' is not UTF-8", key);
    }
    if (!entries->metadata)
        entries->metadata = json_object_new_object();
    if (value && entries->metadata && json_object_object_add(entries->metadata, key, value) == 0)
        return true;
    json_object_put(value);
    return failure_set(walk->failure, "out of memory");
}

// json-c lets both faults pass. The header has parsed, so it does not end within a character.
static bool header_is_text(const char *header, size_t size)
{
    bool quoted = false;
    for (size_t i = 0, length; i < size; i += length) {
        uint32_t code;
        length = (size_t)utf8_decode(&code, (const unsigned char *)header + i);
        if (length == 0 || (quoted && code < ' '))
            return false;
        quoted ^= code == '"';
        length += code == '\\';
    }
    return true;
}

static bool member_visit(struct json_walk *walk, const char *key, void *context)
{
    struct entries *entries = context;
    if (strcmp(key, "__metadata__") == 0) {
        if (entries->has_metadata)
            flaw_note(entries, "it has %s twice", key);
        entries->has_metadata = true;
        return json_walk_object(walk, metadata_visit, entries);
    }
    if (entries->count == TENSOR_LIMIT)
        return tensor_count_refuse(walk->failure);
    if (walk->half_surrogate || !utf8_is_valid(key))
        flaw_note(entries, "the name '%.200s' is not UTF-8", key);
    json_object *fields;
    if (!json_walk_value(&fields, walk))
        return false;
    bool kept = entry_append(entries, key, fields);
    json_object_put(fields);
    return kept || failure_set(walk->failure, "out of memory");
}

static int name_compare(const void *first, const void *second)
{
    return strcmp(((const struct entry *)first)->name, ((const struct entry *)second)->name);
}

static int place_compare(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return a->end != b->end ? (a->end < b->end ? -1 : 1) : name_compare(first, second);
}

// Puts them in the order of their bytes, in which a pipe brings them.
static bool entries_order(struct entries *entries, struct failure *failure)
{
    struct entry *items = entries->items;
    if (entries->count == 0)
        return true;
    qsort(items, entries->count, sizeof *items, name_compare);
    for (size_t i = 1; i < entries->count; i++)
        if (name_compare(&items[i - 1], &items[i]) == 0)
            return failure_set(failure, "the safetensors header names '%.200s' twice",
                               items[i].name);
    qsort(items, entries->count, sizeof *items, place_compare);
    const struct entry *previous = NULL;
    int64_t covered = 0;
    for (size_t i = 0; i < entries->count; i++) {
        if (items[i].begin != covered && !items[i].cause)
            flaw_note(entries, "a gap lies before '%.200s'", items[i].name);
        covered = items[i].end > covered ? items[i].end : covered;
        if (items[i].cause || items[i].begin == items[i].end)
            continue;
        if (previous && items[i].begin < previous->end)
            return failure_set(failure, "the data_offsets of '%.200s' and '%.200s' overlap",
                               previous->name, items[i].name);
        previous = &items[i];
    }
    return true;
}

static bool entries_read(struct entries *entries, int64_t *data_offset, struct input_file *file,
                         struct failure *failure)
{
    unsigned char prefix[LENGTH_BYTES];
    if (!file_read_header(prefix, file, 0, sizeof prefix, failure))
        return false;
    uint64_t size = little_endian_get(prefix, LENGTH_BYTES);
    if (size > JSON_TEXT_LIMIT)
        return failure_set(failure,
                           "it is not safetensors, or its header of %" PRIu64
                           " bytes is past the limit of %d",
                           size, JSON_TEXT_LIMIT);
    *data_offset = LENGTH_BYTES + (int64_t)size;
    char *bytes = malloc(LENGTH_BYTES + size);
    if (!bytes)
        return failure_no_memory(failure);
    // A pipe keeps what is peeked at, so that it can still be spooled.
    char *header = bytes + LENGTH_BYTES;
    bool parsed =
        (!file->piped || file_peek(bytes, file, LENGTH_BYTES + size, failure) >= 0) &&
        file_read_header(header, file, LENGTH_BYTES, size, failure) &&
        json_walk_text(header, size, "the safetensors header", member_visit, entries, failure);
    if (parsed && header[size - 1] == '\0')
        flaw_note(entries, "its header is padded with %s", "NULs, and not spaces");
    else if (parsed && !header_is_text(header, size))
        flaw_note(entries, "its header has %s", "a control code in a string, or is not UTF-8");
    free(bytes);
    return parsed && entries_order(entries, failure) &&
           (!entries->has_encoded || file_make_seekable(file, INT64_MAX, failure));
}

static bool entry_add(struct input *input, struct input_file *file, struct entry *entry,
                      int64_t data_offset, struct failure *failure)
{
    if (entry->cause) {
        if (data_offset + entry->end > file->used)
            file->used = data_offset + entry->end;
        failure_set(failure, "%s", entry->cause);
        return input_add_unreadable(input, file, entry->name, failure);
    }
    entry->view.offset = data_offset + entry->begin;
    return input_add_stored(input, file, entry->name, &entry->view, entry->encoding, failure);
}

// The format has no magic string: a length under 4 GiB is followed by the start of an object.
static bool safetensors_has_magic(const unsigned char *head, size_t size)
{
    return size >= HEAD_BYTES && memcmp(head + 4, "\0\0\0\0{", 5) == 0 && head[9] &&
           strchr("\"} \t\r\n", head[9]);
}

static bool metadata_keep(struct input *input, json_object *metadata, struct failure *failure)
{
    const char *text = json_object_to_json_string_ext(metadata, JSON_C_TO_STRING_NOSLASHESCAPE);
    return (text && (input->metadata = strdup(text))) || failure_no_memory(failure);
}

static bool safetensors_read(struct input *input, struct input_file *file, struct failure *failure)
{
    input->many = true;
    struct entries entries = {0};
    int64_t data_offset = 0;
    bool added = entries_read(&entries, &data_offset, file, failure);
    for (size_t i = 0; i < entries.count; i++) {
        added = added && entry_add(input, file, &entries.items[i], data_offset, failure);
        free(entries.items[i].name);
        free(entries.items[i].cause);
    }
    free(entries.items);
    if (added && entries.metadata && !input->metadata)
        added = metadata_keep(input, entries.metadata, failure);
    json_object_put(entries.metadata);
    file->used = file->used > data_offset ? file->used : data_offset;
    if (added && *entries.flaw.text)
        return remarks_add(&input->remarks, REMARK_FLAW, failure,
                           "%s: %s, so the safetensors library will not load it", file->path,
                           entries.flaw.text);
    return added && input_remark_tail(input, file, failure);
}

const struct format safetensors_format = {.name = "a safetensors file",
                                          .extensions = {".safetensors"},
                                          .has_magic = safetensors_has_magic,
                                          .checkpoint = true,
                                          .read = safetensors_read,
                                          .writer = &safetensors_writer};
