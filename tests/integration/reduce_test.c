// Reductions through the library and the daemon, from every kind of buffer, against the reference.
#include "tests/integration/support/routes.h"

static void route_run(struct outcome *outcome, const struct runner *runner,
                      const struct trial *trial)
{
    enum route route = *(const enum route *)runner->context;
    struct request_form form;
    request_form_init(&form, trial, service.device);
    axf_tensor *input = route_open(route, trial), *outputs[OP_END] = {0};
    for (size_t i = 0; i < form.op_count && route == ROUTE_RESIDENT; i++) {
        outputs[i] = tensor_make(service.device, axf_op_result_dtype(form.ops[i], form.view.dtype),
                                 form.result_rank, form.result_shape);
        form.options.outputs = outputs;
    }

    axf_result *result;
    if (axf_reduce(&result, input, form.ops, form.op_count, &form.options, NULL) == AXF_OK)
        results_take(outcome, result, &form, trial);
    else
        snprintf(outcome->error, sizeof outcome->error, "%s", axf_message(service.client));
    axf_result_release(result);
    for (size_t i = 0; i < form.op_count; i++)
        axf_tensor_release(outputs[i]);
    axf_tensor_release(input);
}

static void routes_open(struct harness *harness)
{
    static enum route routes[] = {ROUTE_SHARED, ROUTE_FILE, ROUTE_MEMORY, ROUTE_RESIDENT};
    harness_start(harness);
    harness_add(harness, &(struct runner){"shared", route_run, &routes[0], false});
    harness_add(harness, &(struct runner){"shared/again", route_run, &routes[0], true});
    harness_add(harness, &(struct runner){"file", route_run, &routes[1], false});
    harness_add(harness, &(struct runner){"memory", route_run, &routes[2], false});
    harness_add(harness, &(struct runner){"resident", route_run, &routes[3], false});
}

SERVICE_TEST(drawn_reductions)
{
    struct harness harness;
    routes_open(&harness);
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++)
        harness_check_drawn(&harness, dtype, 40, 1 << 20);
    harness_finish(&harness);
}

// Inputs of several chunks, and results far larger than a packet.
SERVICE_TEST(large_reductions)
{
    static const struct {
        int64_t shape[2];
        uint32_t axes;
        uint64_t ops;
        bool swapped;
        int64_t offset;
    } rows[] = {
        {{2500, 5003}, AXES_ALL, OP_BIT(OP_SUM) | OP_BIT(OP_ARGMAX), false, 0},
        {{2500, 5003}, AXIS(0), OP_BIT(OP_MEAN) | OP_BIT(OP_STD), false, 8},
        {{2500, 5003}, AXIS(1), OP_BIT(OP_ARGMIN), true, 3},
        {{3, 4000001}, AXIS(0), OP_BIT(OP_MAX) | OP_BIT(OP_ARGMAX), false, 0},
    };
    struct harness harness;
    routes_open(&harness);
    struct trial block = trial_create(DTYPE_F64, SHAPE(2501, 5003), AXIS(1));
    trial_fill(&block, PATTERN_NORMAL, harness.seed);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        // Swapped and shifted, the same bytes are integers.
        struct trial trial =
            trial_shape(rows[i].swapped ? DTYPE_I64 : DTYPE_F64, 2, rows[i].shape, rows[i].axes);
        trial.data = block.data;
        trial.bytes = block.bytes;
        trial.view.swapped = rows[i].swapped;
        trial.view.offset = rows[i].offset;
        trial.options.ops = rows[i].ops;
        if (harness_next(&harness))
            harness_check(&harness, &trial);
    }
    trial_destroy(&block);
    harness_finish(&harness);
}

SERVICE_TEST(a_result_feeds_the_next_request)
{
    axf_tensor *input = tensor_make(service.device, AXF_F16, SHAPE(300, 7, 5));
    axf_tensor *middle = tensor_make(service.device, AXF_F32, SHAPE(1, 7, 1));
    axf_reduce_options options = {.size = sizeof options,
                                  .axes = (int[]){-1, 0},
                                  .axis_count = 2,
                                  .flags = AXF_REDUCE_KEEPDIMS,
                                  .outputs = &middle};
    axf_request *filling, *reducing;
    MUST(axf_fill(input, &(uint16_t){0x4000}, &filling));
    MUST(axf_reduce(NULL, input, (axf_op[]){AXF_SUM}, 1, &options, &reducing));
    axf_tensor_release(input); // the requests keep it

    cr_expect(tensor_sum(middle) == 2 * 300 * 7 * 5);
    MUST(axf_wait(filling, 0));
    MUST(axf_wait(reducing, 0));
    axf_request_release(filling);
    axf_request_release(reducing);
    axf_tensor_release(middle);
}

SERVICE_TEST(shared_memory_is_seen_as_it_is_rewritten)
{
    int64_t count = 3 << 20;
    axf_tensor *tensor = tensor_make(NULL, AXF_U8, SHAPE(count));
    for (int value = 0; value < 4; value++) {
        memset(axf_tensor_data(tensor), value, (size_t)count);
        cr_expect(tensor_sum(tensor) == value * count);
    }
    axf_tensor_release(tensor);
}

// A GPU starts a queued request early, which it must not where the one before writes its input.
SERVICE_TEST(a_queued_request_sees_the_result_before_it)
{
    enum {
        ROUNDS = 24,
        ROWS = 4096,
        COLUMNS = 2048
    };
    axf_tensor *matrix = tensor_make(service.device, AXF_F32, 2, (int64_t[]){ROWS, COLUMNS});
    axf_tensor *rows = tensor_make(service.device, AXF_F32, 1, (int64_t[]){ROWS});
    MUST(axf_fill(matrix, &(float){2}, NULL));
    axf_reduce_options across = {
        .size = sizeof across, .axes = (int[]){1}, .axis_count = 1, .outputs = &rows};

    axf_result *totals[ROUNDS];
    axf_request *requests[ROUNDS][2];
    for (int i = 0; i < ROUNDS; i++) {
        MUST(axf_reduce(NULL, matrix, (axf_op[]){i % 2 ? AXF_MAX : AXF_SUM}, 1, &across,
                        &requests[i][0]));
        MUST(axf_reduce(&totals[i], rows, (axf_op[]){AXF_SUM}, 1, NULL, &requests[i][1]));
    }
    for (int i = 0; i < ROUNDS; i++) {
        for (int k = 0; k < 2; k++) {
            MUST(axf_wait(requests[i][k], -1));
            axf_request_release(requests[i][k]);
        }
        float total = *(const float *)axf_result_data(totals[i], 0);
        cr_expect_eq(total, 2.0F * ROWS * (i % 2 ? 1 : COLUMNS), "round %d gave %g", i, total);
        axf_result_release(totals[i]);
    }
    axf_tensor_release(rows);
    axf_tensor_release(matrix);
}

SERVICE_TEST(auto_follows_the_data_and_repeats_under_load)
{
    axf_tensor *inputs[] = {tensor_filled(10, 1), tensor_make(NULL, AXF_F32, SHAPE(1000)),
                            tensor_make(NULL, AXF_F32, SHAPE(16 << 20))};
    axf_result *quiet[3], *loaded;
    for (int i = 0; i < 3; i++)
        MUST(axf_reduce(&quiet[i], inputs[i], (axf_op[]){AXF_LOGSUMEXP}, 1, NULL, NULL));
    cr_expect_str_eq(axf_result_device(quiet[0]), axf_tensor_device(inputs[0]));
    cr_expect_str_eq(axf_result_device(quiet[1]), "cpu");

    axf_client *first = service.client;
    MUST(axf_connect(&service.client, NULL));
    struct pending load = endless_start();
    progress_await(load, 0);
    for (int i = 0; i < 3; i++) {
        cr_assert_eq(axf_reduce(&loaded, inputs[i], (axf_op[]){AXF_LOGSUMEXP}, 1, NULL, NULL),
                     AXF_OK);
        cr_expect_str_eq(axf_result_device(loaded), axf_result_device(quiet[i]));
        axf_result_release(loaded);
        axf_result_release(quiet[i]);
        axf_tensor_release(inputs[i]);
    }
    endless_cancel(load);
    axf_disconnect(first);
}
