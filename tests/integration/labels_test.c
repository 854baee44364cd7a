// What labels must withstand in the daemon. queries_test.c checks their results.
#include "tests/integration/support/service.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    COUNT = 200000,
    GROUPS = 7,
    ROUNDS = 200
};

static axf_status groups_count(axf_result **result, axf_tensor *labels, int64_t groups,
                               const char *device)
{
    axf_reduce_options options = {
        .size = sizeof options, .device = device, .labels = labels, .group_count = groups};
    return axf_reduce(result, labels, &(axf_op){AXF_COUNT}, 1, &options, NULL);
}

struct rewriter {
    volatile int32_t *labels;
    atomic_bool stop;
};

static void *labels_rewrite(void *context)
{
    struct rewriter *rewriter = context;
    for (int turn = 0; !rewriter->stop; turn = (turn + 1) % GROUPS) {
        for (int i = 0; i < COUNT; i++)
            rewriter->labels[i] = turn;
        rewriter->labels[COUNT / 2] = turn == 0 ? INT32_MAX : turn;
    }
    return NULL;
}

CPU_TEST(labels_that_change_still_put_each_element_in_one_group)
{
    axf_tensor *labels = tensor_make(NULL, AXF_I32, 1, &(int64_t){COUNT});
    struct rewriter rewriter = {.labels = axf_tensor_data(labels)};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, labels_rewrite, &rewriter), 0);
    for (int round = 0; round < ROUNDS; round++) {
        axf_result *result;
        const axf_status status = groups_count(&result, labels, GROUPS, "cpu");
        long double total = 0;
        for (int group = 0; status == AXF_OK && group < GROUPS; group++)
            total += result_element(result, 0, group);
        if (status == AXF_OK)
            cr_expect(total == COUNT, "the groups have %Lg elements", total);
        else
            REFUSED(status, AXF_ERROR_INVALID, "not below the number of groups");
        axf_result_release(result);
    }
    rewriter.stop = true;
    pthread_join(thread, NULL);
    axf_tensor_release(labels);
}

CPU_TEST(groups_that_outgrow_a_quota_are_refused)
{
    static const char *const limits[] = {"shared_memory = 8M", "device_memory = 8M"};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        char config[64];
        snprintf(config, sizeof config, "[limits]\n%s\n", limits[i]);
        service_configure(config);
        axf_tensor *labels = tensor_make(NULL, AXF_I32, 1, &(int64_t){8});
        axf_result *result;
        REFUSED(groups_count(&result, labels, 1 << 24, "cpu"), AXF_ERROR_LIMIT, limits[i]);
        axf_tensor_release(labels);
    }
}

// A count is sorted, and on a GPU a long sum is not.
SERVICE_TEST(a_label_beyond_the_groups_is_refused)
{
    axf_tensor *labels = tensor_make(NULL, AXF_I64, 1, &(int64_t){COUNT});
    const axf_reduce_options options = {
        .size = sizeof options, .device = service.device, .labels = labels, .group_count = GROUPS};
    for (const axf_op *op = (axf_op[]){AXF_COUNT, AXF_SUM, 0}; *op; op++) {
        for (const int64_t *label = (int64_t[]){GROUPS, INT64_C(1) << 32, 0}; *label; label++) {
            axf_result *result;
            ((int64_t *)axf_tensor_data(labels))[COUNT - 1] = *label;
            REFUSED(axf_reduce(&result, labels, op, 1, &options, NULL), AXF_ERROR_INVALID,
                    "not below the number of groups");
        }
    }
    axf_tensor_release(labels);
}

// Many groups ask for chunks that are larger than the link to a GPU takes at once.
SERVICE_TEST(host_memory_with_many_groups_crosses_in_pieces)
{
    const int64_t groups = 1 << 16, each = 72;
    axf_tensor *labels = tensor_make(NULL, AXF_I64, 1, &(int64_t){groups * each});
    int64_t *values = axf_tensor_data(labels);
    for (int64_t i = 0; i < groups * each; i++)
        values[i] = i % groups;
    axf_reduce_options options = {.size = sizeof options,
                                  .device = service.device,
                                  .parameters = (double[]){0, 0.5},
                                  .labels = labels,
                                  .group_count = groups};
    axf_result *result;
    MUST(axf_reduce(&result, labels, (axf_op[]){AXF_SUM, AXF_QUANTILE}, 2, &options, NULL));
    for (int64_t group = 0; group < groups; group += 97) {
        cr_assert(result_element(result, 0, group) == group * each);
        cr_assert(result_element(result, 1, group) == group);
    }
    axf_result_release(result);
    axf_tensor_release(labels);
}
