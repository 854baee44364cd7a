#include "kernels/opencl/card.h"

#include "kernels/devices/registry.h"
#include "kernels/ops/slot.h"
#include "kernels/plan/arithmetic.h"

#include <CL/cl_ext.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_PLATFORMS = 16,
    MAX_GROUP_SIZE = 256,
    MIN_LOCAL_BYTES = 32 << 10,
    UNIT_GROUPS = 8, // that a compute unit holds at once, at a guess
    TEXT_BYTES = 16 << 10,
};

static int cards_list(cl_device_id ids[BACKEND_MAX_DEVICES])
{
    static const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                           CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0, count = 0;
    if (cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    for (size_t type = 0; type < sizeof types / sizeof *types; type++) {
        for (cl_uint i = 0, found;
             i < lesser(platform_count, MAX_PLATFORMS) && count < BACKEND_MAX_DEVICES; i++)
            if (cl.GetDeviceIDs(platforms[i], types[type], BACKEND_MAX_DEVICES - count, ids + count,
                                &found) == CL_SUCCESS)
                count = (cl_uint)lesser(count + found, BACKEND_MAX_DEVICES);
    }
    return (int)count;
}

bool cards_count(int *count, struct error *error)
{
    cl_device_id ids[BACKEND_MAX_DEVICES];
    *count = 0;
    return opencl_load(error) &&
           ((*count = cards_list(ids)) > 0 ||
            error_set(error, STATUS_NO_DEVICE, "no OpenCL driver has a device"));
}

// Any property of up to 64 bits; 0 if it has none such.
static int64_t number_ask(cl_device_id id, cl_device_info property)
{
    int64_t number = 0;
    cl.GetDeviceInfo(id, property, sizeof number, &number, NULL);
    return number;
}

static const char *text_ask(char text[TEXT_BYTES], cl_device_id id, cl_device_info property)
{
    return cl.GetDeviceInfo(id, property, TEXT_BYTES, text, NULL) == CL_SUCCESS ? text : "";
}

static const char *lack_find(cl_device_id id)
{
    char text[TEXT_BYTES];
    const char *extensions = text_ask(text, id, CL_DEVICE_EXTENSIONS);
    return !strstr(extensions, "cl_khr_fp64")                             ? "f64 arithmetic"
           : !strstr(extensions, "cl_khr_int64_base_atomics")             ? "64-bit atomics"
           : !(number_ask(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM) ? "subnormal f32"
           : number_ask(id, CL_DEVICE_ADDRESS_BITS) != 64 ||
                   !number_ask(id, CL_DEVICE_ENDIAN_LITTLE)
               ? "little-endian 64-bit addresses"
           : number_ask(id, CL_DEVICE_LOCAL_MEM_SIZE) < MIN_LOCAL_BYTES ? "32 KiB of local memory"
           : !number_ask(id, CL_DEVICE_COMPILER_AVAILABLE)              ? "a compiler"
                                                                        : NULL;
}

bool card_describe(struct card *card, int ordinal, struct error *error)
{
    cl_device_id ids[BACKEND_MAX_DEVICES];
    if (ordinal >= cards_list(ids))
        return error_set(error, STATUS_NO_DEVICE, "it has gone");
    cl_device_id id = card->id = ids[ordinal];
    char text[TEXT_BYTES];
    snprintf(card->name, sizeof card->name, "%.95s", text_ask(text, id, CL_DEVICE_NAME));
    snprintf(card->driver, sizeof card->driver, "%.95s", text_ask(text, id, CL_DRIVER_VERSION));
    const char *lack = lack_find(id);
    if (lack)
        return error_set(error, STATUS_NO_DEVICE, "%s lacks %s", card->name, lack);

    cl.GetDeviceInfo(id, CL_DEVICE_UUID_KHR, sizeof card->uuid, card->uuid, NULL);
    card->is_cpu = number_ask(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
    card->has_traversals = !card->is_cpu;
    card->total_bytes = number_ask(id, CL_DEVICE_GLOBAL_MEM_SIZE);
    card->largest_buffer = number_ask(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    // Local memory holds a state for each work-item.
    const int64_t most = lesser(number_ask(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                                number_ask(id, CL_DEVICE_LOCAL_MEM_SIZE) / PASS_MAX_WORDS /
                                    (int64_t)sizeof(int64_t));
    for (card->group_size = MAX_GROUP_SIZE; card->group_size > greater(most, 1);)
        card->group_size /= 2;
    card->items = number_ask(id, CL_DEVICE_MAX_COMPUTE_UNITS) * UNIT_GROUPS * card->group_size;
    return true;
}
