// Classic NetCDF, in its versions 1, 2 and 5. NetCDF-4 is HDF5. The header is simple, and libnetcdf
// would not say where a variable's elements lie.
#include "client/common/number.h"
#include "client/formats/arrays/conventions.h"
#include "client/formats/cursor.h"
#include "client/formats/format.h"

#include <stdlib.h>
#include <string.h>

enum {
    TAG_DIMENSIONS = 10,
    TAG_VARIABLES = 11,
    TAG_ATTRIBUTES = 12,
    TYPE_TEXT = 2,
    NAME_BYTES = 257 // with the 0 that ends it
};

struct dimension {
    char name[NAME_BYTES];
    int64_t length; // 0 for that of the records
};

struct header {
    struct cursor cursor;
    int version;
    bool damaged; // so whatever has been taken since is 0
    struct dimension *dimensions;
    uint64_t dimension_count;
    int64_t record_count, record_bytes;
};

struct variable {
    char name[NAME_BYTES];
    uint64_t rank;
    const char *axes[AXF_MAX_RANK];
    int64_t shape[AXF_MAX_RANK];
    struct conventions conventions;
    uint64_t type, begin;
};

static axf_dtype dtype_of(uint64_t type)
{
    static const axf_dtype dtypes[] = {0,       AXF_I8, AXF_U8,  AXF_I16, AXF_I32, AXF_F32,
                                       AXF_F64, AXF_U8, AXF_U16, AXF_U32, AXF_I64, AXF_U64};
    return type < sizeof dtypes / sizeof *dtypes ? dtypes[type] : 0;
}

// ---- The header's parts

// With their padding.
static const unsigned char *bytes_take(struct header *header, uint64_t count, size_t size)
{
    const unsigned char *bytes =
        header->damaged || count > cursor_left(&header->cursor)
            ? NULL
            : cursor_take(&header->cursor, (count * size + 3) & ~UINT64_C(3));
    header->damaged = !bytes;
    return bytes;
}

static uint64_t word_take(struct header *header, size_t size)
{
    const unsigned char *bytes = bytes_take(header, 1, size);
    return bytes ? big_endian_get(bytes, size) : 0;
}

static uint64_t count_take(struct header *header)
{
    return word_take(header, header->version == 5 ? 8 : 4);
}

static uint64_t list_take(struct header *header, uint64_t tag)
{
    const uint64_t found = word_take(header, 4), count = count_take(header);
    header->damaged |=
        (found != tag && (found || count)) || count > cursor_left(&header->cursor) / 8;
    return header->damaged ? 0 : count;
}

static void name_take(char name[NAME_BYTES], struct header *header)
{
    const uint64_t length = count_take(header);
    header->damaged |= length >= NAME_BYTES;
    const unsigned char *bytes = bytes_take(header, length, 1);
    *(char *)mempcpy(name, bytes ? (const void *)bytes : "", bytes ? length : 0) = '\0';
}

static void attributes_take(struct conventions *conventions, struct header *header)
{
    for (uint64_t left = list_take(header, TAG_ATTRIBUTES); left > 0 && !header->damaged; left--) {
        char name[NAME_BYTES];
        name_take(name, header);
        const uint64_t type = word_take(header, 4), count = count_take(header);
        const axf_dtype dtype = dtype_of(type);
        header->damaged |= !dtype;
        const size_t size = axf_dtype_size(dtype);
        const unsigned char *bytes = bytes_take(header, count, size);
        int number = 0;
        while (number < CF_COUNT && strcmp(name, convention_names[number]) != 0)
            number++;
        if (!bytes || number == CF_COUNT)
            continue;
        struct attribute *attribute = &conventions->of[number];
        *attribute = (struct attribute){.count = (int64_t)count, .single = dtype == AXF_F32};
        for (uint64_t i = 0; i < count && i < ATTRIBUTE_MAX_NUMBERS; i++)
            attribute->numbers[i] =
                number_load(dtype, &(uint64_t){big_endian_get(bytes + i * size, size)});
        if (type == TYPE_TEXT)
            attribute_parse(attribute, (const char *)bytes, count);
    }
}

static bool dimensions_take(struct header *header, struct failure *failure)
{
    header->dimension_count = list_take(header, TAG_DIMENSIONS);
    if (header->dimension_count > TENSOR_LIMIT)
        return tensor_count_refuse(failure);
    if (!(header->dimensions = calloc(header->dimension_count + 1, sizeof *header->dimensions)))
        return failure_no_memory(failure);
    for (uint64_t i = 0; i < header->dimension_count; i++) {
        name_take(header->dimensions[i].name, header);
        header->dimensions[i].length = (int64_t)count_take(header);
    }
    return true;
}

// Its first extent is 0 if it has records.
static void variable_take(struct variable *variable, struct header *header)
{
    *variable = (struct variable){.conventions.is_netcdf = true};
    name_take(variable->name, header);
    variable->rank = count_take(header);
    for (uint64_t axis = 0; axis < variable->rank && !header->damaged; axis++) {
        const uint64_t number = count_take(header);
        header->damaged |= number >= header->dimension_count;
        if (!header->damaged && axis < AXF_MAX_RANK) {
            variable->axes[axis] = header->dimensions[number].name;
            variable->shape[axis] = header->dimensions[number].length;
        }
    }
    attributes_take(&variable->conventions, header);
    variable->type = word_take(header, 4);
    count_take(header); // its size, which is wrong from 4 GiB on
    variable->begin = word_take(header, header->version == 1 ? 4 : 8);
    header->damaged |= !dtype_of(variable->type) || variable->begin > INT64_MAX / 2;
}

// ---- Variables

static bool has_records(const struct variable *variable)
{
    return variable->rank > 0 && variable->shape[0] == 0;
}

// A record has a row of each such variable, padded to 4 bytes unless there is just one.
static bool records_measure(struct header *header, uint64_t count, int64_t file_size,
                            struct failure *failure)
{
    struct header ahead = *header;
    int64_t rows = 0, last = 0, first_begin = 0;
    for (struct variable variable; count > 0 && !ahead.damaged; count--) {
        variable_take(&variable, &ahead);
        if (ahead.damaged || !has_records(&variable))
            continue;
        axf_view row;
        if (!view_from_header(&row, dtype_of(variable.type), variable.rank - 1, variable.shape + 1,
                              failure))
            return false;
        last = (int64_t)packed_bytes(&row);
        ahead.damaged = last > INT64_MAX / 2 - header->record_bytes;
        header->record_bytes += ahead.damaged ? 0 : (last + 3) & -4;
        first_begin = rows++ == 0 ? (int64_t)variable.begin : first_begin;
    }
    header->record_bytes = rows == 1 ? last : header->record_bytes;
    const bool streamed = header->record_count == (header->version == 5 ? -1 : (int64_t)UINT32_MAX);
    if (streamed && header->record_bytes > 0)
        header->record_count = (file_size - first_begin) / header->record_bytes;
    header->damaged =
        ahead.damaged ||
        (header->record_bytes > 0 && header->record_count > INT64_MAX / 2 / header->record_bytes);
    return true;
}

static bool variable_add(struct input *input, struct input_file *file, struct variable *variable,
                         const struct header *header, struct failure *failure)
{
    if (variable->type == TYPE_TEXT)
        return failure_set(failure, "it holds text") ||
               input_add_numberless(input, file, variable->name, failure);
    const bool records = has_records(variable);
    variable->shape[0] = records ? header->record_count : variable->shape[0];
    struct values values = values_plain(dtype_of(variable->type), true);
    axf_view view;
    if (!view_from_header(&view, values.stored, variable->rank, variable->shape, failure) ||
        !(input->options.raw || conventions_apply(&values, &variable->conventions, failure)))
        return input_add_unreadable(input, file, variable->name, failure);
    view.byte_order = AXF_BIG_ENDIAN;
    view.offset = (int64_t)variable->begin;
    view.strides[0] = records ? header->record_bytes : view.strides[0];
    return input_add_declared(input, file, variable->name, &view, &values, failure) &&
           input_name_axes(input, variable->axes, failure);
}

static bool netcdf_has_magic(const unsigned char *head, size_t size)
{
    return size >= 4 && memcmp(head, "CDF", 3) == 0 &&
           (head[3] == 1 || head[3] == 2 || head[3] == 5);
}

static bool netcdf_read(struct input *input, struct input_file *file, struct failure *failure)
{
    input->many = true;
    const unsigned char *bytes =
        file_make_seekable(file, INT64_MAX, failure) ? (const void *)file_map(file, failure) : NULL;
    if (!bytes)
        return false;
    struct header header = {.cursor = {bytes + 4, bytes + file->size}, .version = bytes[3]};
    header.record_count = (int64_t)count_take(&header);
    bool added = dimensions_take(&header, failure);
    attributes_take(&(struct conventions){0}, &header);
    uint64_t count = list_take(&header, TAG_VARIABLES);
    added = added && records_measure(&header, count, file->size, failure);
    for (struct variable variable; added && count > 0 && !header.damaged; count--) {
        variable_take(&variable, &header);
        added = header.damaged || variable_add(input, file, &variable, &header, failure);
    }
    free(header.dimensions);
    file_unmap(file);
    file->passed_over = true; // its attributes
    return added &&
           (!header.damaged || failure_set(failure, "its NetCDF header is damaged or truncated"));
}

const struct format netcdf_format = {.name = "a NetCDF file",
                                     .has_magic = netcdf_has_magic,
                                     .scientific = true,
                                     .read = netcdf_read};
