// What precedes the elements of a .npy file, wherever that lies: a file, a pipe or an archive.
#pragma once

#include "client/formats/npy/header.h"

// Stores exactly the `size` bytes from `offset`. The calls follow on from one another.
typedef bool npy_read_function(void *bytes, void *context, int64_t offset, size_t size,
                               struct failure *failure);

// The view's offset is the size of all that was read. `stated` is as for npy_header_parse.
bool npy_layout_read(struct npy_layout *layout, npy_read_function *read, void *context,
                     axf_dtype stated, struct failure *failure);
