// Device tensors mapped by a client that uses CUDA, and who may not map them.
#include "tests/integration/support/service.h"
#include "tests/support/import.h"
#include "tests/support/memory.h"

#include <fcntl.h>

static axf_status exportable_create(axf_tensor **tensor, const char *device, int64_t bytes)
{
    axf_tensor_options options = {
        .size = sizeof options, .device = device, .flags = AXF_TENSOR_EXPORTABLE};
    return axf_tensor_create(tensor, service.client, AXF_U8, 1, &bytes, &options, NULL);
}

static struct import tensor_import(axf_tensor *tensor)
{
    axf_export *exported;
    MUST(axf_export_get(&exported, tensor, NULL));
    cr_expect_str_eq(exported->device, "cuda:0");
    cr_expect_eq(exported->view.shape[0], axf_tensor_count(tensor));
    cr_assert_geq(exported->size, (uint64_t)axf_tensor_count(tensor));
    cr_expect_eq(fcntl(exported->descriptor, F_GETFD), FD_CLOEXEC);
    struct import import = import_open(exported);
    axf_export_release(exported);
    return import;
}

// Of the mapping's bytes, padding included, those that equal `value`.
static size_t import_count(struct import import, unsigned char value)
{
    unsigned char *bytes = memory_take((int64_t)import.size, 1);
    import_read(bytes, import, 0, import.size);
    size_t count = 0;
    for (size_t i = 0; i < import.size; i++)
        count += bytes[i] == value;
    free(bytes);
    return count;
}

static void import_fill(struct import import, unsigned char value)
{
    unsigned char *bytes = memory_take((int64_t)import.size, 1);
    import_write(import, 0, memset(bytes, value, import.size), import.size);
    free(bytes);
}

CUDA_TEST(an_export_is_the_tensor_itself)
{
    enum {
        BYTES = 3000001
    };
    axf_tensor *tensor;
    MUST(exportable_create(&tensor, "cuda", BYTES));
    struct import import = tensor_import(tensor);

    import_write(import, BYTES - 3, (unsigned char[]){1, 20, 200}, 3);
    cr_expect(tensor_sum(tensor) == 221);
    MUST(axf_fill(tensor, &(uint8_t){7}, NULL));
    cr_expect_eq(import_count(import, 7), BYTES);
    cr_expect_eq(import_count(import, 0), import.size - BYTES);
    import_close(import);
    axf_tensor_release(tensor);
}

CUDA_TEST(an_export_and_its_padding_show_no_old_bytes)
{
    for (int64_t bytes = 1; bytes < 20000000; bytes = 17 * bytes + 4) {
        for (int round = 0; round < 2; round++) {
            axf_tensor_release(tensor_filled(bytes + (1 << 20), -1));
            service_reconnect(NULL);
            axf_tensor *tensor;
            MUST(exportable_create(&tensor, "cuda", bytes));
            axf_tensor *neighbour = tensor_filled(bytes, -1);
            struct import import = tensor_import(tensor);
            cr_expect_eq(import_count(import, 0), import.size, "%lld bytes", (long long)bytes);
            import_fill(import, 0xAA);
            cr_expect(tensor_sum(neighbour) == -bytes);
            import_close(import);
            axf_tensor_release(neighbour);
            axf_tensor_release(tensor);
        }
    }
}

CUDA_TEST(an_export_outlives_its_tensor_and_is_never_reused)
{
    axf_tensor *tensor;
    MUST(exportable_create(&tensor, "cuda", 1000));
    struct import import = tensor_import(tensor);
    import_fill(import, 5);
    axf_tensor_release(tensor);
    count_await(daemon_buffer_count, 0, "buffers");

    MUST(exportable_create(&tensor, "cuda", 1000));
    MUST(axf_fill(tensor, &(uint8_t){9}, NULL));
    axf_tensor *ordinary = tensor_filled(250, 9);
    cr_expect_eq(import_count(import, 5), import.size);
    import_fill(import, 6);
    cr_expect(tensor_sum(tensor) == 9 * 1000 && tensor_sum(ordinary) == 9 * 250);
    import_close(import);
    axf_tensor_release(ordinary);
    axf_tensor_release(tensor);
}

CUDA_TEST(only_the_owner_exports)
{
    axf_tensor *tensor;
    axf_export *exported;
    user_become(USER_FIRST);
    MUST(exportable_create(&tensor, "cuda", 1000));
    axf_name_options shared = {.size = sizeof shared, .flags = AXF_NAME_SHARE};
    MUST(axf_name_set(tensor, "x", &shared, NULL));
    axf_tensor_release(tensor);

    user_become(USER_SECOND);
    MUST(axf_tensor_from_name(&tensor, service.client, "61001/x", NULL));
    REFUSED(axf_export_get(&exported, tensor, NULL), AXF_ERROR_PERMISSION, "export");
    axf_tensor_release(tensor);

    user_become(USER_FIRST);
    MUST(axf_tensor_from_name(&tensor, service.client, "x", NULL));
    MUST(axf_export_get(&exported, tensor, NULL));
    cr_expect_geq(exported->descriptor, 0);
    axf_export_release(exported);
    axf_tensor_release(tensor);
}

SERVICE_TEST(ordinary_tensors_are_not_exported)
{
    axf_export *exported;
    axf_tensor *resident = tensor_filled(10, 1), *shared = tensor_make(NULL, AXF_U8, SHAPE(10));
    REFUSED(axf_export_get(&exported, resident, NULL), AXF_ERROR_INVALID, "export");
    cr_expect_null(exported);
    REFUSED(axf_export_get(&exported, shared, NULL), AXF_ERROR_INVALID, "export");
    axf_tensor_release(shared);
    axf_tensor_release(resident);
    REFUSED(exportable_create(&resident, "cpu", 10), AXF_ERROR_UNSUPPORTED, "export");
}

SERVICE_TEST(exports_can_be_turned_off)
{
    service_restart("--no-export");
    axf_tensor *tensor;
    REFUSED(exportable_create(&tensor, service.device, 10), AXF_ERROR_PERMISSION, "export");
}
