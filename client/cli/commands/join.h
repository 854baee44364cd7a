// `reduce` with --concat or --save-state: all the operands' tensors as one. Each operand is closed
// before the next is opened, and the first failure ends the work.
#pragma once

#include "client/cli/work/results.h"

bool join_run(struct results *results, const char *const *operands, int count);
