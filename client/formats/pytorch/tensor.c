// A pickled tensor is a view of a storage, with an offset and strides in elements.
#include "client/common/shape.h"
#include "client/formats/codecs/narrow.h"
#include "client/formats/pytorch/pytorch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// How many more elements a view may have than it spans. A few bytes could stand for any number.
#define EXPANSION_LIMIT (INT64_C(1) << 32)

enum {
    INFLATION_LIMIT = 64 // each view of a compressed storage inflates all of it
};

static const struct torch_type {
    const char *name, *storage; // in the module torch; either may be NULL
    int bytes;
    axf_dtype dtype; // or else an encoding, or neither
    const struct encoding *encoding;
} types[] = {
    {"bool", "BoolStorage", 1, AXF_BOOL, NULL},
    {"int8", "CharStorage", 1, AXF_I8, NULL},
    {"int16", "ShortStorage", 2, AXF_I16, NULL},
    {"int32", "IntStorage", 4, AXF_I32, NULL},
    {"int64", "LongStorage", 8, AXF_I64, NULL},
    {"uint8", "ByteStorage", 1, AXF_U8, NULL},
    {"uint8", "UntypedStorage", 1, AXF_U8, NULL},
    {"uint16", NULL, 2, AXF_U16, NULL},
    {"uint32", NULL, 4, AXF_U32, NULL},
    {"uint64", NULL, 8, AXF_U64, NULL},
    {"float16", "HalfStorage", 2, AXF_F16, NULL},
    {"bfloat16", "BFloat16Storage", 2, AXF_BF16, NULL},
    {"float32", "FloatStorage", 4, AXF_F32, NULL},
    {"float64", "DoubleStorage", 8, AXF_F64, NULL},
    {"float8_e4m3fn", "Float8_e4m3fnStorage", 1, AXF_F8E4M3, NULL},
    {"float8_e5m2", "Float8_e5m2Storage", 1, AXF_F8E5M2, NULL},
    {"float8_e4m3fnuz", NULL, 1, 0, &f8e4m3fnuz_encoding},
    {"float8_e5m2fnuz", NULL, 1, 0, &f8e5m2fnuz_encoding},
    {"float8_e8m0fnu", NULL, 1, 0, &f8e8m0_encoding},
    {"float4_e2m1fn_x2", NULL, 1, 0, &f4_encoding},
    {"complex64", "ComplexFloatStorage", 8, 0, NULL},
    {"complex128", "ComplexDoubleStorage", 16, 0, NULL},
    {"qint8", "QInt8Storage", 1, 0, NULL},
    {"quint8", "QUInt8Storage", 1, 0, NULL},
    {"qint32", "QInt32Storage", 4, 0, NULL},
    {"quint4x2", "QUInt4x2Storage", 1, 0, NULL},
    {"quint2x4", "QUInt2x4Storage", 1, 0, NULL},
};

// By a dtype or a class of storage.
static const struct torch_type *type_find(struct pickled global)
{
    const struct pickled name = pickled_item(global, 1);
    for (const struct torch_type *type = types; type < types + sizeof types / sizeof *types; type++)
        if (pickled_is(name, type->name) || (type->storage && pickled_is(name, type->storage)))
            return type;
    return NULL;
}

// ---- Storages

bool storage_is_meant(struct pickled identifier)
{
    return pickled_is(pickled_item(identifier, 0), "storage");
}

int64_t storage_element_bytes(struct pickled identifier)
{
    const struct torch_type *type = type_find(pickled_item(identifier, STORAGE_CLASS));
    return type ? type->bytes : 0;
}

static int storage_compare(const void *first, const void *second)
{
    return strcmp(((const struct storage *)first)->name, ((const struct storage *)second)->name);
}

void storages_sort(struct torch_file *torch)
{
    if (torch->storage_count > 0)
        qsort(torch->storages, torch->storage_count, sizeof *torch->storages, storage_compare);
}

struct storage *storage_find(const struct torch_file *torch, struct pickled key)
{
    char *name;
    if (key.kind != PICKLED_TEXT || key.size > NAME_LIMIT || torch->storage_count == 0 ||
        asprintf(&name, "%s%.*s", torch->prefix, (int)key.size, key.text) < 0)
        return NULL;
    struct storage *found = bsearch(&(struct storage){.name = name}, torch->storages,
                                    torch->storage_count, sizeof *found, storage_compare);
    free(name);
    return found;
}

// ---- Views that are negated, which PyTorch does only when it reads them

static void negated_decode(void *elements, const uint8_t *blocks, int64_t count,
                           const struct encoding *encoding)
{
    uint8_t *bytes = memcpy(elements, blocks, (size_t)(count * encoding->bytes));
    for (int64_t i = 1; i <= count; i++)
        bytes[i * encoding->bytes - 1] ^= 0x80;
}

static const struct encoding *negation_find(axf_dtype dtype)
{
    static const struct encoding negations[DTYPE_END] = {
        [AXF_F16] = {NULL, AXF_F16, 1, 2, .decode = negated_decode},
        [AXF_BF16] = {NULL, AXF_BF16, 1, 2, .decode = negated_decode},
        [AXF_F32] = {NULL, AXF_F32, 1, 4, .decode = negated_decode},
        [AXF_F64] = {NULL, AXF_F64, 1, 8, .decode = negated_decode}};
    return negations[dtype].dtype ? &negations[dtype] : NULL;
}

static bool metadata_negates(struct pickled metadata)
{
    const struct pickled_list pairs = pickled_pairs(metadata);
    // It has two keys at most, and a longer one must not be searched for each of many tensors.
    for (uint32_t i = 0; i < pairs.count && i < 2 * AXF_MAX_RANK; i += 2)
        if (pickled_is(pairs.values[i], "neg"))
            return pairs.values[i + 1].kind == PICKLED_INTEGER && pairs.values[i + 1].integer;
    return false;
}

// ---- Tensors

// As the pickle has it. A number that is none, or is negative, is -1.
struct layout {
    struct pickled identifier; // of its storage
    struct pickled type;
    int64_t offset;
    uint64_t rank;
    int64_t shape[AXF_MAX_RANK], strides[AXF_MAX_RANK];
    bool negated;
};

// Where a layout leads.
struct placement {
    const struct member *member;
    axf_view view; // with its offset in that
    const struct encoding *encoding;
};

static int64_t size_of(struct pickled value)
{
    return value.kind == PICKLED_INTEGER && value.integer >= 0 ? value.integer : -1;
}

static struct pickled identifier_of(struct pickled storage)
{
    return storage.kind == PICKLED_PERSISTENT ? storage.object->arguments : (struct pickled){0};
}

static bool type_choose(struct placement *placement, const struct torch_type **chosen,
                        const struct layout *layout, const struct torch_file *torch,
                        struct failure *failure)
{
    const struct torch_type *type = *chosen = type_find(layout->type);
    const struct pickled name = pickled_item(layout->type, 1);
    if (!type && name.kind == PICKLED_TEXT)
        return failure_set(failure, "type %.*s is not supported",
                           (int)(name.size < 64 ? name.size : 64), name.text);
    if (!type || (!type->dtype && !type->encoding))
        return failure_set(failure, "type %s is not supported", type ? type->name : "?");
    placement->encoding = layout->negated ? negation_find(type->dtype) : type->encoding;
    return !layout->negated || (placement->encoding && !torch->big_endian) ||
           failure_set(failure, "it is a negated view of %s; save it after resolve_neg()",
                       type->name);
}

// Returns how many elements lie from its first to its last, or -1 if that is no number.
static int64_t span_measure(const struct layout *layout)
{
    int64_t span = 1, reach;
    for (uint64_t axis = 0; axis < layout->rank; axis++)
        if (layout->shape[axis] == 0)
            return 0;
    for (uint64_t axis = 0; axis < layout->rank; axis++)
        if (layout->strides[axis] < 0 ||
            __builtin_mul_overflow(layout->shape[axis] - 1, layout->strides[axis], &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return -1;
    return span;
}

// PyTorch counts FP4 in pairs, which lie along the last axis.
static bool pairs_split(axf_view *view, struct failure *failure)
{
    const int64_t last = view->rank - 1, size = (int64_t)axf_dtype_size(view->dtype);
    if (last < 0 || (view->shape[last] > 1 && view->strides[last] != 2 * size) ||
        packed_bytes(view) > INT64_MAX / 2 || view->shape[last] > INT64_MAX / 2)
        return failure_set(failure, "its pairs of FP4 do not lie along a contiguous last axis");
    view->shape[last] *= 2;
    view->strides[last] = size;
    return true;
}

static bool view_place(struct placement *placement, const struct layout *layout,
                       const struct torch_type *type, struct failure *failure)
{
    const struct encoding *encoding = placement->encoding;
    axf_view *view = &placement->view;
    if (!view_from_header(view, encoding ? encoding->dtype : type->dtype, layout->rank,
                          layout->shape, failure))
        return false;
    const struct pickled part = pickled_item(layout->identifier, STORAGE_PART);
    const int64_t start = part.kind == PICKLED_NONE ? 0 : size_of(pickled_item(part, 1));
    const int64_t span = span_measure(layout), room = placement->member->size / type->bytes;
    if (span == 0)
        return true;
    if (span < 0 || start < 0 || layout->offset < 0 || room > INT64_MAX / 16 || start > room ||
        layout->offset > room - start || span > room - start - layout->offset)
        return failure_set(failure, "it does not fit the %" PRId64 " bytes of its storage",
                           placement->member->size);
    if (view_count_elements(view) - span > EXPANSION_LIMIT)
        return failure_set(failure, "it repeats its elements past the limit of %" PRId64,
                           EXPANSION_LIMIT);
    const int64_t step = (int64_t)axf_dtype_size(view->dtype) * (encoding ? encoding->elements : 1);
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] > 1)
            view->strides[axis] = layout->strides[axis] * step;
    view->offset = (start + layout->offset) * type->bytes;
    return !encoding || encoding->elements == 1 || pairs_split(view, failure);
}

static bool layout_place(struct placement *placement, const struct layout *layout,
                         const struct torch_file *torch, struct failure *failure)
{
    struct storage *storage = storage_find(torch, pickled_item(layout->identifier, STORAGE_KEY));
    if (!storage || storage->cause) {
        failure_set(failure, "%s", storage ? storage->cause : "the file lacks its storage");
        return false;
    }
    placement->member = &storage->member;
    const struct torch_type *type;
    if (!type_choose(placement, &type, layout, torch, failure) ||
        !view_place(placement, layout, type, failure))
        return false;
    placement->view.byte_order = torch->big_endian ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
    return !storage->member.deflated ||
           (!placement->encoding && storage->inflations++ < INFLATION_LIMIT) ||
           failure_set(failure, "it is compressed, which torch.save never does; load and save it");
}

static bool layout_add(struct torch_file *torch, const char *name, const struct layout *layout,
                       struct failure *failure)
{
    struct placement placement = {0};
    if (!layout_place(&placement, layout, torch, failure))
        return input_add_unreadable(torch->input, torch->file, name, failure);
    axf_view *view = &placement.view;
    if (!placement.member->deflated) {
        view->offset += placement.member->offset;
        return input_add_stored(torch->input, torch->file, name, view, placement.encoding, failure);
    }
    struct decoder *decoder = inflater_create(placement.member, view->offset);
    if (!decoder)
        return failure_no_memory(failure);
    if (!input_add_decoded(torch->input, torch->file, name, view, decoder, NULL, failure))
        return false;
    // For ties.
    struct input_tensor *tensor = &torch->input->tensors[torch->input->tensor_count - 1];
    tensor->place = placement.member->offset;
    tensor->inner_place = view->offset;
    tensor->bytes = view_reach(&tensor->view).end;
    return true;
}

bool torch_tensor_add(struct torch_file *torch, const char *name, struct pickled arguments,
                      bool has_dtype, struct failure *failure)
{
    enum {
        STORAGE,
        OFFSET,
        SHAPE,
        STRIDES,
        REQUIRES_GRAD,
        HOOKS,
        DTYPE
    };
    const struct pickled identifier = identifier_of(pickled_item(arguments, STORAGE));
    const struct pickled shape = pickled_item(arguments, SHAPE);
    struct layout layout = {.identifier = identifier,
                            .type = has_dtype ? pickled_item(arguments, DTYPE)
                                              : pickled_item(identifier, STORAGE_CLASS),
                            .offset = size_of(pickled_item(arguments, OFFSET)),
                            .rank = pickled_count(shape),
                            .negated =
                                metadata_negates(pickled_item(arguments, DTYPE + has_dtype))};
    if (shape.kind != PICKLED_CONTAINER) {
        failure_set(failure, "its shape is not a list of sizes");
        return input_add_unreadable(torch->input, torch->file, name, failure);
    }
    for (uint32_t axis = 0; axis < layout.rank && axis < AXF_MAX_RANK; axis++) {
        layout.shape[axis] = size_of(pickled_item(shape, axis));
        layout.strides[axis] = size_of(pickled_item(pickled_item(arguments, STRIDES), axis));
    }
    return layout_add(torch, name, &layout, failure);
}

bool torch_storage_add(struct torch_file *torch, const char *name, struct pickled storage,
                       struct failure *failure)
{
    const struct pickled identifier = identifier_of(storage);
    const struct pickled part = pickled_item(identifier, STORAGE_PART);
    const struct layout layout = {
        .identifier = identifier,
        .type = pickled_item(identifier, STORAGE_CLASS),
        .rank = 1,
        .shape = {size_of(part.kind == PICKLED_NONE ? pickled_item(identifier, STORAGE_LENGTH)
                                                    : pickled_item(part, 2))},
        .strides = {1}};
    return layout_add(torch, name, &layout, failure);
}
