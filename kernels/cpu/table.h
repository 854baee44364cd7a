// Adds a launch's slices to a table whose rows can be merged, as those of a weighted histogram and
// of top-k can. Where outputs are few, tasks share them out by filling cleared rows of their own.
#pragma once

#include "kernels/cpu/slices.h"
#include "kernels/devices/pool.h"

struct table_job {
    const struct cpu_path *path;
    const struct launch *launch;
    int64_t *rows; // one for each output, at its place
    int64_t row_words;
    void (*add)(const struct table_job *job, int64_t *row, const struct slice *slice);
    void (*merge)(const struct table_job *job, int64_t *row, const int64_t *other);
};

// Returns 0 or ENOMEM.
int table_fill(const struct table_job *job, struct pool *pool);
