// Reductions on the CPU. Results do not depend on the number of threads.
#pragma once

#include "kernels/devices/launch.h"
#include "kernels/devices/pool.h"
#include "kernels/ops/reduction.h"
#include "kernels/plan/packing.h"
#include "kernels/plan/tiling.h"

// The kernels for one instruction set.
struct cpu_path;

// `name` is "avx512", "avx2" or "portable", or NULL for the best that this processor has. Returns
// NULL for a path that is unknown or that the processor lacks.
const struct cpu_path *cpu_path_find(const char *name);
const char *cpu_path_name(const struct cpu_path *path);

// How to cut a plan into chunks for cpu_reduce.
extern const struct tiling_limits cpu_chunk_limits;

// Reduces one chunk of any alignment and byte order, reading a file's bytes once. It takes a little
// over 2 MiB of the caller's stack. `pool` may be NULL. Returns 0, ENOMEM or packing_read's error.
int cpu_reduce(const struct cpu_path *path, struct pool *pool, const struct reduction *reduction,
               const struct plan *chunk, const struct source *source, const struct target *target);

// Runs a launch, under the same terms. Returns 0 or ENOMEM.
int cpu_launch(const struct cpu_path *path, struct pool *pool, const struct launch *launch);
