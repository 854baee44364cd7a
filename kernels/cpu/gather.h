// Gathering copies columns that lie anywhere into rows of neighbours, in this machine's byte order.
#pragma once

#include "kernels/cpu/path.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    GATHER_ROW_BYTES = 32, // a narrower row is copied element by element
    GATHER_SPARE_BYTES = 16,
    GATHER_BYTES = 16 * 1024, // stays in the first-level cache
};

struct gather {
    const char *elements;
    const int64_t *column_offsets;
    int64_t row_stride;
    int columns;
    int rows;
    int size; // of an element
    bool swapped;
    const char *end; // of what may be read; NULL allows GATHER_SPARE_BYTES beyond any element
};

// The end of what a plan with elements reads from one of its operands, or NULL for no tensor.
const char *gather_operand_end(const char *data, const struct plan *plan, enum role role, int size);

// Fills rows of gather->columns elements, laid end to end.
void gather_run(char *restrict rows, const struct cpu_path *path, const struct gather *gather);
