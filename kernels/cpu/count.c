// Counts elements into a table. A task takes a group of outputs. Where slices are long beside their
// rows it counts into 32-bit rows of its own first, and several tasks may then share a group.
#include "kernels/cpu/launch.h"
#include "kernels/cpu/slices.h"
#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <stdlib.h>

enum {
    TASKS_PER_THREAD = 4,
    TASK_MIN_ELEMENTS = 64 << 10,
    ELEMENTS_PER_COUNTER = 4, // repay clearing a counter and adding it to the table
    OWN_MAX_WORDS = 1 << 20,  // of a task's own rows
    COPIED_MAX_WORDS = 20000, // of a row whose copies still fit a cache
    PREFETCH_BYTES = 4096,
};

struct count {
    const struct cpu_path *path;
    const struct launch *launch;
    struct binning binning; // with its edges
    const struct cpu_key_kernels *key_kernels;
    struct slices slices;
    int64_t task_groups;
    int64_t task_levels;
    int64_t splits;
    int copies; // of each own row; 0 to count straight into the table
    _Atomic int error;
};

struct task {
    const struct count *count;
    struct counting counting;
    uint32_t *rows; // each copy has one more counter, for what is not counted
};

static void counting_aim(struct counting *counting, const struct cursor *cursors)
{
    counting->part_count = 0;
    for (int number = 0; number < counting->binning->parts; number++) {
        bool known = cursors[number].rank < 0;
        for (int i = 0; i < counting->part_count; i++)
            known |= counting->parts[i].prefix == cursors[number].prefix;
        if (!known)
            counting->parts[counting->part_count++] = (struct part){cursors[number].prefix, number};
    }
}

// Counts each slot `times` times.
static void task_count_slots(const struct task *task, const struct slice *slice,
                             const uint32_t *slots, int slot_count, int times)
{
    const struct count *count = task->count;
    const int64_t words = count->launch->table.binning->row_words;
    if (!task->rows) {
        uint64_t *row =
            (uint64_t *)ref_address(count->launch->table.counters) + slice->output * words;
        for (int i = 0; i < slot_count; i++)
            if (slots[i] < words)
                row[slots[i]] += times;
        return;
    }
    uint32_t *row = task->rows + slice->number * count->copies * (words + 1);
    if (times == 1)
        count->key_kernels->count(row, count->copies > 1 ? words + 1 : 0, slots, slot_count);
    for (int i = 0; i < slot_count && times > 1; i++)
        row[slots[i]] += times;
}

static void task_count_slice(void *context, const struct slice *slice)
{
    struct task *task = context;
    const struct count *count = task->count;
    const struct binning *binning = count->launch->table.binning;
    const int size = dtype_size(task->counting.dtype);
    if (binning->kind == BINNING_DIGIT && !binning->first) {
        counting_aim(&task->counting, (struct cursor *)ref_address(count->launch->table.cursors) +
                                          slice->output * binning->parts);
        if (task->counting.part_count == 0)
            return;
    }
    for (int done = 0; done < slice->count; done += COUNT_MAX_ELEMENTS) {
        const char *elements = slice->elements + done * size;
        const int length = (int)lesser(COUNT_MAX_ELEMENTS, slice->count - done);
        for (int byte = 0; byte < length * size; byte += CPU_CACHE_LINE)
            cpu_prefetch(elements, PREFETCH_BYTES + byte);
        const bool constant = memcmp(elements, elements + size, (size_t)(length - 1) * size) == 0;
        uint32_t slots[COUNT_MAX_ELEMENTS];
        const int found = constant ? 1 : length;
        count->key_kernels->find(slots, elements, found, &task->counting);
        task_count_slots(task, slice, slots, found, constant ? length : 1);
    }
}

static void task_add_rows(const struct task *task, int64_t group)
{
    const struct count *count = task->count;
    const int64_t words = count->launch->table.binning->row_words;
    struct plan tile;
    tiling_tile(&tile, &count->slices.tiling, &count->slices.plan, group, 0);
    for (int64_t number = 0; number < plan_outputs(&tile); number++) {
        uint64_t *row = (uint64_t *)ref_address(count->launch->table.counters) +
                        plan_output_place(&tile, number) * words;
        const uint32_t *own = task->rows + number * count->copies * (words + 1);
        for (int64_t word = 0; word < words; word++) {
            uint32_t sum = 0;
            for (int copy = 0; copy < count->copies; copy++)
                sum += own[copy * (words + 1) + word];
            if (count->splits == 1)
                row[word] += sum;
            else if (sum > 0)
                __atomic_fetch_add(&row[word], sum, __ATOMIC_RELAXED);
        }
    }
}

static void count_run_task(void *context, int64_t number)
{
    struct count *count = context;
    const struct tiling *tiling = &count->slices.tiling;
    const struct binning *binning = &count->binning;
    const enum dtype dtype = count->slices.plan.dtype;
    const int64_t first = number / count->splits * count->task_groups;
    const int64_t end = lesser(first + count->task_groups, tiling->groups);
    const int64_t level = number % count->splits * count->task_levels;
    const int64_t end_level = lesser(level + count->task_levels, tiling->depth);
    struct task task = {
        .count = count,
        .counting = {.binning = binning, .dtype = dtype, .floats = dtype_kind(dtype) == KIND_FLOAT},
    };
    if (count->copies == 0) {
        slices_read(&count->slices, first, end, level, end_level, task_count_slice, &task);
        return;
    }
    const size_t bytes =
        tiling->outputs * count->copies * (binning->row_words + 1) * sizeof *task.rows;
    task.rows = malloc(bytes);
    if (!task.rows)
        count->error = ENOMEM;
    for (int64_t group = first; group < end && task.rows; group++) {
        memset(task.rows, 0, bytes);
        slices_read(&count->slices, group, group + 1, level, end_level, task_count_slice, &task);
        task_add_rows(&task, group);
    }
    free(task.rows);
}

static void count_cut(struct count *count)
{
    const struct plan *plan = count->launch->plan;
    const int64_t words = count->launch->table.binning->row_words;
    const int64_t length = plan_length(plan);
    int64_t outputs = slices_neighbours(count->launch);
    if (words <= OWN_MAX_WORDS && length >= ELEMENTS_PER_COUNTER * words) {
        bool copied = outputs * words <= COPIED_MAX_WORDS &&
                      length >= COUNT_COPIES * ELEMENTS_PER_COUNTER * words;
        count->copies = copied ? COUNT_COPIES : 1;
        outputs = lesser(outputs, OWN_MAX_WORDS / words);
    }
    slices_init(&count->slices, count->path, count->launch, outputs,
                lesser(slices_room(count->launch) / outputs, select_max_length(plan->dtype)));
}

// Counts are whole, so the tasks may follow the number of threads without changing them.
static void count_share_out(struct count *count, int threads)
{
    const struct tiling *tiling = &count->slices.tiling;
    const int64_t tasks = (int64_t)threads * TASKS_PER_THREAD;
    const int64_t levels = divide_up(TASK_MIN_ELEMENTS, tiling->outputs * tiling->length);
    const int64_t repaying =
        divide_up(ELEMENTS_PER_COUNTER * count->copies * count->launch->table.binning->row_words,
                  tiling->length);
    count->task_levels = tiling->depth;
    if (count->copies > 0 && threads > 1)
        count->task_levels = greater(greater(levels, repaying),
                                     divide_up(tiling->depth, divide_up(tasks, tiling->groups)));
    count->splits = divide_up(tiling->depth, count->task_levels);
    count->task_groups = greater(divide_up(levels, tiling->depth), tiling->groups / tasks);
}

int cpu_count(const struct cpu_path *path, struct pool *pool, const struct launch *launch)
{
    if (plan_outputs(launch->plan) == 0 || plan_length(launch->plan) == 0)
        return 0;
    struct count count = {.path = path,
                          .launch = launch,
                          .binning = table_binning(&launch->table),
                          .key_kernels = cpu_path_key_kernels(path, launch->plan->dtype)};
    count_cut(&count);
    count_share_out(&count, pool_threads(pool));
    pool_run(pool, divide_up(count.slices.tiling.groups, count.task_groups) * count.splits,
             count_run_task, &count);
    return count.error;
}
