#include "kernels/cuda/labels.h"

#include "kernels/cuda/indexed_params.h"
#include "kernels/plan/arithmetic.h"

enum {
    PART_ALIGNMENT = 256,
    // Of the elements of a block that sums by label: a step for each thread, and enough to repay
    // clearing and flushing each group's row.
    MIN_BLOCK_ELEMENTS = TOTALS_THREADS * TOTALS_ITEMS,
    MIN_GROUP_ELEMENTS = 4,
};

static int64_t part_take(struct sort_layout *layout, bool wanted, int64_t count, int64_t size)
{
    const int64_t offset = layout->bytes;
    layout->bytes += wanted ? round_up(count * size, PART_ALIGNMENT) : 0;
    return wanted ? offset : -1;
}

void sort_layout_init(struct sort_layout *layout, const struct grouping *grouping,
                      const struct launch *launch)
{
    const int64_t count = grouping->position_count;
    layout->bytes = 0;
    for (int i = 0; i < 2; i++) {
        layout->keys[i] = part_take(layout, true, count, sizeof(uint32_t));
        layout->order[i] = part_take(layout, true, count, sizeof(uint32_t));
    }
    layout->starts = part_take(layout, true, grouping->key_count + 1, sizeof(uint32_t));
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        layout->offsets[role] =
            part_take(layout, launch->operands[role].dtype, count, sizeof(int64_t));
    layout->indices = part_take(layout, grouping->indexed, count, sizeof(int32_t));
}

int64_t cuda_sort_bytes(const struct launch *launch)
{
    struct grouping grouping;
    struct sort_layout layout;
    grouping_divide(&grouping, launch->plan, launch->group_count);
    sort_layout_init(&layout, &grouping, launch);
    return layout.bytes;
}

int64_t group_table_bytes(enum dtype dtype, int64_t group_count)
{
    return (group_count + 1) * (int64_t)sizeof(uint32_t) *
           totals_row_words(dtype_kind(dtype) == KIND_FLOAT, dtype_size(dtype));
}

int64_t plan_near_outputs(const struct plan *plan)
{
    int64_t near = 1;
    for (int i = 0; i < plan->rank && !plan->axes[i].reduced; i++)
        near *= plan->axes[i].extent;
    return near;
}

int partition_shift(int64_t group_count)
{
    int shift = 0;
    while ((int64_t)PARTITIONS << shift < group_count)
        shift++;
    return shift;
}

int64_t partition_table_bytes(enum dtype dtype, int64_t group_count)
{
    return group_table_bytes(dtype, (INT64_C(1) << partition_shift(group_count)) + WARP_THREADS);
}

// Where a warp's outputs are neighbours, a sort is short and its runs are read as whole rows.
bool cuda_sums_groups(int *element_bytes, const struct plan *plan, int64_t group_count,
                      int shared_bytes)
{
    const int64_t near = plan_near_outputs(plan), length = plan_length(plan);
    *element_bytes = 0;
    if (near >= WARP_THREADS || length < MIN_BLOCK_ELEMENTS / near)
        return false;
    if (near * group_table_bytes(plan->dtype, group_count) <= shared_bytes)
        return length >= MIN_GROUP_ELEMENTS * group_count;
    *element_bytes = dtype_size(plan->dtype) + (int)sizeof(uint16_t);
    return plan_outputs(plan) == 1 && plan->axes[0].extent >= PARTITION_TILE &&
           partition_table_bytes(plan->dtype, group_count) <= shared_bytes;
}
