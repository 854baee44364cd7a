// Reads an ONNX model: the initializers and the Constant nodes of its graph, its subgraphs and its
// functions. A constant goes by the name of its output. The fields' numbers are onnx.proto's.
#include "client/formats/onnx/onnx.h"

#include <stdlib.h>

enum {
    DEPTH_LIMIT = 64, // of graphs in graphs

    MODEL_GRAPH = 7,
    MODEL_FUNCTION = 25,
    FUNCTION_NODE = 7,
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_SPARSE_INITIALIZER = 15,
    NODE_OUTPUT = 2,
    NODE_OP_TYPE = 4,
    NODE_ATTRIBUTE = 5,
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_FLOAT = 2,
    ATTRIBUTE_INT = 3,
    ATTRIBUTE_TENSOR = 5,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_FLOATS = 7,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_GRAPHS = 11,
    ATTRIBUTE_REFERENCE = 21,
    ATTRIBUTE_SPARSE_TENSOR = 22,
    SPARSE_VALUES = 1,
    TENSOR_NAME = 8
};

static bool graph_walk(struct model *model, struct cursor graph, int depth);

// The first field of this number. If there is none, it is empty.
static struct cursor bytes_find(struct cursor message, uint64_t number)
{
    for (struct field field; field_take(&field, &message);)
        if (field.number == number)
            return field.bytes;
    return (struct cursor){message.end, message.end};
}

static bool message_is_spent(const struct model *model, struct cursor message)
{
    return cursor_left(&message) == 0 || onnx_damage_refuse(model->failure);
}

static bool sparse_add(struct model *model, struct cursor own_name)
{
    char *name = onnx_name_copy(own_name, model->failure);
    if (name)
        failure_set(model->failure, "it is sparse");
    bool added = name && input_add_unreadable(model->input, model->file, name, model->failure);
    free(name);
    return added;
}

// The attributes that give a Constant plain numbers.
static const struct literal {
    const char *name;
    uint64_t field;
    axf_dtype dtype;
    int rank;
} literals[] = {{"value_float", ATTRIBUTE_FLOAT, AXF_F32, 0},
                {"value_floats", ATTRIBUTE_FLOATS, AXF_F32, 1},
                {"value_int", ATTRIBUTE_INT, AXF_I64, 0},
                {"value_ints", ATTRIBUTE_INTS, AXF_I64, 1}};

static bool constant_add(struct model *model, struct cursor attribute, struct cursor output)
{
    const struct cursor kind = bytes_find(attribute, ATTRIBUTE_NAME);
    const struct cursor reference = bytes_find(attribute, ATTRIBUTE_REFERENCE);
    if (cursor_left(&reference) > 0) // its value comes from whoever calls its function
        return true;
    if (bytes_are(kind, "sparse_value"))
        return sparse_add(model, output);
    char *name = onnx_name_copy(output, model->failure);
    bool added = name && (!bytes_are(kind, "value") ||
                          onnx_tensor_add(model, bytes_find(attribute, ATTRIBUTE_TENSOR), name));
    for (size_t i = 0; added && i < sizeof literals / sizeof *literals; i++) {
        const struct literal *literal = &literals[i];
        const struct repeated numbers = {
            attribute, literal->field, literal->dtype == AXF_F32 ? 4 : 0, {0}};
        added = !bytes_are(kind, literal->name) ||
                onnx_numbers_add(model, name, numbers, literal->dtype, literal->rank);
    }
    free(name);
    return added;
}

static bool subgraphs_walk(struct model *model, struct cursor attribute, int depth)
{
    for (struct field field; field_take(&field, &attribute);)
        if ((field.number == ATTRIBUTE_GRAPH || field.number == ATTRIBUTE_GRAPHS) &&
            !graph_walk(model, field.bytes, depth + 1))
            return false;
    return message_is_spent(model, attribute);
}

static bool node_walk(struct model *model, struct cursor node, int depth)
{
    if (bytes_are(bytes_find(node, NODE_OP_TYPE), "Constant"))
        return constant_add(model, bytes_find(node, NODE_ATTRIBUTE), bytes_find(node, NODE_OUTPUT));
    for (struct field field; field_take(&field, &node);)
        if (field.number == NODE_ATTRIBUTE && !subgraphs_walk(model, field.bytes, depth))
            return false;
    return message_is_spent(model, node);
}

static bool graph_walk(struct model *model, struct cursor graph, int depth)
{
    if (depth > DEPTH_LIMIT)
        return failure_set(model->failure, "its graphs are nested past the limit of %d",
                           DEPTH_LIMIT);
    bool walked = true;
    for (struct field field; walked && field_take(&field, &graph);) {
        if (field.number == GRAPH_NODE)
            walked = node_walk(model, field.bytes, depth);
        else if (field.number == GRAPH_INITIALIZER)
            walked = onnx_tensor_add(model, field.bytes, NULL);
        else if (field.number == GRAPH_SPARSE_INITIALIZER)
            walked =
                sparse_add(model, bytes_find(bytes_find(field.bytes, SPARSE_VALUES), TENSOR_NAME));
    }
    return walked && message_is_spent(model, graph);
}

static bool function_walk(struct model *model, struct cursor function)
{
    for (struct field field; field_take(&field, &function);)
        if (field.number == FUNCTION_NODE && !node_walk(model, field.bytes, 0))
            return false;
    return message_is_spent(model, function);
}

static bool onnx_read(struct input *input, struct input_file *file, struct failure *failure)
{
    input->many = true;
    if (!file_make_seekable(file, INT32_MAX, failure))
        return false;
    if (file->size > INT32_MAX)
        return failure_set(failure, "it is past protobuf's limit of 2 GiB, so it is no ONNX model");
    // The mapping stays, for the decoders of numbers.
    struct model model = {input, file, (const unsigned char *)file_map(file, failure), NULL,
                          failure};
    if (!model.mapping)
        return false;
    file->used = file->size;
    file->passed_over = true;
    struct cursor message = {model.mapping, model.mapping + file->size};
    bool walked = true, has_graph = false;
    for (struct field field; walked && field_take(&field, &message);) {
        has_graph |= field.number == MODEL_GRAPH;
        if (field.number == MODEL_GRAPH)
            walked = graph_walk(&model, field.bytes, 0);
        else if (field.number == MODEL_FUNCTION)
            walked = function_walk(&model, field.bytes);
    }
    return walked && message_is_spent(&model, message) &&
           (has_graph || onnx_damage_refuse(failure));
}

// A protobuf message has no magic string.
const struct format onnx_format = {
    .name = "an ONNX model", .extensions = {".onnx"}, .checkpoint = true, .read = onnx_read};
