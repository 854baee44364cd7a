#include "kernels/plan/grouping.h"

#include "kernels/plan/arithmetic.h"

enum {
    PART_ALIGNMENT = 64,
    SHORT_LINE = 16,      // positions, which would not repay finding where they lie
    WIDE_ROW_BYTES = 256, // whose copy repays a call
    LEAST_COUNTERS = 64 << 10,
};

static bool axis_is_shared(const struct plan_axis *axis)
{
    return !axis->reduced && (axis->extent == 1 || axis->strides[ROLE_LABELS] == 0);
}

bool plan_varies_labels(const struct plan *plan)
{
    bool varies = false;
    for (int i = 0; i < plan->rank; i++)
        varies |= !plan->axes[i].reduced && !axis_is_shared(&plan->axes[i]);
    return varies;
}

static bool axis_is_row(const struct plan_axis *axis, enum dtype dtype)
{
    return axis_is_shared(axis) && axis->stride == dtype_size(dtype);
}

bool plan_has_wide_rows(const struct plan *plan)
{
    const struct plan_axis *axes = plan->axes;
    bool wide = plan->rank > 0 && axis_is_row(axes, plan->dtype) &&
                axes->extent * axes->stride >= WIDE_ROW_BYTES;
    for (int i = 0; i < plan->rank; i++)
        for (enum role role = ROLE_INPUT + 1; role < ELEMENT_ROLES; role++)
            wide &= !axis_is_shared(&axes[i]) || axes[i].strides[role] == 0;
    return wide;
}

static void axes_swap(struct plan_axis *axis, struct plan_axis *other)
{
    const struct plan_axis kept = *axis;
    *axis = *other;
    *other = kept;
}

// The reduced axes change places among themselves.
static void axes_order_by_index(struct plan *plan)
{
    struct plan_axis *const end = plan->axes + plan->rank;
    for (struct plan_axis *axis = plan->axes; axis < end; axis++) {
        if (!axis->reduced || axis->step >= 0)
            continue;
        plan->first_index += (axis->extent - 1) * axis->step;
        axis->step = -axis->step;
        for (enum role role = 0; role < ROLE_COUNT; role++) {
            plan->offsets[role] += (axis->extent - 1) * axis->strides[role];
            axis->strides[role] = -axis->strides[role];
        }
    }
    for (struct plan_axis *axis = plan->axes; axis < end; axis++)
        for (struct plan_axis *later = axis + 1; later < end; later++)
            if (axis->reduced && later->reduced && later->step < axis->step)
                axes_swap(axis, later);
}

static void axes_lengthen_line(struct plan *plan)
{
    for (int i = 1; i < plan->rank && plan->axes[0].extent < SHORT_LINE; i++)
        if (plan->axes[i].extent > plan->axes[0].extent)
            axes_swap(&plan->axes[0], &plan->axes[i]);
}

void grouping_divide(struct grouping *grouping, const struct plan *chunk, int64_t group_count)
{
    struct plan trimmed;
    plan_trim(&trimmed, chunk);
    *grouping = (struct grouping){.group_count = group_count,
                                  .positions = trimmed,
                                  .shared.dtype = chunk->dtype,
                                  .shared_nearest = axis_is_shared(&trimmed.axes[0])};
    struct plan *positions = &grouping->positions;
    positions->rank = 0;
    for (const struct plan_axis *axis = trimmed.axes; axis < trimmed.axes + trimmed.rank; axis++) {
        struct plan *part = axis_is_shared(axis) ? &grouping->shared : positions;
        part->axes[part->rank++] = *axis;
    }
    for (int i = 0; i < chunk->rank; i++)
        grouping->indexed |= chunk->axes[i].reduced && chunk->axes[i].step != 0;
    if (grouping->indexed)
        axes_order_by_index(positions);
    grouping->position_count = plan_outputs(positions) * plan_length(positions);
    grouping->shared_count = plan_outputs(&grouping->shared);
    grouping->key_count = plan_outputs(positions) * group_count;
}

static int64_t scratch_take(struct grouping *grouping, int64_t count, int64_t size)
{
    const int64_t offset = grouping->bytes;
    grouping->bytes += round_up(count * size, PART_ALIGNMENT);
    return offset;
}

static void operand_lay_out(struct grouping *grouping, enum role role, int size, bool lists_rows)
{
    const bool shared_nearest = grouping->shared_nearest;
    bool varies = role == ROLE_INPUT;
    for (int i = 0; i < grouping->shared.rank; i++)
        varies |= grouping->shared.axes[i].strides[role] != 0;
    const int64_t copies = varies ? grouping->shared_count : 1;
    const int64_t elements = grouping->position_count * copies;
    // A chunk at a far edge may have only one element of each row.
    const struct plan_axis *nearest = grouping->shared.axes;
    const int64_t width =
        shared_nearest && axis_is_row(nearest, grouping->shared.dtype) ? nearest->extent : 1;
    grouping->operands[role] = (struct sorted_operand){
        .size = size,
        .offset = lists_rows ? scratch_take(grouping, elements / width, sizeof(char *))
                             : scratch_take(grouping, elements, size),
        .row_bytes = lists_rows ? width * size : 0,
        .stride = shared_nearest ? copies * size : size,
        .shared_stride = !varies          ? 0
                         : shared_nearest ? size
                                          : grouping->position_count * size};
}

void grouping_init(struct grouping *grouping, const struct plan *chunk,
                   const enum dtype dtypes[ELEMENT_ROLES], int64_t group_count, bool lists_rows)
{
    grouping_divide(grouping, chunk, group_count);
    if (!grouping->indexed)
        axes_lengthen_line(&grouping->positions);
    const int64_t count = grouping->position_count;

    // More counters than positions would take longer to add up than the sort does.
    grouping->counter_pitch = round_up(grouping->key_count + 1, COUNTERS_ALIGNMENT);
    const int64_t counters = greater(greater(count, LEAST_COUNTERS), grouping->counter_pitch);
    grouping->counter_rows = counters / grouping->counter_pitch;
    grouping->keys_offset = scratch_take(grouping, count, sizeof(int32_t));
    grouping->starts_offset = scratch_take(grouping, grouping->key_count + 1, sizeof(uint32_t));
    grouping->counters_offset = scratch_take(grouping, counters, sizeof(uint32_t));
    grouping->indices_offset =
        grouping->indexed ? scratch_take(grouping, count, sizeof(int64_t)) : -1;
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        if (dtypes[role])
            operand_lay_out(grouping, role, dtype_size(dtypes[role]),
                            lists_rows && role == ROLE_INPUT);
}

int64_t grouping_place(const struct grouping *grouping, int64_t key)
{
    const int64_t groups = grouping->group_count;
    return plan_output_place(&grouping->positions, key / groups) * groups + key % groups;
}
