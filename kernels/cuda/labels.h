// What the engine asks of a CUDA device about labels, before it is open. Plain C, with no CUDA.
#pragma once

#include "kernels/devices/launch.h"
#include "kernels/plan/grouping.h"

// Where the parts of a sort lie in its scratch memory: see sort_params. Those that a chunk lacks
// are at -1.
struct sort_layout {
    int64_t keys[2];
    int64_t order[2];
    int64_t starts;
    int64_t offsets[ELEMENT_ROLES];
    int64_t indices;
    int64_t bytes;
};

void sort_layout_init(struct sort_layout *layout, const struct grouping *grouping,
                      const struct launch *launch);

// As the device's class has them. `shared_bytes` are the most that a block may ask for.
int64_t cuda_sort_bytes(const struct launch *launch);
bool cuda_sums_groups(int *element_bytes, const struct plan *plan, int64_t group_count,
                      int shared_bytes);

// Of one output's part of the table of a block that sums by label.
int64_t group_table_bytes(enum dtype dtype, int64_t group_count);
// The low bits of a label, which number the rows of a partition's table.
int partition_shift(int64_t group_count);
int64_t partition_table_bytes(enum dtype dtype, int64_t group_count);
// The outputs that lie between two neighbouring elements of one.
int64_t plan_near_outputs(const struct plan *plan);
