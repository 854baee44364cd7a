// What precedes the elements of a .npy file, wherever that lies: a file, a pipe or an archive. Its
// header is a Python dictionary of 'descr', 'fortran_order' and 'shape'.
#pragma once

#include "client/formats/output.h"

enum {
    NPY_PREAMBLE_BYTES = 512 // holds that of the longest shape
};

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

// Stores exactly the `size` bytes from `offset`. The calls follow on from one another.
typedef bool npy_read_function(void *bytes, void *context, int64_t offset, size_t size,
                               struct failure *failure);

// The view's offset is the size of all that was read. `stated` is as for npy_header_parse.
bool npy_layout_read(struct npy_layout *layout, npy_read_function *read, void *context,
                     axf_dtype stated, struct failure *failure);

// Refuses the dtypes that NumPy lacks.
// All that precedes the elements in a version 1 file. Returns its size.
size_t npy_preamble(char preamble[NPY_PREAMBLE_BYTES], const struct output_tensor *tensor);
