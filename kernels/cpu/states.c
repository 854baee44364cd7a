// Merges and finishes each accumulator's states. Compiled for each CPU_PATH and VALUE_CLASS.
#include "kernels/cpu/state_words.h"
#include "kernels/ops/all.h"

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

#define DEFINE_FINISH(name)                                                                \
    static bool name##_finish_columns(int64_t *results, struct states states, int columns, \
                                      struct wanted wanted)                                \
    {                                                                                      \
        bool any = false;                                                                  \
        EACH_VECTOR (column, columns) {                                                    \
            name##_state state;                                                            \
            uint32_t troubled = 0;                                                         \
            wanted.troubled = &troubled;                                                   \
            state_load(&state, sizeof state, states, column);                              \
            VECTOR_AT(i64x, results + column) = name##_finish(&state, wanted);             \
            any |= troubled != 0 && __builtin_ctz(troubled) < columns - column;            \
        }                                                                                  \
        return any;                                                                        \
    }

#define X(name, words) DEFINE_MERGE(name) DEFINE_FINISH(name)
CLASS_ACCUMULATOR_LIST(X)
#undef X

const struct cpu_merger CPU_SYMBOL(CPU_PATH, CLASS_NAME, mergers)[ACCUMULATOR_COUNT] = {
#define X(name, words) {name##_merge_columns, name##_finish_columns},
    CLASS_ACCUMULATOR_LIST(X)
#undef X
};
