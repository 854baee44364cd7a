// The public calls that are only for the embedded engine, and what names of devices mean to it.
#include "client/lib/embedded.h"

#include "proto/name.h"

axf_status axf_tensor_wrap(axf_tensor **tensor, axf_client *client, void *data, size_t size,
                           const axf_view *view, const axf_wrap_options *options)
{
    axf_wrap_options chosen;
    if (!call_begin_making((void *)tensor, client, NULL) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !flags_check(chosen.flags, AXF_WRAP_WRITABLE | AXF_WRAP_CUDA, "the memory", &client->error))
        return call_end(client, false);
    if (chosen.flags && !embedded)
        return CALL_REFUSE(client, STATUS_UNSUPPORTED,
                           "libaxfold neither writes the caller's memory nor reads a GPU's; link "
                           "with libaxfold-embedded");
    if ((!data && size > 0) || size >= ENDLESS)
        return CALL_REFUSE(client, STATUS_INVALID, "there cannot be %zu bytes at that address",
                           size);
    if (!view_check_given(view, (int64_t)size, &client->error))
        return call_end(client, false);
    struct buffer *buffer = buffer_borrow(client, data, (int64_t)size);
    if (buffer)
        buffer->writable = chosen.flags & AXF_WRAP_WRITABLE;
    if (buffer && chosen.flags & AXF_WRAP_CUDA) {
        buffer->kind = BUFFER_GPU;
        buffer->data = NULL;
        buffer->gpu = (struct own_gpu){data, chosen.ordinal, chosen.stream};
    }
    return tensor_call_end(tensor, client, buffer, view, NULL);
}

int axf_threads_get(void)
{
    return embedded ? embedded->threads_get() : 1;
}

void axf_threads_set(int count)
{
    if (embedded)
        embedded->threads_set(count);
}

bool device_is_host(const char *name)
{
    struct device_name parsed;
    struct error ignored;
    return !name || (device_name_parse(&parsed, name, &ignored) && parsed.backend <= BACKEND_cpu);
}

bool device_check_own(const char *name, int ordinal, struct error *error)
{
    struct device_name parsed = {BACKEND_AUTO, -1};
    if (name && !device_name_parse(&parsed, name, error))
        return false;
    return parsed.backend == BACKEND_AUTO ||
           (parsed.backend == BACKEND_cuda && (parsed.ordinal < 0 || parsed.ordinal == ordinal)) ||
           error_set(error, STATUS_INVALID,
                     "a tensor is on cuda:%d, but the request names %s: copy it there first",
                     ordinal, name);
}
