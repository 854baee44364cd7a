#pragma once

#include "kernels/cuda/reduce.h"

// Before its first chunk: has it shape the work as for a card of one multiprocessor, so that small
// tensors take the ways that otherwise only large ones do.
void reducer_shrink(struct cuda_reducer *reducer);
