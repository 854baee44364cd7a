// The header of a .npy file: a Python dictionary of 'descr', 'fortran_order' and 'shape'.
#pragma once

#include "client/common/failure.h"
#include "client/include/axfold.h"

struct npy_layout {
    axf_view view;   // packed
    int64_t bytes;   // of the elements
    bool numberless; // it was refused for holding strings or dates
};

// `text` is untrusted and needs no terminator. `stated` is 0, or the dtype that a void type hides.
bool npy_header_parse(struct npy_layout *layout, const char *text, size_t size, axf_dtype stated,
                      struct failure *failure);

// NumPy's code for a dtype, such as "f4", without the byte order. NULL if it has none.
extern const char *const npy_type_codes[DTYPE_END];
