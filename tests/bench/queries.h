// A case of axfold-bench-queries. Each operand is packed, has the input's shape, and repeats a
// block of PERIOD elements. A slice is either shorter than that or whole periods.
#pragma once

#include "tests/bench/measure.h"

struct blocks {
    const void *input, *mask, *other; // the last two may be NULL
    enum dtype other_dtype;
};

// Whether one output of a matrix is right, whose reduced axis is the first or the second.
// `results` holds that output's bytes for each operation.
bool query_check_output(const struct query *query, const struct blocks *blocks, int64_t output,
                        void *const *results);

// Times the sums by label whose names match, against a floor of `rate` bytes a second, and returns
// how many there are.
int groups_measure(const struct bench *bench, const char *match, int64_t size, double rate);
