// Lends a mapping through DLPack. Each loan has a mapping of its own and holds nothing of Python's,
// so its deleter needs no interpreter: a consumer may call it from any thread, even during exit.
#include "client/python/shim/shim.h"

#include <stdlib.h>

// The layouts of DLPack 1.1, which is newer than the header that distributions have.
enum {
    DL_MAJOR = 1,
    DL_MINOR = 1,
    DL_CUDA = 2,
    DL_IS_COPIED = 1 << 1
};

struct dl_tensor {
    uint64_t data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; // in elements
    uint64_t byte_offset;
};

struct dl_managed {
    struct dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_managed *self);
};

struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    struct dl_tensor tensor;
};

struct loan {
    struct dl_managed managed; // the consumer gets one of these two
    struct dl_versioned versioned;
    struct mapping mapping;
    int64_t shape[AXF_MAX_RANK];
    int64_t strides[AXF_MAX_RANK];
};

static void loan_end(struct loan *loan)
{
    mapping_close(&loan->mapping);
    free(loan);
}

static void managed_delete(struct dl_managed *self)
{
    loan_end(self->context);
}

static void versioned_delete(struct dl_versioned *self)
{
    loan_end(self->context);
}

static bool view_suits_dlpack(const axf_view *view, int64_t width)
{
    bool suits = (view->byte_order != AXF_BIG_ENDIAN || width == 1) && view->offset % width == 0;
    for (int axis = 0; axis < view->rank; axis++)
        suits = suits && view->strides[axis] % width == 0;
    return suits;
}

bool axp_dlpack_create(void **managed, const axf_export *exported, uint8_t code, bool versioned,
                       bool copied, struct failure *failure)
{
    const axf_view *view = &exported->view;
    int64_t width = (int64_t)axf_dtype_size(view->dtype);
    if (!view_suits_dlpack(view, width))
        return failure_set(failure, "DLPack cannot describe swapped or unaligned elements");
    struct loan *loan = calloc(1, sizeof *loan);
    if (!loan)
        return failure_set(failure, "out of memory");
    if (!mapping_open(&loan->mapping, exported, failure)) {
        free(loan);
        return false;
    }
    for (int axis = 0; axis < view->rank; axis++) {
        loan->shape[axis] = view->shape[axis];
        loan->strides[axis] = view->strides[axis] / width;
    }
    // The offset goes into the address, since some consumers ignore byte_offset.
    uint64_t address = loan->mapping.address;
    struct dl_tensor tensor = {.data = address ? address + (uint64_t)view->offset : 0,
                               .device_type = DL_CUDA,
                               .device_id = loan->mapping.ordinal,
                               .rank = (int32_t)view->rank,
                               .code = code,
                               .bits = (uint8_t)(8 * width),
                               .lanes = 1,
                               .shape = loan->shape,
                               .strides = loan->strides};
    loan->managed = (struct dl_managed){tensor, loan, managed_delete};
    loan->versioned = (struct dl_versioned){
        DL_MAJOR, DL_MINOR, loan, versioned_delete, copied ? DL_IS_COPIED : 0, tensor};
    *managed = versioned ? (void *)&loan->versioned : (void *)&loan->managed;
    return true;
}

const char *axp_dlpack_name(bool versioned)
{
    return versioned ? "dltensor_versioned" : "dltensor";
}

// A consumer renames the capsule that it takes, and calls the deleter itself.
void axp_dlpack_drop(void *capsule)
{
    if (interpreter.capsule_is_valid(capsule, axp_dlpack_name(true)))
        versioned_delete(interpreter.capsule_pointer(capsule, axp_dlpack_name(true)));
    else if (interpreter.capsule_is_valid(capsule, axp_dlpack_name(false)))
        managed_delete(interpreter.capsule_pointer(capsule, axp_dlpack_name(false)));
}
