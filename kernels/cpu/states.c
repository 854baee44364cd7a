// Merges and finishes each accumulator's states. Compiled for each CPU_PATH and VALUE_CLASS.
#include "kernels/cpu/state_words.h"
#include "kernels/ops/all.h"

#include <string.h>

#define DEFINE_MERGE(name)                                                                    \
    static void name##_merge_columns(struct states states, struct states others, int columns) \
    {                                                                                         \
        EACH_VECTOR (column, columns) {                                                       \
            name##_state state;                                                               \
            name##_state other;                                                               \
            state_load(&state, sizeof state, states, column);                                 \
            state_load(&other, sizeof other, others, column);                                 \
            name##_merge(&state, &other);                                                     \
            state_store(states, column, &state, sizeof state);                                \
        }                                                                                     \
    }

#define RESULTS_STORE(type)                                                         \
    do {                                                                            \
        typedef type narrow __attribute__((vector_size(sizeof(type) * CPU_LANES))); \
        VECTOR_AT(narrow, results) = CONVERT(narrow, bits);                         \
    } while (0)

LANE_FUNCTION void results_store(char *results, int size, i64x bits)
{
    if (size == 8)
        VECTOR_AT(i64x, results) = bits;
    else if (size == 4)
        RESULTS_STORE(uint32_t);
    else if (size == 1)
        RESULTS_STORE(uint8_t);
    else
        RESULTS_STORE(uint16_t);
}

// A last vector that is not whole goes by way of `rest`.
#define DEFINE_FINISH(name)                                                                       \
    static bool name##_finish_columns(void *results, int size, struct states states, int columns, \
                                      struct wanted wanted)                                       \
    {                                                                                             \
        bool any = false;                                                                         \
        char rest[sizeof(i64x)];                                                                  \
        const int whole = columns / CPU_LANES * CPU_LANES;                                        \
        EACH_VECTOR (column, columns) {                                                           \
            name##_state state;                                                                   \
            uint32_t troubled = 0;                                                                \
            wanted.troubled = &troubled;                                                          \
            state_load(&state, sizeof state, states, column);                                     \
            results_store(column < whole ? (char *)results + column * size : rest, size,          \
                          name##_finish(&state, wanted));                                         \
            any |= troubled != 0 && __builtin_ctz(troubled) < columns - column;                   \
        }                                                                                         \
        if (whole < columns)                                                                      \
            memcpy((char *)results + whole * size, rest, (size_t)(columns - whole) * size);       \
        return any;                                                                               \
    }

#define X(name, words) DEFINE_MERGE(name) DEFINE_FINISH(name)
CLASS_ACCUMULATOR_LIST(X)
#undef X

const struct cpu_merger CPU_SYMBOL(CPU_PATH, CLASS_NAME, mergers)[ACCUMULATOR_COUNT] = {
#define X(name, words) {name##_merge_columns, name##_finish_columns},
    CLASS_ACCUMULATOR_LIST(X)
#undef X
};
