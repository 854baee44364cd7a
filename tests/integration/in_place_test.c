// Shared memory is not copied on the host. The kernel marks each page that a processor touches, and
// DMA marks none, so the marks show which memory the daemon itself went through. The client's own
// mapping is unreadable meanwhile.
#include "tests/integration/support/service.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    BYTES = 256 << 20,
    LITTLE = BYTES / 8, // half of what a GPU's staging holds
};

// In bytes of the daemon's pages that were touched since marks_clear.
struct marks {
    int64_t region; // in its mappings of shared memory of BYTES or more
    int64_t elsewhere;
};

static void marks_clear(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/clear_refs", service.daemon);
    if (access(path, W_OK) != 0)
        cr_skip_test("this kernel does not mark pages");
    if (strcmp(service.device, "opencl") == 0)
        cr_skip_test("OpenCL cannot pin a client's memory");
    file_write(path, "1", 1);
}

static struct marks marks_read(void)
{
    char line[1024];
    snprintf(line, sizeof line, "/proc/%d/smaps", service.daemon);
    FILE *file = fopen(line, "re");
    cr_assert_not_null(file);
    struct marks marks = {0};
    bool region = false;
    while (fgets(line, sizeof line, file)) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (*rest == '-')
            region = strstr(line, "/memfd:") && strtoull(rest + 1, NULL, 16) - start >= BYTES;
        else if (strncmp(line, "Referenced:", 11) == 0)
            *(region ? &marks.region : &marks.elsewhere) += 1024 * strtoll(line + 11, NULL, 10);
    }
    fclose(file);
    return marks;
}

// The CPU goes through the region and little else; for a GPU, the processor goes through neither.
static void marks_check(const char *what)
{
    struct marks marks = marks_read();
    bool by_cpu = strcmp(service.device, "cpu") == 0;
    cr_expect(by_cpu ? marks.region > BYTES - LITTLE : marks.region < LITTLE,
              "%s touched %lld bytes of the region", what, (long long)marks.region);
    cr_expect_lt(marks.elsewhere, LITTLE, "%s touched %lld other bytes", what,
                 (long long)marks.elsewhere);
}

static void access_set(axf_tensor *tensor, int protection)
{
    cr_assert_eq(mprotect(axf_tensor_data(tensor), BYTES, protection), 0);
}

SERVICE_TEST(shared_input_is_not_copied_on_the_host)
{
    axf_tensor *shared = tensor_make(NULL, AXF_U8, SHAPE(BYTES));
    memset(axf_tensor_data(shared), 3, BYTES);
    access_set(shared, PROT_NONE);
    cr_expect(tensor_sum(shared) == 3 * BYTES); // pins it
    marks_clear();
    cr_expect(tensor_sum(shared) == 3 * BYTES);
    marks_check("a sum");
    axf_tensor_release(shared);
}

SERVICE_TEST(counts_that_the_shape_gives_read_no_elements)
{
    const int64_t length = BYTES / 4 / 8;
    const axf_op ops[] = {AXF_COUNT, AXF_COUNT_NAN, AXF_COUNT_INF};
    const axf_reduce_options options = {
        .size = sizeof options, .axes = (int[]){1}, .axis_count = 1, .device = service.device};
    for (int floats = 0; floats < 2; floats++) {
        axf_tensor *shared = tensor_make(NULL, floats ? AXF_F32 : AXF_I32, SHAPE(2, length, 4));
        const size_t op_count = floats ? 1 : 3;
        axf_result *result;
        marks_clear();
        MUST(axf_reduce(&result, shared, ops, op_count, &options, NULL));
        cr_expect_lt(marks_read().region, LITTLE);
        for (size_t op = 0; op < op_count; op++)
            for (int i = 0; i < 8; i++)
                cr_expect_eq(((const int64_t *)axf_result_data(result, op))[i], op ? 0 : length);
        axf_result_release(result);
        axf_tensor_release(shared);
    }
}

CUDA_TEST(uploads_and_downloads_are_not_copied_on_the_host)
{
    axf_tensor *shared = tensor_make(NULL, AXF_I32, SHAPE(BYTES / 4));
    axf_tensor *resident = tensor_filled(BYTES / 4, 3);
    access_set(shared, PROT_NONE);
    MUST(axf_copy(shared, resident, NULL)); // pins it
    MUST(axf_fill(resident, &(int32_t){5}, NULL));
    marks_clear();
    MUST(axf_copy(shared, resident, NULL));
    MUST(axf_fill(resident, &(int32_t){0}, NULL));
    MUST(axf_copy(resident, shared, NULL));
    marks_check("a copy");
    cr_expect(tensor_sum(resident) == 5.0L * BYTES / 4);
    axf_tensor_release(resident);
    axf_tensor_release(shared);
}

SERVICE_TEST(a_large_shared_result_is_not_copied_on_the_host)
{
    // Overlapping rows keep the input far smaller than the result.
    int64_t count = BYTES / 8, wrong = 0;
    axf_tensor *base = tensor_make(service.device, AXF_U8, SHAPE(count / 4 + 128)), *input;
    axf_tensor *output = tensor_make(NULL, AXF_U64, SHAPE(8, count / 8));
    axf_view pairs = {
        .dtype = AXF_U8, .rank = 3, .shape = {8, count / 8, 2}, .strides = {16, 2, 1}};
    MUST(axf_tensor_from_view(&input, base, &pairs));
    axf_reduce_options options = {.size = sizeof options,
                                  .axes = (int[]){2},
                                  .axis_count = 1,
                                  .device = service.device,
                                  .outputs = &output};
    access_set(output, PROT_NONE);
    MUST(axf_reduce(NULL, input, (axf_op[]){AXF_SUM}, 1, &options, NULL)); // pins it
    MUST(axf_fill(base, &(uint8_t){3}, NULL));
    marks_clear();
    MUST(axf_reduce(NULL, input, (axf_op[]){AXF_SUM}, 1, &options, NULL));
    marks_check("a reduction");

    access_set(output, PROT_READ);
    const uint64_t *sums = axf_tensor_data(output);
    for (int64_t i = 0; i < count; i++)
        wrong += sums[i] != 6;
    cr_expect_eq(wrong, 0);
    axf_tensor_release(output);
    axf_tensor_release(input);
    axf_tensor_release(base);
}
