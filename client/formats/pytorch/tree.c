// Finds the tensors in a pickle's containers and objects, and names each by the keys that lead to
// it. A few of PyTorch's functions are known by name; any other call is only looked into.
#include "client/common/name_list.h"
#include "client/common/number.h"
#include "client/formats/pytorch/pytorch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH_LIMIT = 256,
    // Of values and the bytes of names. Shared containers are walked wherever they stand, so a
    // small pickle could take any number.
    STEP_LIMIT = 200000000
};

enum mark {
    MARK_ENTERED = 1, // it holds the value in hand
    MARK_BARREN = 2,  // it has no tensors
    MARK_STATE_WALKED = 4
};

struct tree {
    struct torch_file *torch;
    struct failure *failure;
    struct name_list arrays; // NumPy's
    int64_t steps;
    size_t passed; // modules that were not walked again, and may be elsewhere
    bool aside;    // the way here leads through a module's plain attribute
    int depth;
    size_t length; // of the name; past NAME_LIMIT once a key has not fitted
    char name[NAME_LIMIT + 1];
};

static bool value_walk(struct tree *tree, struct pickled value);

// ---- Names

static void key_append(struct tree *tree, struct pickled key, uint32_t place)
{
    char number[NUMBER_BYTES];
    if (key.kind != PICKLED_TEXT) {
        if (key.kind == PICKLED_REAL)
            number_format(number, AXF_F64, &key.real, 0);
        else
            snprintf(number, sizeof number, "%" PRId64,
                     key.kind == PICKLED_INTEGER ? key.integer : place);
        key = pickled_text(number);
    }
    const size_t start = tree->length + (tree->length > 0);
    if (start + key.size <= NAME_LIMIT) {
        tree->name[tree->length] = '.';
        memcpy(tree->name + start, key.text, key.size);
        tree->steps += key.size;
    }
    tree->length = start + key.size;
}

// NULL if it is too long. A tensor that is all the file holds takes the file's name.
static const char *name_finish(struct tree *tree)
{
    if (tree->length > NAME_LIMIT) {
        name_length_refuse(tree->failure);
        return NULL;
    }
    tree->steps += (int64_t)tree->length;
    tree->name[tree->length] = '\0';
    return tree->length > 0 ? tree->name : tree->torch->file->stem;
}

// ---- Containers

static bool child_walk(struct tree *tree, struct pickled key, uint32_t place, struct pickled value)
{
    const size_t length = tree->length;
    if (value.kind >= PICKLED_CONTAINER)
        key_append(tree, key, place);
    bool walked = value_walk(tree, value);
    tree->length = length;
    return walked;
}

static bool items_walk(struct tree *tree, const struct pickled_list *items)
{
    for (uint32_t i = 0; i < items->count; i++)
        if (!child_walk(tree, (struct pickled){0}, i, items->values[i]))
            return false;
    return true;
}

static bool key_walk(struct tree *tree, struct pickled key, uint32_t place)
{
    if (key.kind < PICKLED_CONTAINER)
        return true;
    const size_t length = tree->length;
    key_append(tree, key, place);
    bool walked = child_walk(tree, pickled_text("key"), 0, key);
    tree->length = length;
    return walked;
}

static bool pairs_walk(struct tree *tree, const struct pickled_list *pairs)
{
    for (uint32_t i = 0; i < pairs->count; i += 2)
        if (!key_walk(tree, pairs->values[i], i / 2) ||
            !child_walk(tree, pairs->values[i], i / 2, pairs->values[i + 1]))
            return false;
    return true;
}

// ---- Objects

static bool attribute_is_registry(struct pickled key)
{
    return pickled_is(key, "_parameters") || pickled_is(key, "_buffers") ||
           pickled_is(key, "_modules");
}

static bool attributes_are_a_modules(struct tree *tree, struct pickled attributes)
{
    const struct pickled_list pairs = pickled_pairs(attributes);
    tree->steps += pairs.count;
    for (uint32_t i = 0; i < pairs.count; i += 2)
        if (attribute_is_registry(pairs.values[i]))
            return true;
    return false;
}

// A module's registries add nothing to a name, so names are those of its state_dict().
static bool attributes_walk(struct tree *tree, struct pickled attributes, bool of_module)
{
    const struct pickled_list pairs = pickled_pairs(attributes);
    const bool aside = tree->aside;
    bool walked = pairs.count > 0 || value_walk(tree, attributes);
    for (uint32_t i = 0; walked && i < pairs.count; i += 2) {
        const struct pickled key = pairs.values[i], value = pairs.values[i + 1];
        const bool registry = attribute_is_registry(key);
        tree->aside = aside || (of_module && !registry);
        if (!pickled_is(key, "_flat_weights")) // an RNN's second list of its parameters
            walked = registry ? value_walk(tree, value) : child_walk(tree, key, i / 2, value);
    }
    tree->aside = aside;
    return walked;
}

// Objects often refer to their owners and to each other, so each is walked once. But a module is
// walked wherever it is registered.
static bool state_walk(struct tree *tree, struct pickled_object *object)
{
    const bool is_module = attributes_are_a_modules(tree, object->state);
    if (object->marks & MARK_STATE_WALKED && (!is_module || tree->aside)) {
        tree->passed += is_module;
        return true;
    }
    object->marks |= MARK_STATE_WALKED;
    return attributes_walk(tree, object->state, is_module);
}

// ---- Calls

enum role {
    ROLE_UNKNOWN,
    ROLE_TENSOR,
    ROLE_TYPED_TENSOR,
    ROLE_WRAPPER,  // its arguments stand for it
    ROLE_SUBCLASS, // (a function, a class, the function's arguments, attributes)
    ROLE_PAIRS,    // Python 2 gave an OrderedDict a list of them
    ROLE_MODULE,   // its first argument is its attributes
    ROLE_COMPILED, // its first argument is a module
    ROLE_ARRAY,
    ROLE_UNREADABLE
};

// The first that fits the beginnings of a function's module and name counts.
static const struct function {
    const char *module, *name;
    enum role role;
    const char *cause;
} functions[] = {
    {"torch", "_rebuild_tensor_v3", ROLE_TYPED_TENSOR, NULL},
    {"torch", "_rebuild_tensor", ROLE_TENSOR, NULL},
    {"torch", "_rebuild_parameter", ROLE_WRAPPER, NULL},
    {"torch", "_rebuild_device_tensor_from_cpu", ROLE_WRAPPER, NULL},
    {"torch", "_rebuild_from_type", ROLE_SUBCLASS, NULL},
    {"torch", "_rebuild_sparse", ROLE_UNREADABLE, "it is sparse; save it after to_dense()"},
    {"torch", "_rebuild_qtensor", ROLE_UNREADABLE, "it is quantised; save it after dequantize()"},
    {"torch", "_rebuild_meta", ROLE_UNREADABLE, "it is on the meta device, and has no elements"},
    {"torch", "_rebuild_nested", ROLE_UNREADABLE, "it is nested; save its parts"},
    {"torch", "_rebuild_", ROLE_UNREADABLE, "only its class's own code knows its elements"},
    {"torch.nn.parameter", "", ROLE_WRAPPER, NULL},
    {"torch.jit._pickle", "", ROLE_WRAPPER, NULL},
    {"torch.fx.graph_module", "reduce_", ROLE_MODULE, NULL},
    {"torch._dynamo", "OptimizedModule", ROLE_COMPILED, NULL},
    {"collections", "OrderedDict", ROLE_PAIRS, NULL},
    {"numpy", "_reconstruct", ROLE_ARRAY, NULL},
    {"numpy", "_frombuffer", ROLE_ARRAY, NULL},
    {NULL, NULL, ROLE_UNKNOWN, NULL}};

static const struct function *function_find(struct pickled callable)
{
    const struct function *function = functions;
    while (function->module && !(callable.kind == PICKLED_GLOBAL &&
                                 pickled_begins(pickled_item(callable, 0), function->module) &&
                                 pickled_begins(pickled_item(callable, 1), function->name)))
        function++;
    return function;
}

static bool leaf_add(struct tree *tree, const struct function *function, struct pickled arguments)
{
    const char *name = name_finish(tree);
    if (!name)
        return false;
    if (function->role == ROLE_ARRAY) {
        name_list_add(&tree->arrays, name);
        return true;
    }
    if (function->role != ROLE_UNREADABLE)
        return torch_tensor_add(tree->torch, name, arguments, function->role == ROLE_TYPED_TENSOR,
                                tree->failure);
    failure_set(tree->failure, "%s", function->cause);
    return input_add_unreadable(tree->torch->input, tree->torch->file, name, tree->failure);
}

static bool call_walk(struct tree *tree, struct pickled callable, struct pickled arguments)
{
    const struct function *function = function_find(callable);
    const struct pickled first = pickled_item(arguments, 0);
    bool walked = true;
    switch (function->role) {
    case ROLE_UNKNOWN:
        return value_walk(tree, arguments);
    case ROLE_WRAPPER:
        for (uint32_t i = 0; walked && i < pickled_count(arguments); i++)
            walked = value_walk(tree, pickled_item(arguments, i));
        return walked;
    case ROLE_SUBCLASS:
        return (function_find(first)->role == ROLE_SUBCLASS ||
                call_walk(tree, first, pickled_item(arguments, 2))) &&
               value_walk(tree, pickled_item(arguments, 3));
    case ROLE_PAIRS:
        for (uint32_t i = 0; walked && i < pickled_count(first); i++)
            walked = child_walk(tree, pickled_item(pickled_item(first, i), 0), i,
                                pickled_item(pickled_item(first, i), 1));
        return walked;
    case ROLE_COMPILED:
        return child_walk(tree, pickled_text("_orig_mod"), 0, first);
    case ROLE_MODULE:
        return attributes_walk(tree, first, true);
    default:
        return leaf_add(tree, function, arguments);
    }
}

// ---- Any value

static bool object_walk(struct tree *tree, struct pickled value)
{
    struct pickled_object *object = value.object;
    if (value.kind == PICKLED_PERSISTENT && storage_is_meant(object->arguments)) {
        const char *name = name_finish(tree);
        return name && torch_storage_add(tree->torch, name, value, tree->failure);
    }
    return (value.kind != PICKLED_CALL || call_walk(tree, object->callable, object->arguments)) &&
           items_walk(tree, &object->items) && pairs_walk(tree, &object->pairs) &&
           state_walk(tree, object);
}

static bool value_walk(struct tree *tree, struct pickled value)
{
    if (++tree->steps > STEP_LIMIT)
        return failure_set(tree->failure, "its pickle unfolds past the limit of %d values",
                           STEP_LIMIT);
    if (value.kind < PICKLED_CONTAINER || value.object->marks & (MARK_ENTERED | MARK_BARREN))
        return true;
    if (tree->depth == DEPTH_LIMIT)
        return failure_set(tree->failure, "its pickle is nested past the limit of %d levels",
                           DEPTH_LIMIT);
    const size_t before = tree->torch->input->tensor_count + tree->passed;
    tree->depth++;
    value.object->marks |= MARK_ENTERED;
    bool walked = object_walk(tree, value);
    value.object->marks &= ~MARK_ENTERED;
    tree->depth--;
    if (tree->torch->input->tensor_count + tree->passed == before)
        value.object->marks |= MARK_BARREN;
    return walked;
}

bool torch_tree_add(struct torch_file *torch, struct pickled value, const char *name,
                    struct failure *failure)
{
    struct tree *tree = calloc(1, sizeof *tree);
    if (!tree)
        return failure_no_memory(failure);
    tree->torch = torch;
    tree->failure = failure;
    tree->length = (size_t)snprintf(tree->name, sizeof tree->name, "%s", name);
    bool added = value_walk(tree, value) &&
                 (tree->arrays.count == 0 ||
                  remarks_add(&torch->input->remarks, REMARK_OMISSION, failure,
                              "%s: left out, as NumPy's arrays and no tensors: %s",
                              torch->file->path, name_list_text(&tree->arrays)));
    free(tree);
    return added;
}
