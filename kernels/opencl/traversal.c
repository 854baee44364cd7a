#include "kernels/opencl/traversal.h"

#include "kernels/plan/arithmetic.h"

enum {
    // Times the work-groups that keep a card busy. Its last ones then leave it idle only briefly,
    // however many of this kernel it holds at once.
    WAVES = 3,
    LEAST_BYTES = 16,  // that neighbouring work-items should read at once
    NEAR_OUTPUTS = 64, // of a work-group, where lanes are needed too
    ROWS_MIN_BYTES = UNIT_BYTES * ROWS_UNITS,
    ROWS_LANES = 4, // at least, for a line that is not short
    SHORT_PORTIONS = 16,
    LANE_STEPS = 32, // that repay merging one more lane
    SPLIT_STEPS = 4, // and one more work-group
};

static void items_place(struct traversal_params *params, const struct card *card, int64_t near,
                        int64_t lanes, int64_t line_units, int64_t lane_units)
{
    params->near = (uint32_t)near;
    params->lanes = (uint32_t)lanes;
    params->near_reciprocal = (uint32_t)divide_up(1 << 16, near);
    params->lanes_reciprocal = (uint32_t)divide_up(1 << 16, lanes);
    params->group_outputs = (uint32_t)(card->group_size / (near * lanes) * near);
    params->segments = (uint32_t)divide_up(line_units, lanes * lane_units);
}

static void rows_place(struct traversal_params *params, const struct card *card,
                       const struct chunk_walk *walk, int64_t first_offset, int size)
{
    int64_t places = first_offset;
    for (int i = 0; i < walk->rank; i++)
        places |= walk->axes[i].strides[ROLE_INPUT];
    const int64_t skipped = places % UNIT_BYTES != 0 ? UNIT_BYTES - size : 0;
    const int64_t units = divide_up((int64_t)walk->line.extent * size + skipped, UNIT_BYTES);
    const int64_t portions = divide_up(units, ROWS_UNITS);
    // A lane of a short line does better to take it in a few steps than to merge with others.
    int64_t lanes = portions > SHORT_PORTIONS                      ? ROWS_LANES
                    : portions > 2 || walk->rank > walk->kept_rank ? lesser(portions, 2)
                                                                   : 1;
    while (lanes < lesser(portions, card->group_size) &&
           (lanes * LANE_STEPS < portions || lanes * walk->outputs < card->group_size))
        lanes *= 2;
    lanes = lesser(lanes, card->group_size);
    items_place(params, card, 1, lanes, units, ROWS_UNITS);
    // Where most steps would have some lane at an end, a mask for all costs less than two ways.
    const int64_t span = ((ROWS_UNITS - 1) * lanes + 1) * (UNIT_BYTES / size);
    const bool ragged = skipped > 0 && portions <= SHORT_PORTIONS;
    params->inside = ragged ? 0 : (uint32_t)greater(walk->line.extent - span + 1, 0);
}

static void columns_place(struct traversal_params *params, const struct card *card,
                          const struct chunk_walk *walk, int size)
{
    const int64_t length = walk->line.extent, batch = COLUMNS_BATCH(size);
    int64_t near = 1;
    for (int i = 0; i < walk->kept_rank; i++)
        if (walk->axes[i].strides[ROLE_INPUT] < walk->line.strides[ROLE_INPUT])
            near *= walk->axes[i].extent;
    // Where the outputs alone fill the card, lanes are needed only to read neighbours.
    const bool plenty = walk->outputs >= WAVES * card->items;
    const int64_t widest = plenty ? card->group_size : lesser(NEAR_OUTPUTS, card->group_size);
    near = lesser(near, widest);
    const int64_t lanes =
        greater(plenty ? 1 : length / batch, lesser(LEAST_BYTES / (near * size), length / 4));
    items_place(params, card, near, clamp(lanes, 1, card->group_size / near), length, batch);
}

bool traversal_choose(struct traversal *traversal, const struct card *card,
                      const struct chunk_walk *walk, int64_t first_offset, int size, bool finishes)
{
    struct traversal_params *params = &traversal->params;
    *traversal = (struct traversal){.params.outputs = walk->outputs, .splits = 1};
    if (walk->line.step < 0)
        return false;
    const bool contiguous = walk->line.strides[ROLE_INPUT] == size &&
                            (int64_t)walk->line.extent * size >= ROWS_MIN_BYTES;
    if (finishes && !contiguous && walk->rank == 1 && walk->kept_rank == 1 &&
        walk->length <= FEW_MAX_LENGTH) {
        traversal->kernel = KERNEL_few;
        params->group_outputs = (uint32_t)card->group_size * FEW_OUTPUTS;
        traversal->groups = divide_up(walk->outputs, params->group_outputs);
        return true;
    }
    traversal->kernel = contiguous ? KERNEL_rows : KERNEL_columns;
    if (contiguous)
        rows_place(params, card, walk, first_offset, size);
    else
        columns_place(params, card, walk, size);

    const int64_t steps = (int64_t)walk->length / walk->line.extent * params->segments;
    const int64_t step_bytes = lesser(contiguous ? ROWS_MIN_BYTES : COLUMNS_BATCH(size) * size,
                                      (int64_t)walk->line.extent * size);
    traversal->groups = divide_up(walk->outputs, params->group_outputs);
    const int64_t splits = greater(
        lesser((contiguous ? 1 : WAVES) * card->items / card->group_size / traversal->groups,
               steps / SPLIT_STEPS),
        1);
    params->steps = (uint32_t)steps;
    params->split_steps = (uint32_t)lesser(divide_up(steps, splits), LANE_MAX_BYTES / step_bytes);
    traversal->splits = divide_up(steps, params->split_steps);
    return true;
}
