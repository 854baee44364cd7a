// Tables of benchmark cases: tab-separated name, op, dtype, shape and axes, under that header.
// `op` is "stats" or a list of operations that take no parameter, bins or second input; `axes` is a
// list or "all".
#pragma once

#include "tests/support/trial.h"

struct bench_case {
    char name[64];
    struct trial trial; // packed, and without data
};

// Returns the cases for the caller to free, or exits with a message that names the line.
struct bench_case *table_read(size_t *count, const char *path);

// Prints cases of `min_bytes` to four times that. Operations, dtypes, ranks 1 to 5 and non-empty
// sets of axes are drawn uniformly, and extents log-uniformly.
void table_print_random(int64_t count, uint64_t seed, int64_t min_bytes);
