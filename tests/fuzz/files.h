// What the targets for client/formats share.
#pragma once

#include "client/jobs/inputs/inputs.h"
#include "tests/fuzz/fuzz.h"

// Whether the daemon would take the view over a buffer of `size` bytes.
bool view_fits(const axf_view *view, int64_t size);

// Opens an input and decodes all that it holds. Every refusal must give a cause, no descriptor may
// leak, and a tensor that is read in place must lie within `size` bytes.
void input_exercise(const char *path, int64_t size, const struct input_options *options);
// The same for a file of these bytes, unless it is HDF5, FITS or TIFF.
void file_exercise(const char *name, const uint8_t *data, size_t size,
                   const struct input_options *options);
// And for a pipe, as far as they fit in one.
void pipe_exercise(const uint8_t *data, size_t size, const struct input_options *options);
