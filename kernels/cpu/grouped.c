// Runs a launch that has labels. Its operands are sorted, and each group's run then goes through
// the same launch without labels. Short runs go together, as the rows of a padded tile under a
// mask.
#include "kernels/cpu/launch.h"
#include "kernels/cpu/sort.h"
#include "kernels/plan/arithmetic.h"

#include <stdalign.h>
#include <string.h>

enum {
    SHORT_RUN = 256, // costs less to pad than to launch
    TILE_ELEMENTS = 8 << 10,
    // Tasks follow the data alone, since a run's neighbours in a tile may decide how it is rounded.
    TASK_ELEMENTS = 64 << 10,
    ELEMENTS_PER_KEY = 32,       // that take as long as a group does
    POOLED_ELEMENTS = 256 << 10, // of a run that threads share
    // The results of neighbouring groups share their cache lines, which threads should not.
    LINE_KEYS = 16,
    ENOUGH_TASKS = 60,
};

struct runs {
    const struct cpu_path *path;
    struct pool *pool;
    const struct launch *launch;
    struct grouping grouping;
    char *scratch;
    const uint32_t *starts;
    const int64_t *indices; // or NULL
    struct row_list rows;   // if the launch lists them
    int64_t task_keys;      // of which a task has a multiple
    bool skips_empty;       // groups, since it only adds to what is there
    _Atomic int error;
};

static int64_t run_length(const struct runs *runs, int64_t key)
{
    return runs->starts[key + 1] - runs->starts[key];
}

// Takes the outer launch's arguments to another plan, which has no labels. A chunk of one index has
// no list of them.
static struct launch launch_derive(const struct runs *runs, struct plan *plan,
                                   const struct index_list *list)
{
    struct launch inner = *runs->launch;
    inner.plan = plan;
    inner.group_count = 0;
    inner.operands[ROLE_LABELS].dtype = DTYPE_NONE;
    inner.index_list = runs->indices ? list : NULL;
    plan->first_index = runs->indices ? 0 : runs->grouping.positions.first_index;
    return inner;
}

static int run_launch(const struct runs *runs, int64_t key)
{
    const struct grouping *grouping = &runs->grouping;
    const int64_t start = runs->starts[key], length = run_length(runs, key);
    if (length == 0 && runs->skips_empty)
        return 0;
    struct plan plan = {.dtype = runs->launch->plan->dtype,
                        .first_output = grouping_place(grouping, key)};
    const struct index_list list = {.indices = runs->indices ? runs->indices + start : NULL};
    struct launch inner = launch_derive(runs, &plan, &list);

    struct plan_axis run = {.extent = length, .step = runs->indices != NULL, .reduced = true};
    struct plan_axis shared = {.extent = 1};
    for (enum role role = 0; role < ELEMENT_ROLES; role++) {
        const struct sorted_operand *sorted = &grouping->operands[role];
        inner.operands[role].memory = (struct memory){.data = sorted->size ? runs->scratch : NULL};
        plan.offsets[role] = sorted->offset + start * sorted->stride;
        run.strides[role] = length > 0 ? sorted->stride : 0;
        shared.strides[role] = length > 0 ? sorted->shared_stride : 0;
    }
    if (runs->launch->lists_rows) {
        inner.operands[ROLE_INPUT].memory.data = NULL;
        inner.row_list = &runs->rows;
        plan.offset -= grouping->operands[ROLE_INPUT].offset;
    }
    for (int i = 0; i < grouping->shared.rank; i++) {
        for (enum role role = 0; role < ELEMENT_ROLES; role++)
            shared.strides[role] *= shared.extent;
        shared.extent = grouping->shared.axes[i].extent;
        shared.step = grouping->shared.axes[i].step * grouping->group_count;
        plan_insert(&plan, shared);
    }
    plan_insert(&plan, run);
    const bool pooled = greater(length, 1) * grouping->shared_count >= POOLED_ELEMENTS;
    return cpu_launch(runs->path, pooled ? runs->pool : NULL, &inner);
}

// ---- Short runs ---------------------------------------------------------------------------------

// The runs of consecutive keys, whose places are consecutive too.
struct tile {
    int64_t first_key;
    int rows;
    int length; // of the longest
};

static struct tile tile_gather(const struct runs *runs, int64_t first, int64_t end)
{
    const struct grouping *grouping = &runs->grouping;
    struct tile tile = {.first_key = first};
    const int64_t place = grouping_place(grouping, first);
    int64_t next_output = first - first % grouping->group_count + grouping->group_count;
    for (int64_t key = first; key < end; key++) {
        const int64_t length = greater(run_length(runs, key), tile.length);
        if (length > SHORT_RUN || (tile.rows + 1) * greater(length, 1) > TILE_ELEMENTS)
            break;
        if (key == next_output) {
            if (grouping_place(grouping, key) != place + tile.rows)
                break;
            next_output += grouping->group_count;
        }
        tile = (struct tile){first, tile.rows + 1, (int)length};
    }
    return tile;
}

// Without `sorted` it makes a mask that takes every element.
static void tile_fill(char *rows, const struct runs *runs, const struct tile *tile,
                      const char *sorted, int size)
{
    const int64_t pitch = (int64_t)tile->length * size;
    memset(rows, 0, tile->rows * pitch);
    for (int row = 0; row < tile->rows; row++) {
        const int64_t key = tile->first_key + row, bytes = run_length(runs, key) * size;
        if (sorted)
            memcpy(rows + row * pitch, sorted + (int64_t)runs->starts[key] * size, bytes);
        else
            memset(rows + row * pitch, 1, bytes);
    }
}

static int tile_launch(const struct runs *runs, struct tile tile)
{
    if (tile.length == 0 && runs->skips_empty)
        return 0;
    tile.length += tile.length == 0;
    struct plan plan = {
        .dtype = runs->launch->plan->dtype,
        .rank = 2,
        .first_output = grouping_place(&runs->grouping, tile.first_key),
        .axes = {{.extent = tile.length, .step = runs->indices != NULL, .reduced = true},
                 {.extent = tile.rows, .step = 1}}};
    const struct index_list list = {runs->indices, runs->starts + tile.first_key,
                                    plan.first_output};
    struct launch inner = launch_derive(runs, &plan, &list);
    inner.operands[ROLE_MASK].dtype = DTYPE_U8;
    alignas(CPU_CACHE_LINE) char rows[ELEMENT_ROLES][TILE_ELEMENTS * sizeof(double)];
    for (enum role role = 0; role < ELEMENT_ROLES; role++) {
        const struct sorted_operand *sorted = &runs->grouping.operands[role];
        if (!inner.operands[role].dtype)
            continue;
        const int size = dtype_size(inner.operands[role].dtype);
        tile_fill(rows[role], runs, &tile, sorted->size ? runs->scratch + sorted->offset : NULL,
                  size);
        inner.operands[role].memory = (struct memory){.data = rows[role]};
        plan.axes[0].strides[role] = size;
        plan.axes[1].strides[role] = (int64_t)tile.length * size;
    }
    return cpu_launch(runs->path, NULL, &inner);
}

// ---- Sharing them out ---------------------------------------------------------------------------

// The work on the keys before this one, in elements.
static int64_t work_before(const struct runs *runs, int64_t key)
{
    return (runs->starts[key] + key * ELEMENTS_PER_KEY) * runs->grouping.shared_count;
}

static int64_t task_first_key(const struct runs *runs, int64_t task)
{
    int64_t low = 0, high = runs->grouping.key_count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (work_before(runs, middle) < task * TASK_ELEMENTS)
            low = middle + 1;
        else
            high = middle;
    }
    return lesser(round_up(low, runs->task_keys), runs->grouping.key_count);
}

static void task_run(void *context, int64_t task)
{
    struct runs *runs = context;
    const int64_t end = task_first_key(runs, task + 1);
    for (int64_t key = task_first_key(runs, task); key < end && !runs->error;) {
        const bool pads = runs->grouping.shared_count == 1 && !runs->launch->lists_rows;
        const struct tile tile = pads ? tile_gather(runs, key, end) : (struct tile){0};
        const int error = tile.rows > 1 ? tile_launch(runs, tile) : run_launch(runs, key);
        if (error)
            runs->error = error;
        key += greater(tile.rows, 1);
    }
}

int cpu_grouped(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    struct runs runs = {.path = path,
                        .pool = pool,
                        .launch = launch,
                        .scratch = ref_address(launch->sort_scratch),
                        .skips_empty = launch->kind != LAUNCH_SELECT};
    if (launch->kind == LAUNCH_REDUCE)
        runs.skips_empty = !launch->reduce.target->first && !launch->reduce.target->last;
    const struct grouping *grouping = &runs.grouping;
    sort_lay_out(&runs.grouping, launch);
    runs.starts = (const uint32_t *)(runs.scratch + grouping->starts_offset);
    if (grouping->indices_offset >= 0)
        runs.indices = (const int64_t *)(runs.scratch + grouping->indices_offset);
    const struct sorted_operand *input = &grouping->operands[ROLE_INPUT];
    runs.rows = (struct row_list){(const char **)(runs.scratch + input->offset), input->row_bytes};
    runs.task_keys =
        grouping->shared_count > 1 ? clamp(grouping->key_count / ENOUGH_TASKS, 1, LINE_KEYS) : 1;

    runs.error = sort_by_label(launch, grouping, pool);
    if (!runs.error)
        pool_run(pool, divide_up(work_before(&runs, grouping->key_count), TASK_ELEMENTS), task_run,
                 &runs);
    return runs.error;
}
