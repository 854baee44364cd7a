// Exact quantiles of wide elements read their input several times.
#include "tests/integration/support/service.h"
#include "tests/support/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    // More than a device stages once for all passes. It is odd, so the median is an element.
    COUNT = (9 << 20) + 1,
    MOST_TRIES = 500
};

static const float versions[] = {1.1f, 1000.1f};

struct rewriter {
    volatile float *elements;
    atomic_bool stop;
};

static void *elements_rewrite(void *context)
{
    struct rewriter *rewriter = context;
    for (int turn = 0; !rewriter->stop; turn = !turn)
        for (int i = 0; i < COUNT; i++)
            rewriter->elements[i] = versions[turn];
    return NULL;
}

static axf_status median_try(float *median, axf_tensor *tensor)
{
    axf_reduce_options options = {
        .size = sizeof options, .device = service.device, .parameters = &(double){0.5}};
    axf_result *result;
    axf_status status = axf_reduce(&result, tensor, &(axf_op){AXF_QUANTILE}, 1, &options, NULL);
    if (status == AXF_OK)
        *median = (float)result_element(result, 0, 0);
    axf_result_release(result);
    return status;
}

SERVICE_TEST(an_input_that_changes_between_passes_gives_no_false_median)
{
    axf_tensor *tensor = tensor_make(NULL, AXF_F32, 1, &(int64_t){COUNT});
    MUST(axf_fill(tensor, versions, NULL));
    struct rewriter rewriter = {.elements = axf_tensor_data(tensor)};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, elements_rewrite, &rewriter), 0);
    float median = versions[0];
    axf_status status = AXF_OK;
    for (int i = 0; i < MOST_TRIES && status == AXF_OK; i++) {
        status = median_try(&median, tensor);
        cr_assert(median == versions[0] || median == versions[1], "the median is %g", median);
    }
    rewriter.stop = true;
    pthread_join(thread, NULL);
    REFUSED(status, AXF_ERROR_IO, "the input changed");

    MUST(median_try(&median, tensor));
    cr_expect(median == rewriter.elements[0]);
    axf_tensor_release(tensor);
}

SERVICE_TEST(a_median_of_the_callers_memory_touches_no_disk)
{
    setenv("TMPDIR", "absent", 1);
    float *elements = memory_take(COUNT, sizeof *elements);
    for (int i = 0; i < COUNT; i++)
        elements[i] = (float)i;
    axf_view view;
    axf_tensor *tensor;
    MUST(axf_view_init(&view, AXF_F32, 1, &(int64_t){COUNT}));
    MUST(axf_tensor_from_memory(&tensor, service.client, elements, COUNT * sizeof(float), &view));
    float median = 0;
    MUST(median_try(&median, tensor));
    cr_expect(median == elements[COUNT / 2]);
    axf_tensor_release(tensor);
    free(elements);
}
