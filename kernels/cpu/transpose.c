// Turns columns that are each one run of memory into rows. Compiled for each CPU_PATH.
#include "kernels/cpu/gather.h"
#include "kernels/cpu/lanes.h"
#include "kernels/plan/arithmetic.h"

// Elements move within 16 bytes, so a wider register holds squares side by side.
#ifdef __AVX2__
#define SQUARES 2
#else
#define SQUARES 1
#endif

enum {
    SQUARE_BYTES = GATHER_SPARE_BYTES, // along one side
    VECTOR_BYTES = SQUARES * SQUARE_BYTES,
    PREFETCH_BYTES = 8192,
};

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector){__VA_ARGS__})
#endif

// In each square, alternates the elements in one half of `a` with those in the same half of `b`.
#define ZIP_BYTE(i, square, size, half)                                   \
    ((square)*SQUARE_BYTES + (i) / (size) % 2 * VECTOR_BYTES + (half)*8 + \
     (i) / (2 * (size)) * (size) + (i) % (size))
#define ZIP_QUARTER(i, ...)                                                               \
    ZIP_BYTE(i, __VA_ARGS__), ZIP_BYTE(i + 1, __VA_ARGS__), ZIP_BYTE(i + 2, __VA_ARGS__), \
        ZIP_BYTE(i + 3, __VA_ARGS__)
#define ZIP_SQUARE(...)                                                                    \
    ZIP_QUARTER(0, __VA_ARGS__), ZIP_QUARTER(4, __VA_ARGS__), ZIP_QUARTER(8, __VA_ARGS__), \
        ZIP_QUARTER(12, __VA_ARGS__)
#if SQUARES == 2
#define ZIP(a, b, ...) SHUFFLE(a, b, ZIP_SQUARE(0, __VA_ARGS__), ZIP_SQUARE(1, __VA_ARGS__))
#define SQUARES_LOAD(first, second) \
    (vector) _mm256_loadu2_m128i((const void *)(second), (const void *)(first))
#else
#define ZIP(a, b, ...) SHUFFLE(a, b, ZIP_SQUARE(0, __VA_ARGS__))
#define SQUARES_LOAD(first, second) VECTOR_AT(vector, first)
#endif
#define ZIP_SIZED(a, b, size, half)     \
    ((size) == 1   ? ZIP(a, b, 1, half) \
     : (size) == 2 ? ZIP(a, b, 2, half) \
     : (size) == 4 ? ZIP(a, b, 4, half) \
                   : ZIP(a, b, 8, half))

// Transposes the squares of the columns that begin at `starts`, and stores their first `count`
// rows.
LANE_FUNCTION void squares_transpose(char *rows, int64_t pitch, int count, const char *elements,
                                     const int64_t *starts, int size)
{
    const int side = SQUARE_BYTES / size;
    vector square[SQUARE_BYTES];
    FOR_UNROLLED (int i = 0; i < side; i++)
        square[i] = SQUARES_LOAD(elements + starts[i], elements + starts[side + i]);
    FOR_UNROLLED (int round = 0; round < __builtin_ctz(side); round++) {
        vector zipped[SQUARE_BYTES];
        FOR_UNROLLED (int i = 0; i < side / 2; i++) {
            zipped[2 * i] = ZIP_SIZED(square[i], square[i + side / 2], size, 0);
            zipped[2 * i + 1] = ZIP_SIZED(square[i], square[i + side / 2], size, 1);
        }
        FOR_UNROLLED (int i = 0; i < side; i++)
            square[i] = zipped[i];
    }
    FOR_UNROLLED (int i = 0; i < side; i++) {
        if (i < count)
            VECTOR_AT(vector, rows + i * pitch) = square[i];
    }
}

LANE_FUNCTION int columns_transpose(char *restrict rows, struct gather gather, int size)
{
    const int side = SQUARE_BYTES / size, width = VECTOR_BYTES / size;
    const int64_t pitch = (int64_t)gather.columns * size;
    const int64_t reach = (gather.rows + side - 1) / side * SQUARE_BYTES;
    int done = 0;
    while (done < gather.columns && gather.columns >= width) {
        // The last squares may overlap those before.
        const int column = (int)lesser(done, gather.columns - width);
        const int64_t *starts = gather.column_offsets + column;
        for (int i = 0; gather.end && i < width; i++)
            if (starts[i] + reach > gather.end - gather.elements)
                return done;
        for (int row = 0; row < gather.rows; row += side) {
            // As many bytes as the squares read, in the order of memory.
            FOR_UNROLLED (int ahead = 0; ahead < side * VECTOR_BYTES; ahead += CPU_CACHE_LINE)
                cpu_prefetch(gather.elements,
                             starts[0] + PREFETCH_BYTES + row * VECTOR_BYTES + ahead);
            squares_transpose(rows + row * pitch + column * size, pitch, gather.rows - row,
                              gather.elements + row * size, starts, size);
        }
        done = column + width;
    }
    return done;
}

cpu_transpose CPU_SYMBOL(CPU_PATH, ANY, transpose);

int CPU_SYMBOL(CPU_PATH, ANY, transpose)(char *restrict rows, const struct gather *gather)
{
    return gather->size == 1   ? columns_transpose(rows, *gather, 1)
           : gather->size == 2 ? columns_transpose(rows, *gather, 2)
           : gather->size == 4 ? columns_transpose(rows, *gather, 4)
                               : columns_transpose(rows, *gather, 8);
}
