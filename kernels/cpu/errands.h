// The errands that have files of their own. cpu_run chooses among them.
#pragma once

#include "kernels/cpu/path.h"
#include "kernels/cpu/reduce.h"

// These return 0 or ENOMEM.
int errand_zip(const struct cpu_path *path, struct pool *pool, const struct errand *errand);
int errand_count(const struct cpu_path *path, struct pool *pool, const struct errand *errand);

void errand_rank(struct pool *pool, const struct errand *errand);
void errand_select(const struct cpu_path *path, struct pool *pool, const struct errand *errand);
