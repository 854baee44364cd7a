// The header of a .npy file: a Python dictionary of 'descr', 'fortran_order' and 'shape'.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

// `text` is untrusted and needs no terminator. The view is packed, from offset 0, and `bytes` is
// the size of its elements. `stated` is 0, or the dtype that a void type hides.
bool npy_header_parse(axf_view *view, int64_t *bytes, const char *text, size_t size,
                      axf_dtype stated, struct failure *failure);

// NumPy's code for a dtype, such as "f4", without the byte order. NULL if it has none.
const char *npy_type_code(axf_dtype dtype);
