// A TensorProto has its elements as raw bytes, in a repeated field of numbers, or in another file.
#include "client/common/shape.h"
#include "client/formats/codecs/narrow.h"
#include "client/formats/onnx/onnx.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum tensor_field {
    DIMS = 1,
    DATA_TYPE = 2,
    FLOAT_DATA = 4,
    INT32_DATA = 5,
    INT64_DATA = 7,
    NAME = 8,
    RAW_DATA = 9,
    DOUBLE_DATA = 10,
    UINT64_DATA = 11,
    DATA_LOCATION = 14
};

enum {
    TYPE_STRING = 8
};

// By TensorProto.DataType.
static const struct onnx_type {
    enum tensor_field field; // that holds it as numbers
    axf_dtype dtype;         // or else an encoding
    const struct encoding *encoding;
} types[] = {
    [1] = {FLOAT_DATA, AXF_F32, NULL},
    [2] = {INT32_DATA, AXF_U8, NULL},
    [3] = {INT32_DATA, AXF_I8, NULL},
    [4] = {INT32_DATA, AXF_U16, NULL},
    [5] = {INT32_DATA, AXF_I16, NULL},
    [6] = {INT32_DATA, AXF_I32, NULL},
    [7] = {INT64_DATA, AXF_I64, NULL},
    [9] = {INT32_DATA, AXF_BOOL, NULL},
    [10] = {INT32_DATA, AXF_F16, NULL},
    [11] = {DOUBLE_DATA, AXF_F64, NULL},
    [12] = {UINT64_DATA, AXF_U32, NULL},
    [13] = {UINT64_DATA, AXF_U64, NULL},
    [16] = {INT32_DATA, AXF_BF16, NULL},
    [17] = {INT32_DATA, AXF_F8E4M3, NULL},
    [18] = {INT32_DATA, 0, &f8e4m3fnuz_encoding},
    [19] = {INT32_DATA, AXF_F8E5M2, NULL},
    [20] = {INT32_DATA, 0, &f8e5m2fnuz_encoding},
    [21] = {INT32_DATA, 0, &u4_encoding},
    [22] = {INT32_DATA, 0, &i4_encoding},
    [23] = {INT32_DATA, 0, &f4_encoding},
    [24] = {INT32_DATA, 0, &f8e8m0_encoding},
    [25] = {INT32_DATA, 0, &u2_encoding},
    [26] = {INT32_DATA, 0, &i2_encoding},
};

struct tensor_proto {
    struct cursor message;
    struct cursor name, raw; // raw.next is NULL if it has none
    uint64_t type;
    bool external;
};

bool onnx_damage_refuse(struct failure *failure)
{
    return failure_set(failure, "it is truncated or damaged, or no ONNX model");
}

char *onnx_name_copy(struct cursor bytes, struct failure *failure)
{
    if (cursor_left(&bytes) > NAME_LIMIT) {
        name_length_refuse(failure);
        return NULL;
    }
    char *name = strndup((const char *)bytes.next, cursor_left(&bytes));
    if (!name)
        failure_no_memory(failure);
    return name;
}

static bool proto_read(struct tensor_proto *proto, struct cursor message)
{
    *proto = (struct tensor_proto){.message = message, .name = {message.next, message.next}};
    for (struct field field; field_take(&field, &message);) {
        if (field.number == NAME)
            proto->name = field.bytes;
        else if (field.number == RAW_DATA)
            proto->raw = field.bytes;
        else if (field.number == DATA_TYPE)
            proto->type = field.value;
        else if (field.number == DATA_LOCATION)
            proto->external = field.value == 1;
    }
    return cursor_left(&message) == 0;
}

static bool view_make(axf_view *view, const struct tensor_proto *proto, struct failure *failure)
{
    if (proto->type >= sizeof types / sizeof *types || !types[proto->type].field)
        return failure_set(failure, "%s type %" PRIu64 " is not supported",
                           proto->type == 14 || proto->type == 15 ? "the complex" : "ONNX's",
                           proto->type);
    struct repeated dims = {.message = proto->message, .number = DIMS};
    int64_t shape[AXF_MAX_RANK + 1];
    uint64_t rank = 0;
    for (uint64_t extent; rank <= AXF_MAX_RANK && repeated_take(&extent, &dims);)
        shape[rank++] = (int64_t)extent;
    const struct onnx_type *type = &types[proto->type];
    return view_from_header(view, type->encoding ? type->encoding->dtype : type->dtype, rank, shape,
                            failure);
}

static bool decoded_add(struct model *model, const char *name, const axf_view *view,
                        struct repeated numbers, const struct encoding *encoding)
{
    struct decoder *decoder =
        numbers_decoder_create(numbers, view->dtype, encoding, (int64_t)packed_bytes(view));
    if (!decoder)
        return failure_no_memory(model->failure);
    if (!input_add_decoded(model->input, model->file, name, view, decoder, NULL, model->failure))
        return false;
    model->input->tensors[model->input->tensor_count - 1].encoding = encoding;
    return true;
}

// Floats are mostly in one packed run, which is as good as raw bytes. NULL if they are not.
static struct cursor run_find(struct repeated numbers, uint64_t bytes)
{
    struct cursor run = {0};
    for (struct field field; numbers.fixed_bytes && field_take(&field, &numbers.message);) {
        if (field.number != numbers.number)
            continue;
        if (run.next || cursor_left(&field.bytes) != bytes)
            return (struct cursor){0};
        run = field.bytes;
    }
    return run;
}

// Sets the view's offset.
static bool bytes_locate(struct input_file **file, axf_view *view, struct model *model,
                         const struct tensor_proto *proto)
{
    int64_t size;
    *file = model->file;
    if (!proto->external) {
        view->offset = proto->raw.next - model->mapping;
        size = (int64_t)cursor_left(&proto->raw);
    } else if (!external_locate(file, &view->offset, &size, model, proto->message)) {
        return false;
    }
    const struct encoding *encoding = types[proto->type].encoding;
    const int64_t needed = encoding ? encoding_bytes(encoding, view_count_elements(view))
                                    : (int64_t)packed_bytes(view);
    return size < 0 || size == needed ||
           failure_set(model->failure, "its shape needs %" PRId64 " bytes, and it has %" PRId64,
                       needed, size);
}

static bool proto_add(struct model *model, struct tensor_proto *proto, const char *name)
{
    struct input *input = model->input;
    struct failure *failure = model->failure;
    axf_view view = {0};
    if (proto->type == TYPE_STRING) {
        failure_set(failure, "it holds strings");
        return input_add_numberless(input, model->file, name, failure);
    }
    if (!view_make(&view, proto, failure))
        return input_add_unreadable(input, model->file, name, failure);
    const struct onnx_type *type = &types[proto->type];
    if (!proto->external && !proto->raw.next) {
        const int fixed_bytes = type->field == FLOAT_DATA ? 4 : type->field == DOUBLE_DATA ? 8 : 0;
        const struct repeated numbers = {proto->message, type->field, fixed_bytes, {0}};
        proto->raw = run_find(numbers, packed_bytes(&view));
        if (!proto->raw.next)
            return decoded_add(model, name, &view, numbers, type->encoding);
    }
    struct input_file *file;
    if (!bytes_locate(&file, &view, model, proto))
        return input_add_unreadable(input, model->file, name, failure);
    if (!input_add_stored(input, file, name, &view, type->encoding, failure))
        return false;
    input->tensors[input->tensor_count - 1].path = model->file->path;
    return true;
}

bool onnx_tensor_add(struct model *model, struct cursor message, const char *name)
{
    struct tensor_proto proto;
    if (!proto_read(&proto, message))
        return onnx_damage_refuse(model->failure);
    char *own = name ? NULL : onnx_name_copy(proto.name, model->failure);
    bool added = (name || own) && proto_add(model, &proto, name ? name : own);
    free(own);
    return added;
}

bool onnx_numbers_add(struct model *model, const char *name, struct repeated numbers,
                      axf_dtype dtype, int rank)
{
    struct repeated counted = numbers;
    int64_t count = 0;
    for (uint64_t number; repeated_take(&number, &counted);)
        count++;
    axf_view view;
    axf_view_init(&view, dtype, rank, &count);
    return decoded_add(model, name, &view, numbers, NULL);
}
