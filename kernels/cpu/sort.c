// A counting sort. Each task counts the keys of a range of positions, and then moves their
// elements.
#include "kernels/cpu/sort.h"

#include "kernels/devices/transfer.h"
#include "kernels/plan/arithmetic.h"

#include <stdatomic.h>
#include <string.h>

// The size of an element is a constant in each copy of these.
#define SIZED_FUNCTION static inline __attribute__((always_inline))

enum {
    LINE_POSITIONS = 2048,
    TASKS_PER_THREAD = 2,
    TASK_MIN_ELEMENTS = 32 << 10,
    TASK_KEYS = 16 << 10, // whose counters one task adds up
};

struct sort {
    const struct launch *launch;
    const struct grouping *grouping;
    struct plan numbered; // the positions, with their outputs numbered as the keys are
    char *scratch;
    int32_t *keys;
    uint32_t *starts;
    uint32_t *counters;
    int64_t tasks;
    int64_t task_positions;
    atomic_bool too_large;
};

// Neighbours on the positions' first axis.
struct line {
    int count;
    int64_t offsets[ROLE_COUNT];
    int64_t output;
    int64_t index;
};

static struct line line_at(const struct plan *plan, int64_t position, int64_t end)
{
    const int64_t rest = plan->axes[0].extent - position % plan->axes[0].extent;
    struct line line = {.count = (int)lesser(lesser(rest, end - position), LINE_POSITIONS),
                        .index = plan->first_index};
    memcpy(line.offsets, plan->offsets, sizeof line.offsets);
    for (const struct plan_axis *axis = plan->axes; position > 0; axis++) {
        const int64_t place = position % axis->extent;
        position /= axis->extent;
        for (enum role role = 0; role < ROLE_COUNT; role++)
            line.offsets[role] += place * axis->strides[role];
        *(axis->reduced ? &line.index : &line.output) += place * axis->step;
    }
    return line;
}

static int64_t task_end(const struct sort *sort, int64_t task)
{
    return lesser((task + 1) * sort->task_positions, sort->grouping->position_count);
}

// ---- Counting -----------------------------------------------------------------------------------

// A label that is too large is left out for now.
#define KEYS_FIND(type, label_of)                                                          \
    for (int i = 0; i < line->count; i++, base += step) {                                  \
        const type stored = *(const volatile type *)(labels + i * stride);                 \
        const int64_t label = (label_of);                                                  \
        too_large |= label >= groups;                                                      \
        keys[i] = (int32_t)((uint64_t)label < (uint64_t)groups ? base + label : left_out); \
        counters[keys[i]]++;                                                               \
    }                                                                                      \
    return too_large

// Returns whether any label is too large.
static bool line_count(int32_t *restrict keys, uint32_t *restrict counters, const struct sort *sort,
                       const struct line *line)
{
    const struct launch_operand *operand = &sort->launch->operands[ROLE_LABELS];
    const struct plan_axis *axis = sort->numbered.axes;
    const char *labels = (const char *)operand->memory.data + line->offsets[ROLE_LABELS];
    const int64_t stride = axis->strides[ROLE_LABELS], groups = sort->grouping->group_count;
    const int64_t step = axis->reduced ? 0 : axis->step * groups,
                  left_out = sort->grouping->key_count;
    int64_t base = line->output * groups;
    bool too_large = false;
    switch (operand->dtype) {
    case DTYPE_BOOL:
        KEYS_FIND(uint8_t, stored != 0);
    case DTYPE_I8:
        KEYS_FIND(int8_t, (int64_t)stored);
    case DTYPE_U8:
        KEYS_FIND(uint8_t, stored);
    case DTYPE_I16:
        KEYS_FIND(int16_t, stored);
    case DTYPE_U16:
        KEYS_FIND(uint16_t, stored);
    case DTYPE_I32:
        KEYS_FIND(int32_t, stored);
    case DTYPE_U32:
        KEYS_FIND(uint32_t, stored);
    case DTYPE_I64:
        KEYS_FIND(int64_t, stored);
    default:
        KEYS_FIND(uint64_t, stored > INT64_MAX ? INT64_MAX : (int64_t)stored);
    }
}

static void task_count(void *context, int64_t task)
{
    struct sort *sort = context;
    const int64_t pitch = sort->grouping->counter_pitch, end = task_end(sort, task);
    uint32_t *counters = memset(sort->counters + task * pitch, 0, pitch * sizeof *counters);
    for (int64_t position = task * sort->task_positions; position < end;) {
        const struct line line = line_at(&sort->numbered, position, end);
        if (line_count(sort->keys + position, counters, sort, &line))
            sort->too_large = true;
        position += line.count;
    }
}

// Each counter becomes the number of its key's positions in earlier tasks, and `starts` that in
// all.
static void keys_add_up(void *context, int64_t number)
{
    const struct sort *sort = context;
    const int64_t first = number * TASK_KEYS;
    const int64_t count = lesser(TASK_KEYS, sort->grouping->key_count + 1 - first);
    uint32_t *restrict sums = memset(sort->starts + first, 0, count * sizeof *sums);
    for (int64_t task = 0; task < sort->tasks; task++) {
        uint32_t *restrict counters = sort->counters + task * sort->grouping->counter_pitch + first;
        for (int64_t i = 0; i < count; i++) {
            const uint32_t own = counters[i];
            counters[i] = sums[i];
            sums[i] += own;
        }
    }
}

static void starts_find(const struct sort *sort, struct pool *pool)
{
    const int64_t keys = sort->grouping->key_count + 1;
    pool_run(pool, divide_up(keys, TASK_KEYS), keys_add_up, (void *)sort);
    uint32_t start = 0;
    for (int64_t key = 0; key < keys; key++) {
        const uint32_t count = sort->starts[key];
        sort->starts[key] = start;
        start += count;
    }
}

// ---- Moving -------------------------------------------------------------------------------------

// One operand's elements of a line, for the shared outputs along the first shared axis.
struct move {
    char *to;
    const char *from;
    const uint32_t *places;
    int count;
    int64_t to_stride, from_stride; // between positions
    int64_t shared_count;
    int64_t to_shared_stride, from_shared_stride;
};

SIZED_FUNCTION void move_sized(struct move move, int size)
{
    if (move.to_shared_stride != size || move.shared_count == 1) {
        for (int64_t output = 0; output < move.shared_count; output++) {
            char *to = move.to + output * move.to_shared_stride;
            const char *from = move.from + output * move.from_shared_stride;
#pragma GCC unroll 4
            for (int i = 0; i < move.count; i++)
                memcpy(to + move.places[i] * move.to_stride, from + i * move.from_stride, size);
        }
        return;
    }
    for (int i = 0; i < move.count; i++) {
        char *to = move.to + move.places[i] * move.to_stride;
        const char *from = move.from + i * move.from_stride;
        if (move.from_shared_stride == size)
            memcpy(to, from, move.shared_count * size);
        else
            for (int64_t output = 0; output < move.shared_count; output++)
                memcpy(to + output * size, from + output * move.from_shared_stride, size);
    }
}

static void move_run(const struct move *move, int size)
{
    if (size == 1)
        move_sized(*move, 1);
    else if (size == 2)
        move_sized(*move, 2);
    else if (size == 4)
        move_sized(*move, 4);
    else
        move_sized(*move, 8);
}

static int64_t shared_offset(const struct grouping *grouping, enum role role, int64_t output)
{
    int64_t offset = 0;
    for (const struct plan_axis *axis = grouping->shared.axes; output > 0; output /= axis++->extent)
        offset += output % axis->extent * axis->strides[role];
    return offset;
}

static void operand_move(const struct sort *sort, enum role role, const struct line *line,
                         const uint32_t *places)
{
    const struct grouping *grouping = sort->grouping;
    const struct sorted_operand *sorted = &grouping->operands[role];
    const struct plan *shared = &grouping->shared;
    const int64_t outputs = sorted->shared_stride ? grouping->shared_count : 1;
    struct move move = {.places = places,
                        .count = line->count,
                        .to_stride = sorted->stride,
                        .from_stride = sort->numbered.axes[0].strides[role],
                        .shared_count = outputs > 1 ? shared->axes[0].extent : 1,
                        .to_shared_stride = sorted->shared_stride,
                        .from_shared_stride = shared->axes[0].strides[role]};
    for (int64_t output = 0; output < outputs; output += move.shared_count) {
        move.from = (const char *)sort->launch->operands[role].memory.data + line->offsets[role] +
                    shared_offset(grouping, role, output);
        move.to = sort->scratch + sorted->offset + output * sorted->shared_stride;
        move_run(&move, sorted->size);
    }
}

static void rows_list(const struct sort *sort, enum role role, const struct line *line,
                      const uint32_t *places)
{
    const struct grouping *grouping = sort->grouping;
    const struct sorted_operand *sorted = &grouping->operands[role];
    const char *data = sort->launch->operands[role].memory.data;
    const int64_t pitch = sorted->stride / sorted->row_bytes;
    for (int64_t output = 0; output < grouping->shared_count;
         output += sorted->row_bytes / sorted->size) {
        const char *from = data + line->offsets[role] + shared_offset(grouping, role, output);
        const char **rows = (const char **)(sort->scratch + sorted->offset) +
                            output * sorted->shared_stride / sorted->row_bytes;
        for (int i = 0; i < line->count; i++)
            rows[places[i] * pitch] = from + i * sort->numbered.axes[0].strides[role];
    }
}

static void indices_move(const struct sort *sort, const struct line *line, const uint32_t *places)
{
    int64_t *indices = (int64_t *)(sort->scratch + sort->grouping->indices_offset);
    const int64_t step = sort->numbered.axes[0].reduced ? sort->numbered.axes[0].step : 0;
    for (int i = 0; i < line->count; i++)
        indices[places[i]] = line->index + i * step;
}

static void task_move(void *context, int64_t task)
{
    const struct sort *sort = context;
    const struct grouping *grouping = sort->grouping;
    uint32_t *restrict next = sort->counters + task * grouping->counter_pitch;
    for (int64_t key = 0; key <= grouping->key_count; key++)
        next[key] += sort->starts[key];
    const int64_t end = task_end(sort, task);
    for (int64_t position = task * sort->task_positions; position < end;) {
        const struct line line = line_at(&sort->numbered, position, end);
        const int32_t *keys = sort->keys + position;
        uint32_t places[LINE_POSITIONS];
        for (int i = 0; i < line.count; i++)
            places[i] = next[keys[i]]++;
        for (enum role role = 0; role < ELEMENT_ROLES; role++)
            if (grouping->operands[role].row_bytes)
                rows_list(sort, role, &line, places);
            else if (grouping->operands[role].size)
                operand_move(sort, role, &line, places);
        if (grouping->indices_offset >= 0)
            indices_move(sort, &line, places);
        position += line.count;
    }
}

void sort_lay_out(struct grouping *grouping, const struct launch *launch)
{
    enum dtype dtypes[ELEMENT_ROLES];
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        dtypes[role] = launch->operands[role].dtype;
    grouping_init(grouping, launch->plan, dtypes, launch->group_count, launch->lists_rows);
}

int sort_by_label(const struct launch *launch, const struct grouping *grouping, struct pool *pool)
{
    char *scratch = ref_address(launch->sort_scratch);
    struct sort sort = {.launch = launch,
                        .grouping = grouping,
                        .scratch = scratch,
                        .keys = (int32_t *)(scratch + grouping->keys_offset),
                        .starts = (uint32_t *)(scratch + grouping->starts_offset),
                        .counters = (uint32_t *)(scratch + grouping->counters_offset)};
    plan_number_outputs(&sort.numbered, &grouping->positions);
    const int64_t positions = grouping->position_count;
    const int64_t moved = launch->lists_rows ? positions : positions * grouping->shared_count;
    const int64_t tasks =
        clamp(moved / TASK_MIN_ELEMENTS, 1,
              lesser(grouping->counter_rows, (int64_t)TASKS_PER_THREAD * pool_threads(pool)));
    sort.task_positions = divide_up(positions, tasks);
    sort.tasks = divide_up(positions, sort.task_positions);

    pool_run(pool, sort.tasks, task_count, &sort);
    if (sort.too_large)
        return LABEL_TOO_LARGE;
    starts_find(&sort, pool);
    pool_run(pool, sort.tasks, task_move, &sort);
    return 0;
}
