// What the parts of the reader of ONNX models share.
#pragma once

#include "client/formats/format.h"
#include "client/formats/onnx/wire.h"

struct model {
    struct input *input;
    struct input_file *file;
    const unsigned char *mapping;
    struct input_file *external; // the file of data that was named last, or NULL
    struct failure *failure;
};

// ---- tensor.c. These fail only if the whole input must.

// Adds a TensorProto, by its own name if `name` is NULL.
bool onnx_tensor_add(struct model *model, struct cursor message, const char *name);
// Adds the numbers of a repeated field, as a vector or else as the scalar that is its only one.
bool onnx_numbers_add(struct model *model, const char *name, struct repeated numbers,
                      axf_dtype dtype, int rank);
// NULL if it is too long or there is no memory. The caller frees it.
char *onnx_name_copy(struct cursor bytes, struct failure *failure);
bool onnx_damage_refuse(struct failure *failure);

// ---- numbers.c

// Yields `bytes` of elements, from one number for each or, with an encoding, for each block. NULL
// if there is no memory.
struct decoder *numbers_decoder_create(struct repeated numbers, axf_dtype dtype,
                                       const struct encoding *encoding, int64_t bytes);

// ---- external.c

// Finds the elements by a TensorProto's external_data. `*size` is -1 if that does not say.
bool external_locate(struct input_file **file, int64_t *offset, int64_t *size, struct model *model,
                     struct cursor message);
