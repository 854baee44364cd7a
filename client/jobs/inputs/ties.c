// Tied weights: a checkpoint may have one tensor under several names, which totals count once.
#include "client/common/shape.h"
#include "client/jobs/inputs/inputs.h"

#include <stdlib.h>
#include <string.h>

static int bytes_compare(const struct input_tensor *a, const struct input_tensor *b)
{
    const uintptr_t keys[][2] = {{(uintptr_t)a->file, (uintptr_t)b->file},
                                 {(uintptr_t)a->place, (uintptr_t)b->place},
                                 {(uintptr_t)a->scale_file, (uintptr_t)b->scale_file},
                                 {(uintptr_t)a->inner_place, (uintptr_t)b->inner_place},
                                 {(uintptr_t)a->encoding, (uintptr_t)b->encoding},
                                 {a->view.dtype, b->view.dtype},
                                 {(uintptr_t)a->view.rank, (uintptr_t)b->view.rank}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    const size_t size = (size_t)a->view.rank * sizeof *a->view.shape;
    const int order = memcmp(a->view.shape, b->view.shape, size);
    return order ? order : memcmp(a->view.strides, b->view.strides, size);
}

static int tensor_compare(const void *first, const void *second)
{
    const struct input_tensor *a = *(struct input_tensor *const *)first;
    const struct input_tensor *b = *(struct input_tensor *const *)second;
    const int order = bytes_compare(a, b);
    return order ? order : (a > b) - (a < b);
}

bool ties_mark(struct input *input, struct failure *failure)
{
    struct input_tensor **stored = calloc(input->tensor_count + 1, sizeof(struct input_tensor *));
    if (!stored)
        return failure_no_memory(failure);
    size_t count = 0;
    for (size_t i = 0; i < input->tensor_count; i++)
        if (input->tensors[i].bytes > 0 && !input->tensors[i].cause)
            stored[count++] = &input->tensors[i];
    qsort(stored, count, sizeof(struct input_tensor *), tensor_compare);
    for (size_t i = 1; i < count; i++)
        if (bytes_compare(stored[i - 1], stored[i]) == 0)
            stored[i]->tied = stored[i - 1]->tied ? stored[i - 1]->tied : stored[i - 1]->key;
    free(stored);
    return true;
}
