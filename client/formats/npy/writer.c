// Writes NumPy's .npy, version 1.
#include "client/formats/npy/npy.h"

#include <inttypes.h>
#include <string.h>

static const char opening[] = "\x93NUMPY\1\0"; // the magic string and the version

enum {
    LENGTH_OFFSET = sizeof opening - 1,
    HEADER_OFFSET = LENGTH_OFFSET + 2,
    // NumPy pads its headers so that the elements start on such a boundary.
    DATA_ALIGNMENT = 64
};

size_t npy_preamble(char preamble[NPY_PREAMBLE_BYTES], const struct output_tensor *tensor)
{
    size_t used = HEADER_OFFSET;
    used += snprintf(preamble + used, NPY_PREAMBLE_BYTES - used,
                     "{'descr': '%s%s', 'fortran_order': False, 'shape': (",
                     axf_dtype_size(tensor->dtype) == 1 ? "|" : "<", npy_type_codes[tensor->dtype]);
    for (int axis = 0; axis < tensor->rank; axis++)
        used += snprintf(preamble + used, NPY_PREAMBLE_BYTES - used, "%s%" PRId64, axis ? ", " : "",
                         tensor->shape[axis]);
    used += snprintf(preamble + used, NPY_PREAMBLE_BYTES - used, "%s), }",
                     tensor->rank == 1 ? "," : "");

    size_t size = (used + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT;
    memcpy(preamble, opening, LENGTH_OFFSET);
    preamble[LENGTH_OFFSET] = (char)((size - HEADER_OFFSET) & 0xff);
    preamble[LENGTH_OFFSET + 1] = (char)((size - HEADER_OFFSET) >> 8);
    memset(preamble + used, ' ', size - used);
    preamble[size - 1] = '\n';
    return size;
}

static bool npy_lay_out(struct output *output, struct failure *failure)
{
    char preamble[NPY_PREAMBLE_BYTES];
    size_t size = npy_preamble(preamble, &output->tensors[0]);
    output->tensors[0].offset = (int64_t)size;
    return atomic_file_write(&output->file, preamble, size, 0, failure);
}

const struct writer npy_writer = {
    .extensions = {".npy"}, .single = true, .accept = output_accept_numpy, .lay_out = npy_lay_out};
