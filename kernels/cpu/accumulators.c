// Runs each accumulator down the columns of a block. Compiled for each CPU_PATH and VALUE_CLASS.
#include "kernels/cpu/lanes.h"
#include "kernels/cpu/path.h"
#include "kernels/ops/all.h"

#include <string.h>

// One vector of columns on its way down a block.
struct descent {
    const struct block *block;
    const struct reduction_options *options;
    int column;
    int row;
    struct tally tally;
    struct batch batch;
    valuex values[CPU_BATCH_ROWS];
    maskx taken;
};

LANE_FUNCTION void descent_load(struct descent *descent, int size)
{
    const struct block *block = descent->block;
    const char *values = block->values;
    const size_t value_bytes = sizeof(valuex) / CPU_LANES;
    values += ((size_t)descent->row * block->pitch + descent->column) * value_bytes;
    UNROLL for (int i = 0; i < size; i++)
        memcpy(&descent->values[i], values + i * (block->pitch * value_bytes), sizeof(valuex));

    u32x indices;
    memcpy(&indices, block->column_indices + descent->column, sizeof indices);
    indices += (uint32_t)block->index + (uint32_t)descent->row * (uint32_t)block->row_index_step;
    descent->batch = (struct batch){
        .size = size,
        .whole = true,
        .values = descent->values,
        .taken = &descent->taken,
        .count = SPLAT(i32x, size),
        .earlier = descent->tally.taken,
        .ops = descent->options->ops,
        .index = (i32x)indices,
        .index_step = block->row_index_step,
        .group = BATCH_MAX,
    };
}

// Takes `size` whole rows, unless there are fewer or they need care.
LANE_FUNCTION bool descent_take_rows(struct descent *descent, int size)
{
    if (descent->row + size > descent->block->rows || descent->block->row_index_step < 0)
        return false;
    descent_load(descent, size);
    if (descent->options->omit_nan && batch_may_hold_nan(&descent->batch))
        return false;
    descent->tally.taken += size;
    descent->row += size;
    return true;
}

// Takes from one row whatever is to be taken.
LANE_FUNCTION void descent_take_row(struct descent *descent)
{
    descent_load(descent, 1);
    descent->taken = MASK_ALL;
    if (descent->row == descent->block->rows) {
        i32x lanes;
        EACH_LANE (lane)
            lanes[lane] = lane;
        descent->taken = lanes + descent->column < descent->block->loose_columns;
    }
#if VALUE_IS_FLOAT
    if (descent->options->omit_nan) {
        maskx omitted = descent->taken & value_is_nan(descent->values[0]);
        descent->tally.omitted += mask_count(omitted);
        descent->taken &= ~omitted;
    }
#endif
    descent->batch.whole = false;
    descent->batch.count = mask_count(descent->taken);
    descent->tally.taken += descent->batch.count;
    descent->row++;
}

LANE_FUNCTION void state_load(void *state, size_t bytes, struct states states, int column)
{
    UNROLL for (size_t word = 0; word < bytes / sizeof(i64x); word++)
        memcpy((i64x *)state + word, states.words + word * states.pitch + column, sizeof(i64x));
}

LANE_FUNCTION void state_store(struct states states, int column, const void *state, size_t bytes)
{
    UNROLL for (size_t word = 0; word < bytes / sizeof(i64x); word++) memcpy(
        states.words + word * states.pitch + column, (const i64x *)state + word, sizeof(i64x));
}

#define EACH_VECTOR(column, columns) for (int column = 0; column < (columns); column += CPU_LANES)

#define X(name, words)                                                                           \
    struct name##_vector {                                                                       \
        name##_run run;                                                                          \
        i32x taken;                                                                              \
        i32x omitted;                                                                            \
    };                                                                                           \
                                                                                                 \
    static void name##_init_columns(void *runs, int columns)                                     \
    {                                                                                            \
        struct name##_vector *vector = runs;                                                     \
        EACH_VECTOR (column, columns) {                                                          \
            name##_init(&vector->run);                                                           \
            vector->taken = vector->omitted = SPLAT(i32x, 0);                                    \
            vector++;                                                                            \
        }                                                                                        \
    }                                                                                            \
                                                                                                 \
    static void name##_step_columns(void *runs, const struct block *shared_block,                \
                                    const struct reduction_options *shared_options)              \
    {                                                                                            \
        const struct block block = *shared_block;                                                \
        const struct reduction_options options = *shared_options;                                \
        const int rows = block.rows + (block.loose_columns > 0);                                 \
        struct name##_vector *vector = runs;                                                     \
        EACH_VECTOR (column, block.columns) {                                                    \
            name##_run run = vector->run;                                                        \
            struct descent descent;                                                              \
            descent.block = &block;                                                              \
            descent.options = &options;                                                          \
            descent.column = column;                                                             \
            descent.row = 0;                                                                     \
            descent.tally = (struct tally){vector->taken, vector->omitted, 0};                   \
            while (descent.row < rows) {                                                         \
                while (descent_take_rows(&descent, CPU_BATCH_ROWS))                              \
                    name##_step(&run, &descent.batch);                                           \
                int end =                                                                        \
                    descent.row + CPU_BATCH_ROWS < rows ? descent.row + CPU_BATCH_ROWS : rows;   \
                while (descent.row < end && descent_take_rows(&descent, 4))                      \
                    name##_step(&run, &descent.batch);                                           \
                while (descent.row < end) {                                                      \
                    descent_take_row(&descent);                                                  \
                    name##_step(&run, &descent.batch);                                           \
                }                                                                                \
            }                                                                                    \
            *vector++ = (struct name##_vector){run, descent.tally.taken, descent.tally.omitted}; \
        }                                                                                        \
    }                                                                                            \
                                                                                                 \
    static void name##_seal_columns(struct states states, const void *runs, int columns,         \
                                    int64_t first_index)                                         \
    {                                                                                            \
        const struct name##_vector *vector = runs;                                               \
        EACH_VECTOR (column, columns) {                                                          \
            name##_state state;                                                                  \
            name##_seal(&state, &vector->run,                                                    \
                        (struct tally){vector->taken, vector->omitted, first_index});            \
            state_store(states, column, &state, sizeof state);                                   \
            vector++;                                                                            \
        }                                                                                        \
    }                                                                                            \
                                                                                                 \
    static void name##_merge_columns(struct states states, struct states others, int columns)    \
    {                                                                                            \
        EACH_VECTOR (column, columns) {                                                          \
            name##_state state;                                                                  \
            name##_state other;                                                                  \
            state_load(&state, sizeof state, states, column);                                    \
            state_load(&other, sizeof other, others, column);                                    \
            name##_merge(&state, &other);                                                        \
            state_store(states, column, &state, sizeof state);                                   \
        }                                                                                        \
    }                                                                                            \
                                                                                                 \
    static void name##_finish_columns(int64_t *results, struct states states, int columns,       \
                                      enum op op, double ddof)                                   \
    {                                                                                            \
        EACH_VECTOR (column, columns) {                                                          \
            name##_state state;                                                                  \
            state_load(&state, sizeof state, states, column);                                    \
            i64x result = name##_finish(&state, op, ddof);                                       \
            memcpy(results + column, &result, sizeof result);                                    \
        }                                                                                        \
    }
ACCUMULATOR_LIST(X)
#undef X

const struct cpu_accumulator CPU_SYMBOL(CPU_PATH, CLASS_NAME)[ACCUMULATOR_COUNT] = {
#define X(name, words)                         \
    {sizeof(struct name##_vector) / CPU_LANES, \
     name##_init_columns,                      \
     name##_step_columns,                      \
     name##_seal_columns,                      \
     name##_merge_columns,                     \
     name##_finish_columns},
    ACCUMULATOR_LIST(X)
#undef X
};
