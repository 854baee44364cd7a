#include "kernels/cpu/table.h"

#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    TASKS_PER_THREAD = 4,
    TASK_MIN_ELEMENTS = 64 << 10,
    ELEMENTS_PER_WORD = 16, // repay filling a row and merging it
};

struct tasks {
    const struct table_job *job;
    struct slices slices;
    int64_t groups; // of each task
    int64_t levels;
    int64_t splits;
    pthread_mutex_t mutex;
    _Atomic int error;
};

struct task {
    const struct table_job *job;
    int64_t *own; // or NULL
};

static void task_add(void *context, const struct slice *slice)
{
    const struct task *task = context;
    const struct table_job *job = task->job;
    job->add(job,
             task->own ? task->own + slice->number * job->row_words
                       : job->rows + slice->output * job->row_words,
             slice);
}

static void split_run(void *context, int64_t number)
{
    struct tasks *tasks = context;
    const struct table_job *job = tasks->job;
    const struct tiling *tiling = &tasks->slices.tiling;
    const int64_t group = number / tasks->splits, level = number % tasks->splits * tasks->levels;
    struct task task = {job, calloc(tiling->outputs * job->row_words, sizeof(int64_t))};
    if (!task.own) {
        tasks->error = ENOMEM;
        return;
    }
    slices_read(&tasks->slices, group, group + 1, level,
                lesser(level + tasks->levels, tiling->depth), task_add, &task);
    struct plan tile;
    tiling_tile(&tile, tiling, &tasks->slices.plan, group, 0);
    pthread_mutex_lock(&tasks->mutex);
    for (int64_t i = 0; i < plan_outputs(&tile); i++)
        job->merge(job, job->rows + plan_output_place(&tile, i) * job->row_words,
                   task.own + i * job->row_words);
    pthread_mutex_unlock(&tasks->mutex);
    free(task.own);
}

static void groups_run(void *context, int64_t number)
{
    const struct tasks *tasks = context;
    const struct tiling *tiling = &tasks->slices.tiling;
    const int64_t first = number * tasks->groups;
    slices_read(&tasks->slices, first, lesser(first + tasks->groups, tiling->groups), 0,
                tiling->depth, task_add, &(struct task){tasks->job, NULL});
}

int table_fill(const struct table_job *job, struct pool *pool)
{
    const struct launch *launch = job->launch;
    if (plan_bytes(launch->plan) == 0)
        return 0;
    struct tasks tasks = {.job = job, .mutex = PTHREAD_MUTEX_INITIALIZER};
    const int64_t outputs = slices_neighbours(launch);
    slices_init(&tasks.slices, job->path, launch, outputs,
                lesser(slices_room(launch) / outputs, select_max_length(launch->plan->dtype)));

    const struct tiling *tiling = &tasks.slices.tiling;
    const int64_t wanted = pool_threads(pool) > 1 ? TASKS_PER_THREAD * pool_threads(pool) : 1;
    const int64_t tiles = divide_up(TASK_MIN_ELEMENTS, tiling->outputs * tiling->length);
    const int64_t repaying = divide_up(ELEMENTS_PER_WORD * job->row_words, tiling->length);
    tasks.levels = greater(greater(tiles, repaying),
                           divide_up(tiling->depth, divide_up(wanted, tiling->groups)));
    tasks.splits = divide_up(tiling->depth, tasks.levels);
    tasks.groups = greater(divide_up(tiles, tiling->depth), tiling->groups / wanted);
    if (tasks.splits > 1)
        pool_run(pool, tiling->groups * tasks.splits, split_run, &tasks);
    else
        pool_run(pool, divide_up(tiling->groups, tasks.groups), groups_run, &tasks);
    return tasks.error;
}
