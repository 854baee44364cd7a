#include "kernels/opencl/api.h"

#include <dlfcn.h>

struct opencl_calls cl;

bool opencl_load(struct error *error)
{
    static bool loaded;
    if (loaded)
        return true;
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, STATUS_NO_DEVICE, "there is no OpenCL loader, libOpenCL.so.1");
#define X(name)                                             \
    if (!(*(void **)&cl.name = dlsym(library, "cl" #name))) \
        return error_set(error, STATUS_NO_DEVICE, "the OpenCL loader is older than version 1.2");
    OPENCL_CALL_LIST(X)
#undef X
    return loaded = true;
}
