#include "client/python/core/mapping.h"

#include "client/common/shape.h"
#include "client/embedded/driver.h"

#include <stdatomic.h>
#include <string.h>

// From cuda.h, which a build without CUDA does not have.
enum {
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3
};

static atomic_int mapping_counts[MAX_GPUS], mapping_total;

bool gpu_find_exported(int *ordinal, const axf_export *exported, struct error *error)
{
    int count;
    if (!gpus_count(&count, error))
        return false;
    for (*ordinal = 0; *ordinal < count; ++*ordinal) {
        unsigned char uuid[UUID_BYTES];
        if (!gpu_identify(uuid, *ordinal, error))
            return false;
        if (memcmp(uuid, exported->uuid, sizeof uuid) == 0)
            return true;
    }
    return error_set(error, STATUS_NO_DEVICE,
                     "this process cannot see the daemon's %s; check CUDA_VISIBLE_DEVICES",
                     exported->device);
}

static bool memory_map(struct mapping *mapping, struct error *error)
{
    struct access access = {CU_MEM_LOCATION_TYPE_DEVICE, mapping->ordinal,
                            CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    uint64_t address;
    if (!DRIVER_CALL(error, cuMemAddressReserve, &address, mapping->size, 0, 0, 0))
        return false;
    if (DRIVER_CALL(error, cuMemMap, address, mapping->size, 0, mapping->handle, 0)) {
        if (DRIVER_CALL(error, cuMemSetAccess, address, mapping->size, &access, 1)) {
            mapping->address = address;
            mapping_counts[mapping->ordinal]++;
            mapping_total++;
            return true;
        }
        driver.cuMemUnmap(address, mapping->size);
    }
    driver.cuMemAddressFree(address, mapping->size);
    return false;
}

bool mapping_open(struct mapping *mapping, const axf_export *exported, struct error *error)
{
    *mapping = (struct mapping){.size = exported->size};
    if (!gpu_find_exported(&mapping->ordinal, exported, error))
        return false;
    if (view_count_elements(&exported->view) == 0)
        return true;
    if (!context_enter(mapping->ordinal, error))
        return false;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes the descriptor so
    void *descriptor = (void *)(intptr_t)exported->descriptor;
    bool mapped = DRIVER_CALL(error, cuMemImportFromShareableHandle, &mapping->handle, descriptor,
                              CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    if (mapped && !memory_map(mapping, error)) {
        driver.cuMemRelease(mapping->handle);
        mapped = false;
    }
    context_leave();
    return mapped;
}

void mapping_close(const struct mapping *mapping)
{
    if (!mapping->address)
        return;
    // It fails in a child, and once the driver has shut down. The process's end then takes the
    // mapping.
    struct error ignored;
    if (context_enter(mapping->ordinal, &ignored)) {
        // A consumer lets go of a tensor while kernels that use it are still queued.
        driver.cuCtxSynchronize();
        driver.cuMemUnmap(mapping->address, mapping->size);
        driver.cuMemAddressFree(mapping->address, mapping->size);
        driver.cuMemRelease(mapping->handle);
        context_leave();
    }
    mapping_counts[mapping->ordinal]--;
    mapping_total--;
}

bool mappings_exist(void)
{
    int count;
    struct error ignored;
    return mapping_total > 0 && gpus_count(&count, &ignored);
}

bool mappings_synchronize(struct error *error)
{
    for (int ordinal = 0; ordinal < MAX_GPUS; ordinal++) {
        if (mapping_counts[ordinal] == 0)
            continue;
        if (!context_enter(ordinal, error))
            return false;
        int result = driver.cuCtxSynchronize();
        context_leave();
        if (!driver_check(result, "cuCtxSynchronize", error))
            return false;
    }
    return true;
}
