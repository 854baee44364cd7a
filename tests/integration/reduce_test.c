// Reductions that follow one another, and where they run.
#include "tests/integration/support/service.h"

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
