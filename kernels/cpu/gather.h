// Gathering copies columns that lie anywhere into rows of neighbours, in this machine's byte order.
#pragma once

#include "kernels/plan/plan.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    GATHER_MAX_ROWS = 128,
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

// How many columns of so many rows fit GATHER_BYTES. A multiple of 16.
int gather_max_columns(int rows, int size);

// The end of what a plan with elements reads from one of its operands, or NULL for no tensor.
const char *gather_operand_end(const char *data, const struct plan *plan, enum role role, int size);

// Fills rows of gather->columns elements, laid end to end.
void gather_run(char *restrict rows, const struct gather *gather);
