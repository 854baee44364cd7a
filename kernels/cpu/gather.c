#include "kernels/cpu/gather.h"

#include "kernels/plan/arithmetic.h"

#include <string.h>

// The size of an element is a constant in each copy of these.
#define SIZED_FUNCTION static inline __attribute__((always_inline))
#define FOR_UNROLLED _Pragma("GCC unroll 16") for

SIZED_FUNCTION void element_copy(char *to, const char *from, int size, bool swapped)
{
    FOR_UNROLLED (int i = 0; i < size && swapped; i++)
        to[i] = from[size - 1 - i];
    if (!swapped)
        memcpy(to, from, size);
}

SIZED_FUNCTION void columns_copy(char *restrict rows, struct gather gather, int first, int size,
                                 bool swapped)
{
    for (int row = 0; row < gather.rows; row++) {
        const char *from = gather.elements + row * gather.row_stride;
        char *to = rows + (int64_t)row * gather.columns * size;
#pragma GCC unroll 4
        for (int64_t i = first; i < gather.columns; i++)
            element_copy(to + i * size, from + gather.column_offsets[i], size, swapped);
    }
}

SIZED_FUNCTION void gather_sized(char *restrict rows, const struct gather *gather, int first,
                                 int size)
{
    if (gather->swapped)
        columns_copy(rows, *gather, first, size, true);
    else
        columns_copy(rows, *gather, first, size, false);
}

const char *gather_operand_end(const char *data, const struct plan *plan, enum role role, int size)
{
    int64_t end = plan->offsets[role] + size;
    for (int i = 0; i < plan->rank; i++)
        end += greater((plan->axes[i].extent - 1) * plan->axes[i].strides[role], 0);
    return data ? data + end : NULL;
}

void gather_run(char *restrict rows, const struct cpu_path *path, const struct gather *gather)
{
    const bool runs = gather->row_stride == gather->size && !gather->swapped;
    const int done = runs ? path->transpose(rows, gather) : 0;
    if (done == gather->columns)
        return;
    if (gather->size == 1)
        gather_sized(rows, gather, done, 1);
    else if (gather->size == 2)
        gather_sized(rows, gather, done, 2);
    else if (gather->size == 4)
        gather_sized(rows, gather, done, 4);
    else
        gather_sized(rows, gather, done, 8);
}
