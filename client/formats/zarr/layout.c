#include "client/common/number.h"
#include "client/formats/format.h"
#include "client/formats/npy/npy.h"
#include "client/formats/zarr/zarr.h"

#include <json.h>
#include <stdlib.h>
#include <string.h>

// ---- JSON. Whatever is absent or of another type is NULL, empty or 0.

static json_object *member(json_object *object, const char *key)
{
    json_object *found = NULL;
    json_object_object_get_ex(object, key, &found);
    return found;
}

static const char *text_of(json_object *object)
{
    return json_object_is_type(object, json_type_string) ? json_object_get_string(object) : "";
}

static size_t length_of(json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static bool text_is(json_object *object, const char *key, const char *text)
{
    return strcmp(text_of(member(object, key)), text) == 0;
}

static bool integers_read(int64_t *numbers, json_object *list, int64_t count)
{
    bool read = json_object_is_type(list, json_type_array) && length_of(list) == (size_t)count &&
                count <= AXF_MAX_RANK;
    for (int64_t i = 0; read && i < count; i++) {
        json_object *item = json_object_array_get_idx(list, (size_t)i);
        numbers[i] = json_object_get_int64(item);
        read = json_object_is_type(item, json_type_int);
    }
    return read;
}

static bool number_read(long double *number, json_object *object)
{
    struct attribute parsed;
    switch (json_object_get_type(object)) {
    case json_type_int:
    case json_type_boolean:
        *number = json_object_get_int64(object) == INT64_MAX
                      ? (long double)json_object_get_uint64(object)
                      : (long double)json_object_get_int64(object);
        return true;
    case json_type_double:
        *number = json_object_get_double(object);
        return true;
    default:
        attribute_parse(&parsed, text_of(object), SIZE_MAX);
        *number = parsed.numbers[0];
        return parsed.count > 0;
    }
}

// ---- Dtypes and fill values

// "<f4" in version 2, and "float32" in version 3.
static axf_dtype dtype_parse(const char *text)
{
    const bool coded = *text && strchr("<>|", *text);
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++) {
        const char *code = npy_type_codes[dtype];
        if (coded ? code && strcmp(text + 1, code) == 0 && *code != 'V'
                  : strcmp(text, dtype_long_name(dtype)) == 0)
            return (axf_dtype)dtype;
    }
    return 0;
}

static bool fill_read(struct zarr_layout *layout, json_object *fill, struct failure *failure)
{
    long double number = 0;
    if (strncmp(text_of(fill), "0x", 2) == 0) {
        layout->fill = strtoull(text_of(fill), NULL, 16);
        return true;
    }
    return ((!fill || number_read(&number, fill)) &&
            element_from_number(&layout->fill, layout->view.dtype, number)) ||
           failure_set(failure, "its fill value is not one of its dtype");
}

// ---- Codecs

static bool codec_refuse(const char *name, struct failure *failure)
{
    return failure_set(failure, "its codec '%.100s' is not one that axfold knows", name);
}

// Those that version 2 has, under their names in either version.
static bool filter_add(struct zarr_layout *layout, const char *name, json_object *settings,
                       struct failure *failure)
{
    static const struct {
        const char *name;
        enum filter_kind kind;
    } known[] = {
        {"zlib", FILTER_ZLIB},   {"gzip", FILTER_GZIP},     {"zstd", FILTER_ZSTD},
        {"blosc", FILTER_BLOSC}, {"lz4", FILTER_LZ4},       {"shuffle", FILTER_SHUFFLE},
        {"delta", FILTER_DELTA}, {"crc32c", FILTER_CRC32C}, {"fletcher32", FILTER_FLETCHER32}};
    static const char prefix[] = "numcodecs.";
    const char *plain =
        name + (strncmp(name, prefix, sizeof prefix - 1) == 0 ? sizeof prefix - 1 : 0);
    const char *stored = text_of(member(settings, member(settings, "astype") ? "astype" : "dtype"));
    const bool retyped = *stored && (*stored == '>' || dtype_parse(stored) != layout->view.dtype);
    if (!retyped && (strcmp(plain, "bitround") == 0 || strcmp(plain, "quantize") == 0))
        return true; // which only rounded
    json_object *size = member(settings, "elementsize");
    for (size_t i = 0;
         !retyped && !text_is(settings, "location", "start") && i < sizeof known / sizeof *known;
         i++)
        if (strcmp(plain, known[i].name) == 0)
            return filters_add(
                &layout->filters,
                (struct filter){.kind = known[i].kind,
                                .element_bytes = size ? (uint32_t)json_object_get_int(size) : 4,
                                .dtype = layout->view.dtype},
                failure);
    return codec_refuse(name, failure);
}

static bool transpose_read(struct zarr_layout *layout, json_object *order, struct failure *failure)
{
    const int rank = (int)layout->view.rank;
    int64_t axes[AXF_MAX_RANK];
    int before[AXF_MAX_RANK];
    unsigned taken = 0;
    memcpy(before, layout->order, sizeof before);
    const bool listed = integers_read(axes, order, rank),
               reversed = strcmp(text_of(order), "F") == 0;
    for (int axis = 0; axis < rank && (listed || reversed || strcmp(text_of(order), "C") == 0);
         axis++) {
        const int64_t from = listed ? axes[axis] : reversed ? rank - 1 - axis : axis;
        if (from >= 0 && from < rank) {
            layout->order[axis] = before[from];
            taken |= 1u << from;
        }
    }
    return taken == (1u << rank) - 1 ||
           failure_set(failure, "the order of its chunks' axes is impossible");
}

static const char *codec_name(json_object *codec)
{
    return *text_of(codec) ? text_of(codec) : text_of(member(codec, "name"));
}

static bool shards_read(struct zarr_layout *layout, json_object *settings, struct failure *failure)
{
    memcpy(layout->shard, layout->chunk, sizeof layout->shard);
    bool sound = integers_read(layout->chunk, member(settings, "chunk_shape"), layout->view.rank);
    for (int axis = 0; sound && axis < layout->view.rank; axis++) {
        sound = layout->chunk[axis] > 0 && layout->shard[axis] > 0 &&
                layout->shard[axis] % layout->chunk[axis] == 0;
        layout->shard[axis] /= sound ? layout->chunk[axis] : 1;
    }
    json_object *codecs = member(settings, "index_codecs");
    for (size_t i = 0; i < length_of(codecs); i++) {
        json_object *codec = json_object_array_get_idx(codecs, i);
        layout->index_checked = i == 1;
        if (i > 1 || strcmp(codec_name(codec), i ? "crc32c" : "bytes") != 0 ||
            text_is(member(codec, "configuration"), "endian", "big"))
            return codec_refuse(codec_name(codec), failure);
    }
    layout->sharded = true;
    layout->index_first = text_is(settings, "index_location", "start");
    return sound || failure_set(failure, "its chunks do not make up its shards");
}

// NOLINTNEXTLINE(misc-no-recursion): once, for a shard
static bool codecs_read(struct zarr_layout *layout, json_object *codecs, struct failure *failure)
{
    bool read = length_of(codecs) > 0 || failure_set(failure, "it lists no codecs");
    for (size_t i = 0; read && i < length_of(codecs); i++) {
        json_object *codec = json_object_array_get_idx(codecs, i),
                    *settings = member(codec, "configuration");
        const char *name = codec_name(codec);
        if (strcmp(name, "bytes") == 0 || strcmp(name, "endian") == 0)
            layout->view.byte_order =
                text_is(settings, "endian", "big") ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
        else if (strcmp(name, "transpose") == 0)
            read = transpose_read(layout, member(settings, "order"), failure);
        else if (strcmp(name, "sharding_indexed") != 0)
            read = filter_add(layout, name, settings, failure);
        else if (layout->sharded || length_of(codecs) > 1)
            read = failure_set(
                failure, "its shards pass through further codecs, which axfold does not follow");
        else
            read = shards_read(layout, settings, failure) &&
                   codecs_read(layout, member(settings, "codecs"), failure);
    }
    return read;
}

// ---- Attributes

// xarray writes a float's fill value for version 3 as the base 64 of an f64.
static bool base64_read(long double *number, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if (strspn(text, digits) != 11 || strcmp(text + 11, "=") != 0)
        return false;
    uint64_t bits = 0;
    for (int i = 0; i < 11; i++) {
        const uint64_t digit = (uint64_t)(strchr(digits, text[i]) - digits);
        bits = i < 10 ? bits << 6 | digit : bits << 4 | digit >> 2;
    }
    *number = number_load(AXF_F64, &(uint64_t){__builtin_bswap64(bits)});
    return true;
}

static void attributes_read(struct zarr_layout *layout, json_object *attributes, json_object *names)
{
    for (int i = 0; i < CF_COUNT; i++) {
        struct attribute *attribute = &layout->conventions.of[i];
        json_object *value = member(attributes, convention_names[i]);
        attribute->count = length_of(value) ? (int64_t)length_of(value)
                                            : number_read(attribute->numbers, value) ||
                                                  base64_read(attribute->numbers, text_of(value));
        for (size_t k = 0; k < length_of(value) && k < ATTRIBUTE_MAX_NUMBERS; k++)
            if (!number_read(&attribute->numbers[k], json_object_array_get_idx(value, k)))
                attribute->count = 0;
    }
    layout->named = names && length_of(names) == (size_t)layout->view.rank;
    for (size_t axis = 0; layout->named && axis < length_of(names); axis++)
        layout->axes[axis] = text_of(json_object_array_get_idx(names, axis));
}

// ---- The two versions

static bool version_2_read(struct zarr_layout *layout, json_object *document,
                           json_object *attributes, struct failure *failure)
{
    layout->view.byte_order =
        *text_of(member(document, "dtype")) == '>' ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
    layout->prefix = "";
    layout->separator = text_is(document, "dimension_separator", "/") ? '/' : '.';
    attributes_read(layout, attributes, member(attributes, "_ARRAY_DIMENSIONS"));
    // xarray keeps _FillValue as the fill value. But 0 is any other writer's default.
    struct attribute *fill = &layout->conventions.of[CF_FILL_VALUE];
    if (layout->named && fill->count == 0 &&
        number_read(fill->numbers, member(document, "fill_value"))) {
        fill->count = *fill->numbers != 0 || layout->conventions.of[CF_SCALE_FACTOR].count > 0;
        layout->zero_in_doubt = fill->count == 0;
    }

    json_object *filters = member(document, "filters"),
                *compressor = member(document, "compressor");
    bool read = transpose_read(layout, member(document, "order"), failure);
    for (size_t i = 0; read && i < length_of(filters); i++) {
        json_object *filter = json_object_array_get_idx(filters, i);
        read = filter_add(layout, text_of(member(filter, "id")), filter, failure);
    }
    return read && (!compressor ||
                    filter_add(layout, text_of(member(compressor, "id")), compressor, failure));
}

static bool version_3_read(struct zarr_layout *layout, json_object *document,
                           struct failure *failure)
{
    json_object *keys = member(document, "chunk_key_encoding");
    const char *separator = text_of(member(member(keys, "configuration"), "separator"));
    const bool old = strcmp(codec_name(keys), "v2") == 0;
    layout->prefix = old ? "" : "c";
    layout->separator = (*separator ? *separator == '.' : old) ? '.' : '/';
    attributes_read(layout, member(document, "attributes"), member(document, "dimension_names"));
    if ((!old && strcmp(codec_name(keys), "default") != 0) ||
        length_of(member(document, "storage_transformers")) > 0)
        return failure_set(failure, "its chunks are kept in a way that axfold does not know");
    return codecs_read(layout, member(document, "codecs"), failure);
}

bool zarr_layout_parse(struct zarr_layout *layout, json_object *document, json_object *attributes,
                       struct failure *failure)
{
    *layout = (struct zarr_layout){0};
    const int version = json_object_get_int(member(document, "zarr_format"));
    if (version != 2 && version != 3)
        return failure_set(failure, "it is not of Zarr's version 2 or 3");
    json_object *type = member(document, version == 2 ? "dtype" : "data_type"),
                *extents = member(document, "shape");
    const axf_dtype dtype = dtype_parse(text_of(type));
    if ((layout->numberless = !dtype))
        return failure_set(failure, "axfold has no dtype for its %.100s",
                           json_object_to_json_string(type));
    int64_t shape[AXF_MAX_RANK];
    const int64_t rank = (int64_t)length_of(extents);
    json_object *chunks =
        version == 2
            ? member(document, "chunks")
            : member(member(member(document, "chunk_grid"), "configuration"), "chunk_shape");
    if (rank <= AXF_MAX_RANK &&
        (!integers_read(shape, extents, rank) || !integers_read(layout->chunk, chunks, rank)))
        return failure_set(failure, "its shape or that of its chunks is not a list of sizes");
    for (int axis = 0; axis < AXF_MAX_RANK; axis++)
        layout->order[axis] = axis;
    if (!view_from_header(&layout->view, dtype, (uint64_t)rank, shape, failure) ||
        !fill_read(layout, member(document, "fill_value"), failure) ||
        !(version == 2 ? version_2_read(layout, document, attributes, failure)
                       : version_3_read(layout, document, failure)))
        return false;
    for (int i = 0; i < layout->filters.count; i++)
        if (layout->filters.items[i].kind == FILTER_DELTA &&
            layout->view.byte_order == AXF_BIG_ENDIAN)
            return codec_refuse("delta", failure);
    return true;
}
