// What precedes the elements of a .npy file, wherever that lies: a file, a pipe or an archive.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

// Stores exactly the `size` bytes from `offset`. The calls follow on from one another.
typedef bool npy_read_function(void *bytes, void *context, int64_t offset, size_t size,
                               struct failure *failure);

// The view's offset is the size of all that was read, and `bytes` that of the elements. `stated` is
// 0, or the dtype that a void type hides.
bool npy_layout_read(axf_view *view, int64_t *bytes, npy_read_function *read, void *context,
                     axf_dtype stated, struct failure *failure);
