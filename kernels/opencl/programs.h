// A card's programs, which are built when they are first needed, and kept on disk for later
// processes. There is one for each dtype and accumulator, and ACCUMULATOR_none stands for a dtype's
// tables. With DTYPE_NONE that is the common one.
#pragma once

#include "kernels/opencl/card.h"

// For any thread. Returns NULL if it cannot be built.
cl_program program_get(struct card *card, enum dtype dtype, enum accumulator accumulator,
                       struct error *error);
void programs_release(struct card *card);
