#include "tests/integration/support/routes.h"

#include "proto/spec.h"
#include "tests/support/trickle.h"

#include <fcntl.h>
#include <unistd.h>

const char *route_name(enum route route)
{
    return (const char *const[]){"shared", "file", "memory", "resident", "stream"}[route];
}

static axf_tensor *stream_open(const struct trial *trial, const axf_view *view)
{
    static struct trickle sources[ROLE_COUNT];
    static size_t opened;
    struct trickle *source = &sources[opened++ % ROLE_COUNT];
    // Reads end in the middle of elements.
    *source = (struct trickle){.next = trial->data, .left = (size_t)trial->bytes, .step = 65521};
    axf_tensor *tensor;
    axf_stream_options options = {
        .size = sizeof options, .read = trickle_read, .read_context = source};
    MUST(axf_tensor_from_stream(&tensor, service.client, -1, view, &options));
    return tensor;
}

axf_tensor *route_open(enum route route, const struct trial *trial)
{
    if (!trial->data)
        return NULL;
    axf_tensor *tensor;
    axf_view view = request_view(&trial->view);
    size_t bytes = (size_t)trial->bytes;
    if (route == ROUTE_STREAM) {
        tensor = stream_open(trial, &view);
    } else if (route == ROUTE_MEMORY) {
        MUST(axf_tensor_from_memory(&tensor, service.client, trial->data, bytes, &view));
    } else if (route == ROUTE_FILE) {
        file_write("input", trial->data, bytes);
        int file = open("input", O_RDONLY | O_CLOEXEC);
        MUST(axf_tensor_from_file(&tensor, service.client, file, &view, NULL));
        close(file);
        unlink("input");
    } else {
        axf_tensor *base =
            tensor_make(route == ROUTE_SHARED ? NULL : service.device, AXF_U8, SHAPE(trial->bytes));
        if (route == ROUTE_RESIDENT)
            MUST(axf_upload(base, trial->data, bytes, NULL));
        else if (bytes)
            memcpy(axf_tensor_data(base), trial->data, bytes);
        MUST(axf_tensor_from_view(&tensor, base, &view));
        axf_tensor_release(base);
    }
    return tensor;
}

axf_tensor *route_output(axf_dtype dtype, int rank, const int64_t *shape)
{
    axf_tensor *output = tensor_make(service.device, dtype, rank, shape);
    MUST(axf_fill(output, &(uint64_t){0x5555555555555555}, NULL));
    return output;
}
