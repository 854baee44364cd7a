// The launches that have files of their own. cpu_launch chooses among them.
#pragma once

#include "kernels/cpu/path.h"
#include "kernels/cpu/reduce.h"

// These return 0 or ENOMEM.
int cpu_reduce_operands(const struct cpu_path *path, struct pool *pool,
                        const struct launch *launch);
int cpu_count(const struct cpu_path *path, struct pool *pool, const struct launch *launch);

void cpu_rank(struct pool *pool, const struct launch *launch);
void cpu_select(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
