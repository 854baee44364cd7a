// What the .npz writer shares with the .npy writer.
#pragma once

#include "client/formats/output.h"

enum {
    NPY_PREAMBLE_BYTES = 512 // holds that of the longest shape
};

// Refuses the dtypes that NumPy lacks.
bool npy_accept(const struct output_tensor *tensor, struct failure *failure);
// All that precedes the elements in a version 1 file. Returns its size.
size_t npy_preamble(char preamble[NPY_PREAMBLE_BYTES], const struct output_tensor *tensor);
