#include "kernels/devices/pool.h"

#include "proto/spin.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    WORKER_STACK_BYTES = 8 << 20,
    ROOM_NS = 1000 * 1000 * 1000,
    // A small request passes through its client, the loop and an executor.
    ROOM_CPUS = 3,
    CPUS_PER_ROOM = 5, // so that making room costs a fifth of the pool at most
};

// One call of pool_run. It lives on the caller's stack, so the caller waits for all helpers.
struct round {
    pool_task *task;
    void *context;
    int64_t count;
    _Atomic int64_t next_task;
    _Atomic int helpers; // changed under the lock
    struct round *next;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_came;
    pthread_cond_t helper_left;
    struct round *rounds;
    _Atomic unsigned rounds_begun;
    bool stopping;
    int64_t spin_ns;
    _Atomic int64_t room_until_ns;
    _Atomic int workers_begun;
    int worker_count;
    pthread_t workers[];
};

// The lock is held for moments only, and by many at once when a round begins or ends.
static void pool_lock(struct pool *pool)
{
    for (int64_t since = 0; pthread_mutex_trylock(&pool->lock) != 0;) {
        if (!spin_continues(&since, pool->spin_ns)) {
            pthread_mutex_lock(&pool->lock);
            return;
        }
    }
}

// The first few workers rest while the pool makes room.
static bool worker_rests(const struct pool *pool, bool may_rest)
{
    return may_rest && monotonic_ns() < pool->room_until_ns;
}

// Returns whether there was a task left to run.
static bool round_step(struct round *round)
{
    int64_t number = atomic_fetch_add(&round->next_task, 1);
    if (number < round->count)
        round->task(round->context, number);
    return number < round->count;
}

static void round_work(struct round *round)
{
    while (round_step(round)) {
    }
}

// Of the rounds with tasks left, the one with the fewest helpers.
static struct round *pool_neediest(const struct pool *pool)
{
    struct round *best = NULL;
    for (struct round *round = pool->rounds; round; round = round->next)
        if (round->next_task < round->count && (!best || round->helpers < best->helpers))
            best = round;
    return best;
}

// Returns whether a round has begun since the lock was last held. A request's chunks follow each
// other closely, and waking a thread takes a good part of one.
static bool pool_await_briefly(struct pool *pool)
{
    unsigned seen = pool->rounds_begun;
    pthread_mutex_unlock(&pool->lock);
    for (int64_t since = 0; pool->rounds_begun == seen && spin_continues(&since, pool->spin_ns);) {
    }
    pool_lock(pool);
    return pool->rounds_begun != seen;
}

static void *worker_main(void *argument)
{
    struct pool *pool = argument;
    const int number = pool->workers_begun++;
    pool_lock(pool);
    const bool may_rest = number < ROOM_CPUS && number < pool_threads(pool) / CPUS_PER_ROOM;
    while (!pool->stopping) {
        if (worker_rests(pool, may_rest)) {
            pthread_cond_wait(&pool->work_came, &pool->lock);
            continue;
        }
        struct round *round = pool_neediest(pool);
        if (!round) {
            if (!pool_await_briefly(pool) && !pool->stopping)
                pthread_cond_wait(&pool->work_came, &pool->lock);
            continue;
        }
        round->helpers++;
        pthread_mutex_unlock(&pool->lock);
        while (!worker_rests(pool, may_rest) && round_step(round)) {
        }
        pool_lock(pool);
        if (--round->helpers == 0)
            pthread_cond_broadcast(&pool->helper_left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct pool *pool_create(int threads)
{
    int workers = (threads > 0 ? threads : cpus_allowed()) - 1;
    struct pool *pool = calloc(1, sizeof *pool + workers * sizeof(pthread_t));
    if (!pool)
        return NULL;
    pool->spin_ns = spin_allowance(SPIN_BRIEFLY_NS);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_came, NULL);
    pthread_cond_init(&pool->helper_left, NULL);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_mutex_lock(&pool->lock); // until the workers have been counted
    while (!error && pool->worker_count < workers) {
        error = pthread_create(&pool->workers[pool->worker_count], &attributes, worker_main, pool);
        pool->worker_count += !error;
    }
    pthread_mutex_unlock(&pool->lock);
    pthread_attr_destroy(&attributes);
    if (error) {
        pool_destroy(pool);
        errno = error;
        return NULL;
    }
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pool_lock(pool);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_came);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->helper_left);
    pthread_cond_destroy(&pool->work_came);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

int pool_threads(const struct pool *pool)
{
    return pool ? pool->worker_count + 1 : 1;
}

void pool_make_room(struct pool *pool)
{
    pool->room_until_ns = monotonic_ns() + ROOM_NS;
}

void pool_run(struct pool *pool, int64_t count, pool_task *task, void *context)
{
    struct round round = {.task = task, .context = context, .count = count};
    if (count <= 1 || pool_threads(pool) == 1) {
        round_work(&round);
        return;
    }
    pool_lock(pool);
    round.next = pool->rounds;
    pool->rounds = &round;
    pool->rounds_begun++;
    pthread_mutex_unlock(&pool->lock);
    if (count > pool->worker_count)
        pthread_cond_broadcast(&pool->work_came);
    else
        for (int64_t i = 1; i < count; i++)
            pthread_cond_signal(&pool->work_came);

    round_work(&round);

    for (int64_t since = 0; round.helpers > 0 && spin_continues(&since, pool->spin_ns);) {
    }
    pool_lock(pool);
    while (round.helpers > 0)
        pthread_cond_wait(&pool->helper_left, &pool->lock);
    struct round **link = &pool->rounds;
    while (*link != &round)
        link = &(*link)->next;
    *link = round.next;
    pthread_mutex_unlock(&pool->lock);
}
