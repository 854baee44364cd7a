// Running states: a tensor that arrives in blocks gives the results of the whole.
#include "tests/integration/support/routes.h"

#include <stdlib.h>
#include <string.h>

enum cutting {
    CUT_ROWS,   // along axis 0, in order, with no origins and, where it may be, an unknown extent
    CUT_BLOCKS, // along any axes, in any order
};

struct cutter {
    enum cutting cutting;
    const char *device; // of the batches; NULL for shared memory
    struct random random;
    axf_state *state;
    axf_tensor *base;
    axf_status status;
};

// Adds a block, or its two parts, `depth` times over.
static void block_add(struct cutter *cutter, const axf_view *view, const int64_t *origin, int depth)
{
    bool rows = cutter->cutting == CUT_ROWS;
    if (depth == 0 || view->rank == 0) {
        axf_tensor *batch;
        axf_batch_options options = {.size = sizeof options, .origin = rows ? NULL : origin};
        MUST(axf_tensor_from_view(&batch, cutter->base, view));
        if (cutter->status == AXF_OK)
            cutter->status = axf_state_add(cutter->state, batch, &options, NULL);
        axf_tensor_release(batch);
        return;
    }
    int64_t axis = rows ? 0 : random_between(&cutter->random, 0, view->rank - 1);
    if (view->shape[axis] < 2) {
        block_add(cutter, view, origin, depth - 1);
        return;
    }
    int64_t cut = random_between(&cutter->random, 1, view->shape[axis] - 1);
    int64_t origins[2][AXF_MAX_RANK];
    axf_view parts[2] = {*view, *view};
    for (int i = 0; i < 2; i++)
        memcpy(origins[i], origin, sizeof origins[i]);
    parts[0].shape[axis] = cut;
    parts[1].shape[axis] -= cut;
    parts[1].offset += cut * view->strides[axis];
    origins[1][axis] += cut;
    int first = !rows && random_chance(&cutter->random, 0.5);
    block_add(cutter, &parts[first], origins[first], depth - 1);
    block_add(cutter, &parts[!first], origins[!first], depth - 1);
}

static void state_run(struct outcome *outcome, const struct runner *runner,
                      const struct trial *trial)
{
    struct cutter cutter = *(const struct cutter *)runner->context;
    struct request_form form;
    request_form_init(&form, trial, service.device);
    cutter.random = random_start((uint64_t)trial->bytes, trial->axes);
    cutter.base = tensor_make(cutter.device, AXF_U8, SHAPE(trial->bytes));
    MUST(axf_upload(cutter.base, trial->data, (size_t)trial->bytes, NULL));

    axf_view whole = form.view;
    if (cutter.cutting == CUT_ROWS && (trial->axes & AXIS(0)))
        whole.shape[0] = AXF_UNKNOWN_EXTENT;
    cutter.status = axf_state_create(&cutter.state, service.client, whole.dtype, (int)whole.rank,
                                     whole.shape, form.ops, form.op_count, &form.options, NULL);
    bool empty = trial_outputs(trial) == 0 || trial_length(trial) == 0;
    block_add(&cutter, &form.view, (int64_t[AXF_MAX_RANK]){0}, empty ? 0 : 3);

    axf_result *result = NULL;
    if (cutter.status == AXF_OK && axf_state_finish(&result, cutter.state, NULL, NULL) == AXF_OK)
        results_take(outcome, result, &form, trial);
    else
        failure_take(outcome);
    axf_result_release(result);
    axf_state_release(cutter.state);
    axf_tensor_release(cutter.base);
}

SERVICE_TEST(drawn_states)
{
    struct cutter rows = {.cutting = CUT_ROWS}, blocks = {.cutting = CUT_BLOCKS};
    struct cutter resident = {.cutting = CUT_BLOCKS, .device = service.device};
    struct harness harness;
    harness_start(&harness);
    harness_add(&harness, &(struct runner){"rows", state_run, &rows, false});
    harness_add(&harness, &(struct runner){"blocks", state_run, &blocks, false});
    harness_add(&harness, &(struct runner){"blocks/again", state_run, &blocks, true});
    harness_add(&harness, &(struct runner){"blocks/resident", state_run, &resident, false});
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++)
        harness_check_drawn(&harness, dtype, 30, 1 << 17);
    harness_finish(&harness);
}

static axf_status state_create(axf_state **state, axf_dtype dtype, int rank, const int64_t *shape,
                               int axis)
{
    axf_reduce_options options = {
        .size = sizeof options, .axes = &axis, .axis_count = 1, .device = service.device};
    return axf_state_create(state, service.client, dtype, rank, shape,
                            (axf_op[]){AXF_SUM, AXF_ARGMAX}, 2, &options, NULL);
}

static void state_expect(axf_state *state, int64_t sum, int64_t argmax)
{
    axf_result *result;
    MUST(axf_state_finish(&result, state, NULL, NULL));
    cr_expect_eq(*(const int64_t *)axf_result_data(result, 0), sum);
    cr_expect_eq(*(const int64_t *)axf_result_data(result, 1), argmax);
    axf_result_release(result);
}

SERVICE_TEST(a_state_goes_on_after_a_finish_or_a_refused_batch)
{
    axf_state *state;
    axf_result *result;
    axf_tensor *ones = tensor_filled(10, 1), *twos = tensor_filled(10, 2);
    axf_tensor *bytes = tensor_make(NULL, AXF_U8, SHAPE(10));
    axf_tensor *matrix = tensor_make(NULL, AXF_I32, SHAPE(2, 5));
    int64_t length = INT64_C(1) << 40;
    MUST(state_create(&state, AXF_I32, 1, &length, 0));
    REFUSED(axf_state_finish(&result, state, NULL, NULL), AXF_ERROR_INVALID, "argmax");
    MUST(axf_state_add(state, ones, NULL, NULL));
    state_expect(state, 10, 0);

    int64_t origin = length - 9;
    axf_batch_options at = {.size = sizeof at, .origin = &origin};
    REFUSED(axf_state_add(state, twos, &at, NULL), AXF_ERROR_INVALID, "batch");
    origin = -1;
    REFUSED(axf_state_add(state, twos, &at, NULL), AXF_ERROR_INVALID, "outside the whole");
    REFUSED(axf_state_add(state, bytes, NULL, NULL), AXF_ERROR_INVALID, "u8");
    REFUSED(axf_state_add(state, matrix, NULL, NULL), AXF_ERROR_INVALID, "batch");
    origin = length - 10;
    MUST(axf_state_add(state, twos, &at, NULL));
    state_expect(state, 30, length - 10);
    origin = 50;
    MUST(axf_state_add(state, twos, &at, NULL));
    state_expect(state, 50, 50);

    axf_state_release(state);
    axf_tensor_release(matrix);
    axf_tensor_release(bytes);
    axf_tensor_release(twos);
    axf_tensor_release(ones);
    count_await(daemon_buffer_count, 0, "buffers");
}

SERVICE_TEST(states_that_cannot_be_held_are_refused)
{
    axf_state *state;
    REFUSED(state_create(&state, AXF_F32, SHAPE(2, INT64_C(1) << 40), 0), AXF_ERROR_NO_MEMORY,
            "memory");
    REFUSED(state_create(&state, AXF_F32, SHAPE(AXF_UNKNOWN_EXTENT, 4), 1), AXF_ERROR_INVALID,
            "only if that axis is reduced");
    cr_expect_null(state);
}

SERVICE_TEST(a_state_that_took_part_of_a_batch_gives_no_result)
{
    axf_state *state;
    axf_result *result;
    axf_tensor *endless = endless_make(), *small = tensor_make(NULL, AXF_F32, SHAPE(4));
    struct pending adding = {0};
    MUST(state_create(&state, AXF_F32, SHAPE(AXF_UNKNOWN_EXTENT), 0));
    MUST(axf_state_add(state, small, NULL, NULL));
    MUST(axf_state_add(state, endless, NULL, &adding.request));
    progress_await(adding, 0);
    MUST(axf_cancel(adding.request));
    cr_expect_eq(axf_wait(adding.request, -1), AXF_ERROR_CANCELLED);
    REFUSED(axf_state_finish(&result, state, NULL, NULL), AXF_ERROR_INVALID, "state");
    axf_request_release(adding.request);
    axf_state_release(state);
    axf_tensor_release(small);
    axf_tensor_release(endless);
}

SERVICE_TEST(a_cancelled_batch_does_not_count_as_elements)
{
    axf_state *state;
    axf_result *result;
    axf_request *adding;
    axf_tensor *batch = tensor_make(NULL, AXF_F32, SHAPE(4));
    MUST(state_create(&state, AXF_F32, SHAPE(4), 0));
    axf_tensor *endless = endless_make();
    struct pending holding = {0};
    // On the CPU, so that the batch waits in its connection whichever device it is for.
    MUST(axf_reduce(&holding.result, endless, (axf_op[]){AXF_SUM}, 1, NULL, &holding.request));
    MUST(axf_state_add(state, batch, NULL, &adding));
    MUST(axf_cancel(adding));
    endless_cancel(holding);
    cr_expect_eq(axf_wait(adding, -1), AXF_ERROR_CANCELLED);
    REFUSED(axf_state_finish(&result, state, NULL, NULL), AXF_ERROR_INVALID, "no elements");
    axf_request_release(adding);
    axf_state_release(state);
    axf_tensor_release(endless);
    axf_tensor_release(batch);
}

// The batch goes in pieces, and the cancellation falls wherever it may among them.
SERVICE_TEST(a_state_never_counts_part_of_a_cancelled_batch)
{
    enum {
        COUNT = 16 << 20
    };
    float *values = calloc(COUNT, sizeof *values);
    axf_view view;
    axf_tensor *batch;
    cr_assert(values && axf_view_init(&view, AXF_F32, SHAPE(COUNT)) == AXF_OK);
    MUST(axf_tensor_from_memory(&batch, service.client, values, COUNT * sizeof *values, &view));
    axf_reduce_options options = {.size = sizeof options, .device = service.device};
    for (int round = 0; round < 5; round++) {
        axf_state *state;
        axf_result *result;
        axf_request *adding;
        MUST(axf_state_create(&state, service.client, AXF_F32, SHAPE(COUNT),
                              (axf_op[]){AXF_COUNT, AXF_LOGSUMEXP, AXF_PROD}, 3, &options, NULL));
        MUST(axf_state_add(state, batch, NULL, &adding));
        MUST(axf_cancel(adding));
        int64_t expected = axf_wait(adding, -1) == AXF_OK ? COUNT : 0;
        if (axf_state_finish(&result, state, NULL, NULL) == AXF_OK)
            cr_expect_eq(*(const int64_t *)axf_result_data(result, 0), expected);
        else
            cr_expect(expected == 0 && strstr(axf_message(service.client), "a batch"), "%s",
                      axf_message(service.client));
        axf_result_release(result);
        axf_request_release(adding);
        axf_state_release(state);
    }
    axf_tensor_release(batch);
    free(values);
}
