// Runs each accumulator down the columns of a block. Compiled for each CPU_PATH and VALUE_CLASS.
#include "kernels/cpu/column_loop.h"
#include "kernels/cpu/state_words.h"
#include "kernels/ops/all.h"

#if VALUE_CLASS == CLASS_F64
#include "kernels/cpu/pairs.h"
#endif

#define DEFINE_INIT(name)                                     \
    struct name##_vector {                                    \
        i32x taken;                                           \
        i32x omitted;                                         \
        name##_run run;                                       \
    };                                                        \
    static void name##_init_columns(void *runs, int columns)  \
    {                                                         \
        struct name##_vector *vector = runs;                  \
        EACH_VECTOR (column, columns) {                       \
            name##_init(&vector->run);                        \
            vector->taken = vector->omitted = SPLAT(i32x, 0); \
            vector++;                                         \
        }                                                     \
    }

// Most batches change only one of a float sum's many words.
#define IN_PLACE(name) (VALUE_IS_FLOAT && ACCUMULATOR_##name <= ACCUMULATOR_magnitudes)

// Otherwise it works on copies, which no store can alias, so that they stay in registers.
#define DEFINE_STEP(name, function, loop_rows)                                    \
    static __attribute__((noinline)) void name##_##function(                      \
        void *runs, const struct block *shared_block,                             \
        const struct reduction_options *shared_options)                           \
    {                                                                             \
        const struct block block = *shared_block;                                 \
        const struct reduction_options options = *shared_options;                 \
        struct name##_vector *vector = runs;                                      \
        EACH_VECTOR (column, block.columns) {                                     \
            name##_run copy = vector->run;                                        \
            struct column_loop loop;                                              \
            column_loop_begin(&loop, &block, &options, column,                    \
                              (struct tally){vector->taken, vector->omitted, 0}); \
            loop_rows(&loop, name##_step, IN_PLACE(name) ? &vector->run : &copy); \
            if (!IN_PLACE(name))                                                  \
                vector->run = copy;                                               \
            vector->taken = loop.tally.taken;                                     \
            vector->omitted = loop.tally.omitted;                                 \
            vector++;                                                             \
        }                                                                         \
    }

#define DEFINE_SEAL(name)                                                                          \
    static void name##_seal_columns(struct states states, const int16_t *places, const void *runs, \
                                    int columns, int64_t first_index)                              \
    {                                                                                              \
        const struct name##_vector *vector = runs;                                                 \
        EACH_VECTOR (column, columns) {                                                            \
            name##_state state;                                                                    \
            name##_seal(&state, &vector->run,                                                      \
                        (struct tally){vector->taken, vector->omitted, first_index});              \
            state_store(states, places ? places[column] : column, &state, sizeof state);           \
            vector++;                                                                              \
        }                                                                                          \
    }

// A mask has a loop of its own, since in the plain one it would cost registers. So has a band,
// where choosing the batches would take as long as stepping.
#define DEFINE_STEPS(name)                                                            \
    DEFINE_STEP(name, step_plainly, LOOP)                                             \
    DEFINE_STEP(name, step_masked, LOOP_MASKED)                                       \
    DEFINE_STEP(name, step_band, LOOP_BAND)                                           \
    static void name##_step_columns(void *runs, const struct block *block,            \
                                    const struct reduction_options *options)          \
    {                                                                                 \
        if (block->operands)                                                          \
            name##_step_masked(runs, block, options);                                 \
        else if (CPU_LANES > 2 && block->rows == CPU_BAND_ROWS && !options->omit_nan) \
            name##_step_band(runs, block, options);                                   \
        else                                                                          \
            name##_step_plainly(runs, block, options);                                \
    }

#define X(name, words) DEFINE_INIT(name) DEFINE_STEPS(name) DEFINE_SEAL(name)
ACCUMULATOR_LIST(X)
#undef X

#if RESULT_IS_F32 && CPU_LANES > 2
#include "kernels/cpu/plain_sum.h"
#define STEP_COLUMNS(name) \
    (ACCUMULATOR_##name == ACCUMULATOR_sum ? plain_step_columns : name##_step_columns)
#define REDUCE_COLUMNS(name) (ACCUMULATOR_##name == ACCUMULATOR_sum ? plain_reduce : NULL)
#else
#define STEP_COLUMNS(name) name##_step_columns
#define REDUCE_COLUMNS(name) NULL
#endif

#if VALUE_CLASS == CLASS_F64
#define X(name, words) \
    DEFINE_INIT(name) DEFINE_STEP(name, step_columns, LOOP_PAIRS) DEFINE_SEAL(name)
PAIR_ACCUMULATOR_LIST(X)
#undef X
#endif

#define X(name, words) +sizeof(struct name##_vector)
_Static_assert((ACCUMULATOR_LIST(X)) / CPU_LANES <= CPU_MAX_RUN_BYTES, "the runs must fit a sweep");
#undef X

const struct cpu_accumulator CPU_SYMBOL(CPU_PATH, CLASS_NAME, accumulators)[ACCUMULATOR_COUNT] = {
#define X(name, words)                                              \
    {CPU_LANES,           sizeof(struct name##_vector) / CPU_LANES, \
     name##_init_columns, STEP_COLUMNS(name),                       \
     name##_seal_columns, REDUCE_COLUMNS(name)},
    CLASS_ACCUMULATOR_LIST(X)
#undef X
};
