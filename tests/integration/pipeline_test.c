// Masks, pairs and quantiles over more data than one stage or one table holds, and their limits.
#include "proto/spec.h"
#include "tests/faults/faulty.h"
#include "tests/integration/support/wire.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

// Defines cpu/name and cuda/name, and mock_gpu/name for machines without a GPU.
#define DEVICES_TEST(name)                                                            \
    static void name##_body(void);                                                    \
    Test(mock_gpu, name, .init = sandbox_open, .fini = sandbox_close, .timeout = 600) \
    {                                                                                 \
        faulty_open("cuda");                                                          \
        name##_body();                                                                \
        service_close();                                                              \
    }                                                                                 \
    SERVICE_TEST(name)

// Columns are too long to select from in scratch memory, and the whole passes a GPU's stage.
enum {
    ROWS = 4201,
    COLUMNS = 1025,
    ELEMENTS = ROWS * COLUMNS,
    FRACTIONS = 21, // so many that one table has no room for all columns
};

// Each column holds the numbers from its own on, shuffled.
static int64_t grid_value(int64_t row, int64_t column)
{
    return row * 7919 % ROWS + column;
}

// A file of zeros, and its bytes for the test to fill.
static axf_tensor *file_make(void **data, const axf_view *view, size_t bytes)
{
    int file = memfd_create("pipeline", MFD_CLOEXEC);
    cr_assert(file >= 0 && ftruncate(file, (off_t)bytes) == 0);
    *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    cr_assert_neq(*data, MAP_FAILED);
    axf_tensor *tensor;
    MUST(axf_tensor_from_file(&tensor, service.client, file, view, NULL));
    close(file);
    return tensor;
}

static axf_tensor *grid_make(bool by_columns, double **data)
{
    axf_view view = {.dtype = AXF_F64,
                     .rank = 2,
                     .shape = {ROWS, COLUMNS},
                     .strides = {by_columns ? 8 : 8 * COLUMNS, by_columns ? 8 * ROWS : 8}};
    axf_tensor *grid = file_make((void **)data, &view, ELEMENTS * sizeof **data);
    for (int64_t i = 0; i < ELEMENTS; i++)
        (*data)[i] = (double)(by_columns ? grid_value(i % ROWS, i / ROWS)
                                         : grid_value(i / COLUMNS, i % COLUMNS));
    return grid;
}

static axf_reduce_options options_along(const int *axis)
{
    return (axf_reduce_options){.size = sizeof(axf_reduce_options),
                                .axes = axis,
                                .axis_count = axis != NULL,
                                .device = service.device};
}

DEVICES_TEST(pipeline_counts_digits_over_groups_and_chunks)
{
    double *data;
    axf_tensor *grid = grid_make(false, &data);
    axf_op ops[FRACTIONS + 2] = {[FRACTIONS] = AXF_SUM, AXF_HISTOGRAM};
    double fractions[FRACTIONS + 2] = {0};
    for (int i = 0; i < FRACTIONS; i++) {
        ops[i] = AXF_QUANTILE;
        fractions[i] = i / (FRACTIONS - 1.0);
    }
    axf_reduce_options options = options_along((int[]){0});
    options.parameters = fractions;
    options.bin_count = 2;
    options.range_high = 4000;
    axf_result *result;
    MUST(axf_reduce(&result, grid, ops, FRACTIONS + 2, &options, NULL));

    const double *sums = axf_result_data(result, FRACTIONS);
    const int64_t *counts = axf_result_data(result, FRACTIONS + 1);
    int wrong = 0;
    for (int64_t column = 0; column < COLUMNS; column++) {
        for (int i = 0; i < FRACTIONS; i++) {
            double found = ((const double *)axf_result_data(result, (size_t)i))[column];
            wrong += !(fabs(found - (fractions[i] * (ROWS - 1) + (double)column)) < 1e-9);
        }
        wrong += sums[column] != ROWS * ((ROWS - 1) / 2.0 + (double)column);
        wrong += counts[2 * column] != 2000 - column || counts[2 * column + 1] != 2001;
    }
    cr_expect_eq(wrong, 0, "%d results are wrong", wrong);
    axf_result_release(result);

    // One output, whose every digit reads all the chunks again.
    options = options_along(NULL);
    options.parameters = (double[]){0.5, 0};
    MUST(axf_reduce(&result, grid, (axf_op[]){AXF_QUANTILE, AXF_COUNT}, 2, &options, NULL));
    cr_expect_eq(*(const double *)axf_result_data(result, 0), (ROWS - 1 + COLUMNS - 1) / 2.0);
    cr_expect_eq(*(const int64_t *)axf_result_data(result, 1), ELEMENTS);
    axf_result_release(result);
    axf_tensor_release(grid);
}

DEVICES_TEST(pipeline_stages_a_small_mask_once_for_all_chunks)
{
    double *data;
    uint8_t *taken;
    axf_tensor *grid = grid_make(false, &data);
    axf_view backwards = {
        .dtype = AXF_U8, .rank = 1, .offset = COLUMNS - 1, .shape = {COLUMNS}, .strides = {-1}};
    axf_reduce_options options = options_along((int[]){1});
    options.mask = file_make((void **)&taken, &backwards, COLUMNS);
    memset(taken, 1, 101);
    options.parameters = (double[]){0.5, 0};
    axf_result *result;
    MUST(axf_reduce(&result, grid, (axf_op[]){AXF_QUANTILE, AXF_ARGMIN}, 2, &options, NULL));

    const double *medians = axf_result_data(result, 0);
    const int64_t *lowest = axf_result_data(result, 1);
    int wrong = 0;
    for (int64_t row = 0; row < ROWS; row++)
        wrong +=
            medians[row] != (double)grid_value(row, COLUMNS - 51) || lowest[row] != COLUMNS - 101;
    cr_expect_eq(wrong, 0, "%d rows are wrong", wrong);
    axf_result_release(result);
    axf_tensor_release(options.mask);
    axf_tensor_release(grid);
}

DEVICES_TEST(pipeline_pairs_large_files_of_different_orders)
{
    double *data, *other_data;
    axf_tensor *grid = grid_make(false, &data);
    axf_reduce_options options = options_along(NULL);
    options.other = grid_make(true, &other_data);
    other_data[5 * ROWS + 4150] += 3;
    other_data[ELEMENTS - 1] -= 7;
    const axf_op ops[] = {AXF_COUNT_MISMATCH, AXF_FIRST_MISMATCH, AXF_MAX_ABS_DIFF};

    // From its file, and then resident, where the work follows it.
    axf_tensor *resident = tensor_make(service.device, AXF_F64, SHAPE(ROWS, COLUMNS));
    MUST(axf_copy(resident, grid, NULL));
    for (int turn = 0; turn < 2; turn++, options.device = NULL) {
        axf_result *result;
        MUST(axf_reduce(&result, turn ? resident : grid, ops, 3, &options, NULL));
        cr_expect_str_eq(axf_result_device(result), axf_tensor_device(resident));
        cr_expect_eq(*(const int64_t *)axf_result_data(result, 0), 2);
        cr_expect_eq(*(const int64_t *)axf_result_data(result, 1), 4150 * COLUMNS + 5);
        cr_expect_eq(*(const double *)axf_result_data(result, 2), 7);
        axf_result_release(result);
    }
    axf_tensor_release(resident);
    axf_tensor_release(options.other);
    axf_tensor_release(grid);
}

DEVICES_TEST(pipeline_quantile_shows_progress_and_can_be_cancelled)
{
    axf_tensor *endless = endless_make();
    axf_reduce_options options = options_along(NULL);
    struct pending pending;
    MUST(axf_reduce(&pending.result, endless, (axf_op[]){AXF_QUANTILE}, 1, &options,
                    &pending.request));
    progress_await(pending, progress_await(pending, 0));
    endless_cancel(pending);
    axf_tensor_release(endless);
}

// Progress moves by whole chunks, so the greatest divisor of all that is seen comes to be a chunk.
static void expect_short_chunks(axf_tensor *input, axf_op op, const axf_reduce_options *options)
{
    const uint64_t most = 8 << 20;
    struct pending pending;
    MUST(axf_reduce(&pending.result, input, &op, 1, options, &pending.request));
    uint64_t done = progress_await(pending, 0);
    uint64_t chunk = done;
    for (int looks = 0; looks < 200 && chunk > most; looks++) {
        done = progress_await(pending, done);
        for (uint64_t rest = done % chunk, next; rest > 0; chunk = rest, rest = next)
            next = chunk % rest;
    }
    cr_expect_leq(chunk, most);
    endless_cancel(pending);
}

CPU_TEST(pipeline_keeps_chunks_short_whichever_operand_is_scattered)
{
    axf_tensor *region = tensor_make(NULL, AXF_U8, SHAPE(64 << 12));
    axf_view view = {
        .dtype = AXF_U8, .rank = 2, .shape = {INT64_C(1) << 40, 64}, .strides = {0, 1}};
    axf_tensor *packed, *scattered;
    MUST(axf_tensor_from_view(&packed, region, &view));
    view.strides[1] = 4096;
    MUST(axf_tensor_from_view(&scattered, region, &view));

    const size_t size = sizeof(axf_reduce_options);
    expect_short_chunks(scattered, AXF_SUM, NULL);
    expect_short_chunks(packed, AXF_SUM, &(axf_reduce_options){.size = size, .mask = scattered});
    expect_short_chunks(packed, AXF_DOT, &(axf_reduce_options){.size = size, .other = scattered});
    axf_tensor_release(scattered);
    axf_tensor_release(packed);
    axf_tensor_release(region);
}

DEVICES_TEST(pipeline_selects_more_quantiles_than_one_chunk_gives)
{
    enum {
        SLICES = 140001,
        QUANTILES = 32
    };
    float *data;
    axf_view view;
    axf_view_init(&view, AXF_F32, SHAPE(SLICES, 2));
    axf_tensor *pairs = file_make((void **)&data, &view, sizeof(float[SLICES][2]));
    for (int i = 0; i < 2 * SLICES; i++)
        data[i] = (float)((i >> 1) + i % 2 * QUANTILES);
    axf_op ops[QUANTILES];
    double fractions[QUANTILES];
    for (int i = 0; i < QUANTILES; i++) {
        ops[i] = AXF_QUANTILE;
        fractions[i] = (double)i / QUANTILES;
    }
    axf_reduce_options options = options_along((int[]){1});
    options.parameters = fractions;
    axf_result *result;
    MUST(axf_reduce(&result, pairs, ops, QUANTILES, &options, NULL));

    int wrong = 0;
    for (int i = 0; i < QUANTILES; i++) {
        const float *found = axf_result_data(result, (size_t)i);
        for (int slice = 0; slice < SLICES; slice++)
            wrong += found[slice] != (float)(slice + i);
    }
    cr_expect_eq(wrong, 0, "%d results are wrong", wrong);
    axf_result_release(result);
    axf_tensor_release(pairs);
}

SERVICE_TEST(pipeline_tables_and_stages_are_charged)
{
    service_configure("[limits]\ndevice_memory = 2M\n");
    axf_reduce_options options = options_along((int[]){0});
    options.bin_count = 1 << 20;
    options.range_high = 1;
    axf_state *state;
    REFUSED(axf_state_create(&state, service.client, AXF_U8, SHAPE(9, 1), (axf_op[]){AXF_HISTOGRAM},
                             1, &options, NULL),
            AXF_ERROR_LIMIT, "device_memory");

    axf_tensor *endless = endless_make();
    axf_result *result;
    REFUSED(axf_reduce(&result, endless, (axf_op[]){AXF_QUANTILE}, 1, &options, NULL),
            AXF_ERROR_LIMIT, "device_memory");
    axf_tensor_release(endless);
}

CPU_TEST(pipeline_refuses_words_outside_a_state)
{
    int connection = wire_open();
    struct sum sum;
    sum_init(&sum);
    Axfold__OpenState open = AXFOLD__OPEN_STATE__INIT;
    open.dtype = DTYPE_U8;
    open.question = &sum.question;
    uint64_t state =
        request_exchange(connection, REQUEST(OPEN_STATE, open_state, &open), -1).handle;

    Axfold__Save save = AXFOLD__SAVE__INIT;
    save.state = state;
    save.word_count = 3;
    const Axfold__Request *saving = REQUEST(SAVE, save, &save);
    EXPECT_REFUSAL(request_exchange(connection, saving, -1), UNSUPPORTED, "have version 1");
    save.version = STATE_VERSION;
    cr_expect_eq(request_exchange(connection, saving, -1).status, STATUS_OK);
    save.first_word = 1;
    EXPECT_REFUSAL(request_exchange(connection, saving, -1), INVALID, "outside");
    save.first_word = -1;
    EXPECT_REFUSAL(request_exchange(connection, saving, -1), INVALID, "outside");
    save.part = 4;
    EXPECT_REFUSAL(request_exchange(connection, saving, -1), INVALID, "not a part");

    int64_t words[3] = {0};
    sum.input.dtype = DTYPE_I64;
    sum.input.data = (ProtobufCBinaryData){.len = sizeof words, .data = (uint8_t *)words};
    sum.input.n_strides = 0;
    sum.shape[0] = 3;
    Axfold__Merge merge = AXFOLD__MERGE__INIT;
    merge.state = state;
    merge.words = &sum.input;
    const Axfold__Request *merging = REQUEST(MERGE, merge, &merge);
    EXPECT_REFUSAL(request_exchange(connection, merging, -1), UNSUPPORTED, "have version 1");
    merge.version = STATE_VERSION;
    cr_expect_eq(request_exchange(connection, merging, -1).status, STATUS_OK);
    sum.shape[0] = 2;
    EXPECT_REFUSAL(request_exchange(connection, merging, -1), INVALID, "whole outputs");
    merge.part = AXFOLD__STATE_PART__STATE_PART_HISTOGRAM;
    EXPECT_REFUSAL(request_exchange(connection, merging, -1), INVALID, "outside");
    merge.index_shift = -1;
    EXPECT_REFUSAL(request_exchange(connection, merging, -1), INVALID, "shift");
    close(connection);
}
