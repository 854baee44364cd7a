// An input, a mask and a second input of every kind, large enough to go in pieces.
#include "tests/integration/support/service.h"
#include "tests/support/trickle.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    ROWS = 4300, // which makes the second input more than is staged whole
    COLUMNS = 1000,
    ELEMENTS = ROWS * COLUMNS
};

enum kind {
    MEMORY,
    STREAM,
    UNKNOWN, // a stream of unknown length
    RESIDENT,
};

// `source` must outlast the tensor.
static axf_tensor *tensor_over(struct trickle *source, enum kind kind, const void *data,
                               axf_dtype dtype, int64_t rows, bool fortran)
{
    int64_t size = (int64_t)axf_dtype_size(dtype);
    axf_view view = {.dtype = dtype,
                     .rank = 2,
                     .shape = {kind == UNKNOWN ? AXF_UNKNOWN_EXTENT : rows, COLUMNS},
                     .strides = {fortran ? size : size * COLUMNS, fortran ? size * rows : size}};
    *source =
        (struct trickle){.next = data, .left = (size_t)(size * rows * COLUMNS), .step = SIZE_MAX};
    axf_stream_options options = {
        .size = sizeof options, .read = trickle_read, .read_context = source};
    axf_tensor *tensor;
    if (kind == MEMORY) {
        MUST(axf_tensor_from_memory(&tensor, service.client, data, source->left, &view));
    } else if (kind == RESIDENT) {
        tensor = tensor_make(service.device, dtype, SHAPE(rows, COLUMNS));
        MUST(axf_upload(tensor, data, source->left, NULL));
    } else {
        MUST(axf_tensor_from_stream(&tensor, service.client, -1, &view, &options));
    }
    return tensor;
}

static int32_t input[ELEMENTS];
static int64_t other[ELEMENTS];
static uint8_t mask[ELEMENTS];

SERVICE_TEST(inputs_of_every_kind_go_together)
{
    static const struct {
        enum kind input, mask, other;
        bool fortran; // the second input
        bool repeats; // the mask has one row
    } cases[] = {
        {MEMORY, MEMORY, MEMORY, false, false},    {MEMORY, MEMORY, MEMORY, true, true},
        {STREAM, STREAM, STREAM, false, false},    {STREAM, MEMORY, STREAM, true, false},
        {UNKNOWN, UNKNOWN, UNKNOWN, false, false}, {UNKNOWN, STREAM, MEMORY, true, true},
        {UNKNOWN, RESIDENT, STREAM, false, false}, {RESIDENT, UNKNOWN, STREAM, false, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int64_t count = 0;
        int64_t first = -1;
        for (int64_t at = 0; at < ELEMENTS; at++) {
            bool differs = at > ELEMENTS / 2 && at % 1009 == 0;
            input[at] = (int32_t)at;
            mask[at] = at % 3 != 0;
            other[cases[i].fortran ? at % COLUMNS * ROWS + at / COLUMNS : at] = at + differs;
            if (differs && mask[cases[i].repeats ? at % COLUMNS : at] && count++ == 0)
                first = at;
        }
        struct trickle sources[3];
        axf_tensor *tensor = tensor_over(&sources[0], cases[i].input, input, AXF_I32, ROWS, false);
        axf_reduce_options options = {
            .size = sizeof options,
            .device = service.device,
            .mask = tensor_over(&sources[1], cases[i].mask, mask, AXF_BOOL,
                                cases[i].repeats ? 1 : ROWS, false),
            .other =
                tensor_over(&sources[2], cases[i].other, other, AXF_I64, ROWS, cases[i].fortran)};
        axf_result *result;
        MUST(axf_reduce(&result, tensor, (axf_op[]){AXF_COUNT_MISMATCH, AXF_FIRST_MISMATCH}, 2,
                        &options, NULL));
        cr_assert_eq(*(const int64_t *)axf_result_data(result, 0), count, "case %zu", i);
        cr_assert_eq(*(const int64_t *)axf_result_data(result, 1), first, "case %zu", i);
        cr_assert_eq(axf_tensor_count(tensor), ELEMENTS);
        axf_result_release(result);
        axf_tensor_release(tensor);
        axf_tensor_release(options.mask);
        axf_tensor_release(options.other);
    }
}

CPU_TEST(inputs_with_other_rows_are_refused)
{
    for (enum kind kind = MEMORY; kind <= RESIDENT; kind++) {
        for (int more = 0; more < 2; more++) {
            struct trickle sources[2];
            axf_tensor *tensor = tensor_over(&sources[0], UNKNOWN, input, AXF_I32, 3000, false);
            axf_reduce_options options = {
                .size = sizeof options,
                .mask = tensor_over(&sources[1], kind, mask, AXF_U8, more ? 3001 : 2999, false)};
            axf_result *result;
            REFUSED(axf_reduce(&result, tensor, (axf_op[]){AXF_SUM}, 1, &options, NULL),
                    AXF_ERROR_INVALID, more ? "the mask has more rows" : "the mask has fewer rows");
            axf_tensor_release(tensor);
            axf_tensor_release(options.mask);
        }
    }
}

CPU_TEST(inputs_may_share_a_stream_or_overfill_a_message)
{
    for (int at = 0; at < 15 * COLUMNS; at++)
        input[at] = 2;
    for (enum kind kind = MEMORY; kind <= UNKNOWN; kind++) {
        struct trickle source;
        axf_tensor *tensor = tensor_over(&source, kind, input, AXF_I32, 15, false);
        axf_reduce_options options = {.size = sizeof options, .other = tensor};
        axf_result *result;
        MUST(axf_reduce(&result, tensor, (axf_op[]){AXF_DOT}, 1, &options, NULL));
        cr_assert_eq(*(const double *)axf_result_data(result, 0), 4.0 * 15 * COLUMNS);
        axf_result_release(result);
        axf_tensor_release(tensor);
    }
}

CPU_TEST(inputs_are_kept_whole_for_exact_quantiles)
{
    for (int64_t at = 0; at < ELEMENTS; at++)
        other[at] = ELEMENTS - at;
    for (enum kind kind = MEMORY; kind <= UNKNOWN; kind++) {
        struct trickle source;
        axf_tensor *tensor = tensor_over(&source, kind, other, AXF_I64, ROWS, false);
        axf_reduce_options options = {.size = sizeof options, .parameters = (double[]){0.5}};
        axf_result *result;
        MUST(axf_reduce(&result, tensor, (axf_op[]){AXF_QUANTILE}, 1, &options, NULL));
        cr_assert_eq(*(const double *)axf_result_data(result, 0), (ELEMENTS + 1) / 2.0);
        axf_result_release(result);
        axf_tensor_release(tensor);
    }
    cr_assert_eq(daemon_mapping_count(), 0, "an input was copied into shared memory");
}

// The gaps cannot be read, so copying the span would fault.
SERVICE_TEST(inputs_that_are_mostly_gaps_are_gathered)
{
    enum {
        ISLANDS = 60,
        PITCH = 1 << 20,
        PAGE = 1 << 16,
        WIDTH = 7
    };
    char *memory =
        mmap(NULL, (size_t)ISLANDS * PITCH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(memory, MAP_FAILED);
    for (int64_t island = 0; island < ISLANDS; island++)
        cr_assert_eq(mprotect(memory + island * PITCH, PAGE, PROT_READ | PROT_WRITE), 0);

    // In Fortran order, with an axis that runs backwards and one that repeats.
    for (int64_t size = 1; size <= 8; size *= 2) {
        const axf_dtype dtype = (axf_dtype)(AXF_U8 + __builtin_ctzll((uint64_t)size));
        const axf_view view = {.dtype = dtype,
                               .rank = 3,
                               .offset = (ISLANDS - 1) * (int64_t)PITCH,
                               .shape = {WIDTH, 2, ISLANDS},
                               .strides = {size == 4 ? size : 3 * size, 0, -PITCH}};
        char expected[sizeof(uint64_t) * WIDTH * 2 * ISLANDS];
        for (int64_t i = 0; i < (int64_t)WIDTH * 2 * ISLANDS; i++) {
            const int64_t row = i / ISLANDS / 2, island = i % ISLANDS;
            const uint64_t value = row == 5 && island == 17 ? 255 : (row * 31 + island) % 250;
            memcpy(expected + i * size, &value, (size_t)size);
            memcpy(memory + view.offset + row * view.strides[0] - island * PITCH, &value,
                   (size_t)size);
        }
        axf_tensor *tensor;
        MUST(axf_tensor_from_memory(&tensor, service.client, memory, (size_t)ISLANDS * PITCH,
                                    &view));
        axf_reduce_options options = {
            .size = sizeof options, .device = service.device, .parameters = (double[]){0, 1}};
        axf_result *result;
        MUST(axf_reduce(&result, tensor, (axf_op[]){AXF_ARGMAX, AXF_QUANTILE}, 2, &options, NULL));
        cr_expect_eq(*(const int64_t *)axf_result_data(result, 0), 5 * 2 * ISLANDS + 17);
        cr_expect_eq(*(const double *)axf_result_data(result, 1), 255);
        axf_result_release(result);

        char found[sizeof expected];
        const size_t bytes = (size_t)(size * axf_tensor_count(tensor));
        axf_tensor *copy = tensor_make(service.device, dtype, SHAPE(WIDTH, 2, ISLANDS));
        MUST(axf_copy(copy, tensor, NULL));
        MUST(axf_download(found, bytes, copy, NULL));
        cr_expect_arr_eq(found, expected, bytes);
        axf_tensor_release(copy);
        axf_tensor_release(tensor);
    }
    munmap(memory, (size_t)ISLANDS * PITCH);
}

SERVICE_TEST(inputs_count_on_through_flat_batches)
{
    axf_state *state;
    axf_reduce_options placed = {.size = sizeof placed, .device = service.device};
    MUST(axf_state_create(&state, service.client, AXF_I32, SHAPE(AXF_UNKNOWN_EXTENT),
                          (axf_op[]){AXF_ARGMAX}, 1, &placed, NULL));
    for (int64_t batch = 0; batch < 3; batch++) {
        bool fortran = batch == 1;
        input[fortran ? 900 * ROWS + 4000 : 4000 * COLUMNS + 900] = (int32_t)batch + 1;
        struct trickle source;
        axf_tensor *tensor =
            tensor_over(&source, fortran ? STREAM : UNKNOWN, input, AXF_I32, ROWS, fortran);
        axf_batch_options options = {.size = sizeof options, .flags = AXF_BATCH_FLAT};
        axf_result *result;
        MUST(axf_state_add(state, tensor, &options, NULL));
        MUST(axf_state_finish(&result, state, NULL, NULL));
        cr_assert_eq(*(const int64_t *)axf_result_data(result, 0), batch * ELEMENTS + 4000900);
        axf_result_release(result);
        axf_tensor_release(tensor);
    }
    axf_state_release(state);
}

// The pieces wait behind other work, so the daemon never begins them and thinks the state sound.
CPU_TEST(inputs_cancelled_in_pieces_fail_what_is_queued_behind)
{
    axf_state *state;
    MUST(axf_state_create(&state, service.client, AXF_I32, SHAPE(AXF_UNKNOWN_EXTENT, COLUMNS),
                          (axf_op[]){AXF_SUM}, 1, NULL, NULL));
    struct trickle source;
    // One piece for a region, which an earlier batch leaves ready, and one that fits a message.
    axf_tensor *tensor = tensor_over(&source, MEMORY, input, AXF_I32, 2100, false);
    MUST(axf_state_add(state, tensor, NULL, NULL));
    struct pending obstacle = endless_start();
    axf_request *requests[3];
    axf_result *result;
    axf_saved_state *saved;
    MUST(axf_state_add(state, tensor, NULL, &requests[0]));
    MUST(axf_state_finish(&result, state, NULL, &requests[1]));
    MUST(axf_state_save(&saved, state, &requests[2]));
    MUST(axf_cancel(requests[0]));
    endless_cancel(obstacle);
    cr_assert_eq(axf_wait(requests[0], -1), AXF_ERROR_CANCELLED);
    REFUSED(axf_wait(requests[1], -1), AXF_ERROR_INVALID, "spoilt");
    REFUSED(axf_wait(requests[2], -1), AXF_ERROR_INVALID, "spoilt");
    cr_assert(!axf_result_data(result, 0) && !saved->data);
    for (int i = 0; i < 3; i++)
        axf_request_release(requests[i]);
    axf_saved_state_release(saved);
    axf_result_release(result);
    axf_tensor_release(tensor);
    axf_state_release(state);
}
