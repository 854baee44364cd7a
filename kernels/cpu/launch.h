// The CPU's kernels. Results do not depend on the number of threads.
#pragma once

#include "kernels/cpu/path.h"
#include "kernels/devices/launch.h"
#include "kernels/devices/pool.h"
#include "kernels/plan/tiling.h"

// How to cut a plan into chunks for any launch but a copy.
extern const struct tiling_limits cpu_chunk_limits;

// Runs it at once, and takes a little over 2 MiB of the caller's stack. `pool` may be NULL. Returns
// 0 or an error for transfer_check.
int cpu_launch(const struct cpu_path *path, struct pool *pool, const struct launch *launch);

// Those among which it chooses that have files of their own.
int cpu_reduce(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
int cpu_count(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
int cpu_rank(struct pool *pool, const struct launch *launch);
int cpu_select(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
int cpu_weigh(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
int cpu_top_add(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
int cpu_top_store(struct pool *pool, const struct launch *launch);
void cpu_top_merge(struct pool *pool, const struct word_arguments *words);
// Any launch that has labels.
int cpu_grouped(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
