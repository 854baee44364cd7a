// Decides whether a plan suits the rows kernel, and with how many lanes for each output.
#include "kernels/cuda/shape.h"
#include "kernels/plan/arithmetic.h"

enum {
    STEP_BYTES = ROWS_UNITS * UNIT_BYTES, // for each lane
    MIN_LANES = 4,                        // fewer would read less than two sectors at a time
    SPLIT_STEPS = 16,  // for each word of the state, so that merging a block's lanes costs little
    UNSPLIT_STEPS = 4, // take less time than the launch of a kernel that merges them
};

// In the time of one step: a step whose batch is masked, and merging one word of a state.
static const double RAGGED_COST = 2;
static const double RAGGED_BYTES_COST = 3.5; // the same for elements of one byte
static const double MERGE_COST = 0.5;
// Up to so many times the ideal cost, memory hides the rest.
static const double ROWS_GOOD_COST = 1.1;
// Above so many times the ideal cost, the tiles kernel is quicker.
static const double ROWS_MAX_COST = 1.7;

static bool lines_are_aligned(const struct plan *plan)
{
    int64_t starts = plan->offset;
    for (int i = 1; i < plan->rank; i++)
        starts |= plan->axes[i].stride;
    return starts % UNIT_BYTES == 0;
}

// Returns its cost, as a multiple of that of a line without ends.
static double rows_try(struct rows_shape *rows, const struct task *task, int lanes)
{
    const struct plan *plan = task->plan;
    int size = dtype_size(plan->dtype);
    int64_t line_bytes = plan->axes[0].extent * size;
    int64_t lines = plan_length(plan) / plan->axes[0].extent;
    int64_t segment_bytes = (int64_t)lanes * STEP_BYTES;
    bool aligned = lines_are_aligned(plan);

    rows->lanes = lanes;
    rows->segments = divide_up(line_bytes + (aligned ? 0 : UNIT_BYTES - size), segment_bytes);
    rows->steps = rows->segments * lines;

    // A ragged start holds up only the first warp. Wide elements leave spare time for the merge.
    double ragged = (aligned ? 0 : 32.0 / (double)greater(lanes, 32)) +
                    (!aligned || line_bytes % segment_bytes != 0);
    double steps = (double)rows->steps +
                   ragged * ((size == 1 ? RAGGED_BYTES_COST : RAGGED_COST) - 1) * (double)lines +
                   MERGE_COST * task->state_bytes / 8 / (size < 4 ? 1 : 2);
    int64_t outputs = plan_outputs(plan);
    double idle = (double)round_up(outputs, BLOCK_THREADS / lanes) / (double)outputs;
    return idle * steps * (double)segment_bytes / (double)(line_bytes * lines);
}

bool shape_by_rows(struct shape *shape, const struct task *task)
{
    const struct plan *plan = task->plan;
    const struct plan_axis *line = &plan->axes[0];
    if (!line->reduced || line->stride != dtype_size(plan->dtype))
        return false;

    // More lanes read longer stretches of memory at once, so fewer must be clearly cheaper.
    struct rows_shape best;
    double least = rows_try(&best, task, BLOCK_THREADS);
    // The ragged end of a few lanes' bytes holds up all the other lines of their warp.
    const int fewest = line->stride == 1 && !lines_are_aligned(plan) ? 2 * MIN_LANES : MIN_LANES;
    for (int lanes = BLOCK_THREADS / 2; lanes >= fewest && least > ROWS_GOOD_COST; lanes /= 2) {
        struct rows_shape rows;
        double cost = rows_try(&rows, task, lanes);
        if (cost < least * (lanes > MIN_LANES ? 0.93 : 0.85)) {
            best = rows;
            least = cost;
        }
    }
    // A single step of a single block is all latency, and this kernel starts the sooner.
    bool slight = best.steps == 1 && plan_outputs(plan) <= BLOCK_THREADS / best.lanes;
    if (least > ROWS_MAX_COST && !slight)
        return false;

    int64_t words = task->state_bytes / 8;
    int64_t groups = divide_up(plan_outputs(plan), BLOCK_THREADS / best.lanes);
    best.split_steps = split_length(task, best.steps, groups,
                                    (int64_t)task->card->multiprocessors * rows_blocks(words),
                                    SPLIT_STEPS * words, LANE_MAX_BYTES / STEP_BYTES);
    if (best.steps <= UNSPLIT_STEPS)
        best.split_steps = best.steps;
    int64_t splits = divide_up(best.steps, best.split_steps);
    *shape = (struct shape){
        .by_rows = true,
        .splits = splits,
        .blocks = splits * groups,
        .shared_bytes = (int64_t)BLOCK_THREADS * task->state_bytes,
        .rows = best,
    };
    return true;
}

void rows_params_init(struct rows_params *params, const struct shape *shape,
                      const struct plan *plan)
{
    const struct rows_shape *rows = &shape->rows;
    params->pieces = NULL;
    params->lane_bits = __builtin_ctz(rows->lanes);
    params->length = (uint32_t)plan->axes[0].extent;
    params->index_step = (int32_t)plan->axes[0].step;
    params->segments = divider_make((uint32_t)rows->segments);
    params->groups = divider_make((uint32_t)(shape->blocks / shape->splits));
    params->steps = (uint32_t)rows->steps;
    params->split_steps = (uint32_t)rows->split_steps;

    struct walk_builder builder = {.pool = params->pool};
    for (int reduced = 0; reduced <= 1; reduced++) {
        walk_begin(&builder, reduced ? &params->lines : &params->outputs);
        for (int i = 1; i < plan->rank; i++)
            if (plan->axes[i].reduced == reduced)
                walk_add(&builder, plan->axes[i].extent, plan->axes[i].stride, plan->axes[i].step);
    }
}
