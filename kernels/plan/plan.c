#include "kernels/plan/plan.h"

// A broadcast axis sorts last: it repeats all that lies within it.
static bool axis_is_nearer(const struct plan_axis *axis, const struct plan_axis *other)
{
    return axis->stride != 0 && (other->stride == 0 || axis->stride < other->stride);
}

void plan_insert(struct plan *plan, struct plan_axis axis)
{
    if (axis.stride < 0) {
        *(axis.reduced ? &plan->first_index : &plan->first_output) += (axis.extent - 1) * axis.step;
        axis.step = -axis.step;
        for (enum role role = 0; role < ROLE_COUNT; role++) {
            plan->offsets[role] += (axis.extent - 1) * axis.strides[role];
            axis.strides[role] = -axis.strides[role];
        }
    }
    int place = plan->rank++;
    for (; place > 0 && axis_is_nearer(&axis, &plan->axes[place - 1]); place--)
        plan->axes[place] = plan->axes[place - 1];
    plan->axes[place] = axis;
}

static bool stride_continues(int64_t inner, int64_t extent, int64_t outer)
{
    int64_t span;
    return !__builtin_mul_overflow(inner, extent, &span) && outer == span;
}

static bool axis_continues(const struct plan_axis *inner, const struct plan_axis *outer)
{
    bool continues = inner->reduced == outer->reduced && outer->step == inner->step * inner->extent;
    for (enum role role = 0; role < ROLE_COUNT && continues; role++)
        continues = stride_continues(inner->strides[role], inner->extent, outer->strides[role]);
    return continues;
}

static void plan_fuse(struct plan *plan)
{
    int rank = 0;
    for (int i = 0; i < plan->rank; i++) {
        if (rank > 0 && axis_continues(&plan->axes[rank - 1], &plan->axes[i]))
            plan->axes[rank - 1].extent *= plan->axes[i].extent;
        else
            plan->axes[rank++] = plan->axes[i];
    }
    plan->rank = rank;
}

void plan_build_empty(struct plan *plan, enum dtype dtype, int64_t outputs)
{
    *plan = (struct plan){
        .dtype = dtype,
        .rank = 2,
        .axes = {{.extent = outputs, .step = 1}, {.extent = 0, .reduced = true}},
    };
}

static int64_t view_outputs(const struct view *view, uint32_t reduced_axes)
{
    uint64_t outputs = 1; // may wrap on its way to 0
    for (int i = 0; i < view->rank; i++)
        if (!(reduced_axes >> i & 1))
            outputs *= (uint64_t)view->shape[i];
    return (int64_t)outputs;
}

void plan_build(struct plan *plan, const struct view *view, uint32_t reduced_axes, bool indexed)
{
    static const int64_t origin[VIEW_MAX_RANK];
    plan_build_block(plan, (const struct view *[ROLE_COUNT]){view}, reduced_axes, indexed, origin,
                     view->shape);
}

void plan_build_block(struct plan *plan, const struct view *const operands[ROLE_COUNT],
                      uint32_t reduced_axes, bool indexed, const int64_t *origin,
                      const int64_t *whole)
{
    const struct view *view = operands[ROLE_INPUT];
    for (int i = 0; i < view->rank; i++) {
        if (view->shape[i] == 0) {
            plan_build_empty(plan, view->dtype, view_outputs(view, reduced_axes));
            return;
        }
    }
    *plan = (struct plan){
        .dtype = view->dtype,
        .swapped = view->swapped && dtype_size(view->dtype) > 1,
    };
    for (enum role role = 0; role < ROLE_COUNT; role++)
        plan->offsets[role] = operands[role] ? operands[role]->offset : 0;
    int64_t output_step = 1;
    int64_t index_step = indexed;
    for (int i = view->rank - 1; i >= 0; i--) {
        bool reduced = reduced_axes >> i & 1;
        int64_t *step = reduced ? &index_step : &output_step;
        *(reduced ? &plan->first_index : &plan->first_output) += origin[i] * *step;
        struct plan_axis axis = {.extent = view->shape[i], .step = *step, .reduced = reduced};
        for (enum role role = 0; role < ROLE_COUNT; role++)
            axis.strides[role] = operands[role] ? operands[role]->strides[i] : 0;
        if (axis.extent > 1)
            plan_insert(plan, axis);
        if (i > 0)
            *step *= whole[i];
    }
    plan_fuse(plan);
}

static int64_t plan_count(const struct plan *plan, bool reduced)
{
    int64_t count = 1;
    for (int i = 0; i < plan->rank; i++)
        if (plan->axes[i].reduced == reduced)
            count *= plan->axes[i].extent;
    return count;
}

int64_t plan_outputs(const struct plan *plan)
{
    return plan_count(plan, false);
}

int64_t plan_length(const struct plan *plan)
{
    return plan_count(plan, true);
}

int64_t plan_bytes(const struct plan *plan)
{
    return plan_outputs(plan) * plan_length(plan) * dtype_size(plan->dtype);
}

int64_t plan_end(const struct plan *plan)
{
    int64_t end = plan->offset + dtype_size(plan->dtype);
    for (int i = 0; i < plan->rank; i++)
        end += (plan->axes[i].extent - 1) * plan->axes[i].stride;
    return end;
}

int64_t plan_output_place(const struct plan *plan, int64_t number)
{
    int64_t place = plan->first_output;
    for (int i = 0; i < plan->rank; i++) {
        if (!plan->axes[i].reduced) {
            place += number % plan->axes[i].extent * plan->axes[i].step;
            number /= plan->axes[i].extent;
        }
    }
    return place;
}

bool plan_is_native(const struct plan *plan)
{
    int64_t places = plan->offset;
    for (int i = 0; i < plan->rank; i++)
        if (plan->axes[i].extent > 1)
            places |= plan->axes[i].stride;
    return !plan->swapped && places % dtype_size(plan->dtype) == 0;
}

void plan_spread(struct plan *spread, const struct plan *plan, int64_t each)
{
    struct plan made = {.dtype = plan->dtype, .first_output = plan->first_output * each};
    if (each > 1)
        made.axes[made.rank++] = (struct plan_axis){.extent = each, .step = 1};
    for (const struct plan_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++)
        if (!axis->reduced)
            made.axes[made.rank++] =
                (struct plan_axis){.extent = axis->extent, .step = axis->step * each};
    made.axes[made.rank++] = (struct plan_axis){.reduced = true};
    *spread = made;
}

void plan_trim(struct plan *trimmed, const struct plan *plan)
{
    *trimmed = *plan;
    trimmed->rank = 0;
    for (int i = 0; i < plan->rank; i++)
        if (plan->axes[i].extent != 1)
            trimmed->axes[trimmed->rank++] = plan->axes[i];
    plan_fuse(trimmed);
    if (plan_length(trimmed) == 1)
        trimmed->axes[trimmed->rank++] = (struct plan_axis){.extent = 1, .reduced = true};
}

void plan_number_outputs(struct plan *numbered, const struct plan *plan)
{
    *numbered = *plan;
    numbered->first_output = 0;
    int64_t step = 1;
    for (int i = 0; i < plan->rank; i++) {
        if (!plan->axes[i].reduced) {
            numbered->axes[i].step = step;
            step *= plan->axes[i].extent;
        }
    }
}
