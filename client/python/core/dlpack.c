#include "client/python/core/dlpack.h"

uint8_t dl_code(axf_dtype dtype)
{
    static const uint8_t of_kinds[] = {
        [KIND_SIGNED] = 0, [KIND_UNSIGNED] = 1, [KIND_FLOAT] = 2, [KIND_BOOL] = 6};
    static const uint8_t own[DTYPE_END] = {[AXF_BF16] = 4, [AXF_F8E4M3] = 10, [AXF_F8E5M2] = 12};
    return own[dtype] ? own[dtype] : of_kinds[dtype_kind((enum dtype)dtype)];
}

struct dl_tensor *dl_capsule_tensor(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, DL_CAPSULE))
        return &((struct dl_managed *)PyCapsule_GetPointer(capsule, DL_CAPSULE))->tensor;
    struct dl_versioned *versioned = PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE)
                                         ? PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE)
                                         : NULL;
    if (versioned && versioned->major == DL_MAJOR)
        return &versioned->tensor;
    status_raise(AXF_ERROR_UNSUPPORTED, "the tensor's capsule is not one of DLPack 1");
    return NULL;
}
