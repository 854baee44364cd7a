// The property tests' routes for the embedded engine: every tensor is in this process's memory. On
// a GPU they lie on two streams by turns, so that the engine must order each call with both.
#include "tests/integration/support/routes.h"

#include "tests/support/import.h"
#include "tests/support/memory.h"

enum {
    KEPT = 2 * OP_END, // more than one case holds at a time
    MAX_SKEW = 64
};

const char *route_name(enum route route)
{
    return route == ROUTE_RESIDENT ? "device" : route == ROUTE_SHARED ? "skewed" : "host";
}

// A tensor does not own what it wraps, so memory is freed a good while later.
static char *memory_lend(size_t size, bool on_gpu)
{
    static void *kept[2][KEPT];
    static size_t counts[2];
    void **oldest = &kept[on_gpu][counts[on_gpu]++ % KEPT];
    if (*oldest)
        (on_gpu ? gpu_free : free)(*oldest);
    return *oldest = on_gpu ? gpu_allocate(size + 1) : memory_take((int64_t)size + 1, 1);
}

static axf_tensor *copy_wrap(const void *bytes, size_t size, const axf_view *view, bool on_gpu,
                             size_t skew)
{
    static void *streams[2];
    static int turn;
    axf_wrap_options options = {.size = sizeof options, .flags = AXF_WRAP_WRITABLE};
    if (on_gpu) {
        turn = !turn;
        options.flags |= AXF_WRAP_CUDA;
        options.stream = streams[turn] = streams[turn] ? streams[turn] : gpu_stream_create();
    }
    axf_tensor *base, *tensor;
    axf_view flat;
    MUST(axf_view_init(&flat, AXF_U8, SHAPE((int64_t)size)));
    MUST(axf_tensor_wrap(&base, service.client, memory_lend(size + skew, on_gpu) + skew, size,
                         &flat, &options));
    MUST(axf_upload(base, bytes, size, NULL));
    MUST(axf_tensor_from_view(&tensor, base, view));
    axf_tensor_release(base);
    return tensor;
}

static bool service_has_gpu(void)
{
    return strcmp(service.device, "cpu") != 0;
}

axf_tensor *route_open(enum route route, const struct trial *trial)
{
    if (!trial->data)
        return NULL;
    const axf_view view = request_view(&trial->view);
    const size_t size = (size_t)trial->bytes;
    if (route == ROUTE_RESIDENT)
        return copy_wrap(trial->data, size, &view, service_has_gpu(), 0);
    if (route == ROUTE_SHARED) // at an address of any alignment
        return copy_wrap(trial->data, size, &view, false, size % MAX_SKEW);
    axf_tensor *tensor;
    MUST(axf_tensor_from_memory(&tensor, service.client, trial->data, size, &view));
    return tensor;
}

axf_tensor *route_output(axf_dtype dtype, int rank, const int64_t *shape)
{
    axf_view view;
    MUST(axf_view_init(&view, dtype, rank, shape));
    size_t size = axf_dtype_size(dtype);
    for (int axis = 0; axis < rank; axis++)
        size *= (size_t)shape[axis];
    void *dirt = memset(memory_take((int64_t)size + 1, 1), 0x55, size);
    axf_tensor *output = copy_wrap(dirt, size, &view, service_has_gpu(), 0);
    free(dirt);
    return output;
}
