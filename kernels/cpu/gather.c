// Vectors of 16 bytes, which every processor has, are enough here to keep up with memory.
#include "kernels/cpu/gather.h"

#include "kernels/cpu/path.h"
#include "kernels/plan/arithmetic.h"

#include <string.h>

// The size of an element is a constant in each copy of these.
#define SIZED_FUNCTION static inline __attribute__((always_inline))
#define FOR_UNROLLED _Pragma("GCC unroll 16") for

enum {
    VECTOR_BYTES = 16,
    PREFETCH_BYTES = 8192,
};

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector){__VA_ARGS__})
#endif

// Alternates the elements in one half of `a` with those in the same half of `b`.
#define ZIP_BYTE(i, size, half) \
    ((i) / (size) % 2 * VECTOR_BYTES + (half)*8 + (i) / (2 * (size)) * (size) + (i) % (size))
#define ZIP_QUARTER(i, ...)                                                               \
    ZIP_BYTE(i, __VA_ARGS__), ZIP_BYTE(i + 1, __VA_ARGS__), ZIP_BYTE(i + 2, __VA_ARGS__), \
        ZIP_BYTE(i + 3, __VA_ARGS__)
#define ZIP(a, b, ...)                                                      \
    SHUFFLE(a, b, ZIP_QUARTER(0, __VA_ARGS__), ZIP_QUARTER(4, __VA_ARGS__), \
            ZIP_QUARTER(8, __VA_ARGS__), ZIP_QUARTER(12, __VA_ARGS__))
#define ZIP_SIZED(a, b, size, half)     \
    ((size) == 1   ? ZIP(a, b, 1, half) \
     : (size) == 2 ? ZIP(a, b, 2, half) \
     : (size) == 4 ? ZIP(a, b, 4, half) \
                   : ZIP(a, b, 8, half))

// Transposes the square that begins at `elements`, and stores its first `count` rows.
SIZED_FUNCTION void square_transpose(char *rows, int64_t pitch, int count, const char *elements,
                                     const int64_t *offsets, int size)
{
    const int side = VECTOR_BYTES / size;
    vector square[VECTOR_BYTES];
    FOR_UNROLLED (int i = 0; i < side; i++)
        memcpy(&square[i], elements + offsets[i], VECTOR_BYTES);
    FOR_UNROLLED (int round = 0; round < __builtin_ctz(side); round++) {
        vector zipped[VECTOR_BYTES];
        FOR_UNROLLED (int i = 0; i < side / 2; i++) {
            zipped[2 * i] = ZIP_SIZED(square[i], square[i + side / 2], size, 0);
            zipped[2 * i + 1] = ZIP_SIZED(square[i], square[i + side / 2], size, 1);
        }
        FOR_UNROLLED (int i = 0; i < side; i++)
            square[i] = zipped[i];
    }
    FOR_UNROLLED (int i = 0; i < side; i++) {
        if (i < count)
            memcpy(rows + i * pitch, &square[i], VECTOR_BYTES);
    }
}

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

// For columns that are each one run of memory. Returns how many it did.
SIZED_FUNCTION int columns_transpose(char *restrict rows, struct gather gather, int size)
{
    const int side = VECTOR_BYTES / size;
    const int64_t pitch = (int64_t)gather.columns * size;
    const int64_t reach = (gather.rows + side - 1) / side * VECTOR_BYTES;
    int column = 0;
    for (; column + side <= gather.columns; column += side) {
        const int64_t *offsets = gather.column_offsets + column;
        for (int i = 0; gather.end && i < side; i++)
            if (offsets[i] + reach > gather.end - gather.elements)
                return column;
        for (int row = 0; row < gather.rows; row += side) {
            // As many bytes as a square reads, in the order of memory.
            FOR_UNROLLED (int done = 0; done < side * VECTOR_BYTES; done += CPU_CACHE_LINE)
                cpu_prefetch(gather.elements,
                             offsets[0] + PREFETCH_BYTES + row * VECTOR_BYTES + done);
            square_transpose(rows + row * pitch + column * size, pitch, gather.rows - row,
                             gather.elements + row * size, offsets, size);
        }
    }
    return column;
}

SIZED_FUNCTION void gather_sized(char *restrict rows, struct gather gather, int size)
{
    if (gather.swapped) {
        columns_copy(rows, gather, 0, size, true);
        return;
    }
    int done = gather.row_stride == size ? columns_transpose(rows, gather, size) : 0;
    if (done < gather.columns)
        columns_copy(rows, gather, done, size, false);
}

int gather_max_columns(int rows, int size)
{
    return GATHER_BYTES / (rows * size) & -VECTOR_BYTES;
}

const char *gather_operand_end(const char *data, const struct plan *plan, enum role role, int size)
{
    int64_t end = plan->offsets[role] + size;
    for (int i = 0; i < plan->rank; i++)
        end += greater((plan->axes[i].extent - 1) * plan->axes[i].strides[role], 0);
    return data ? data + end : NULL;
}

void gather_run(char *restrict rows, const struct gather *gather)
{
    if (gather->size == 1)
        gather_sized(rows, *gather, 1);
    else if (gather->size == 2)
        gather_sized(rows, *gather, 2);
    else if (gather->size == 4)
        gather_sized(rows, *gather, 4);
    else
        gather_sized(rows, *gather, 8);
}
