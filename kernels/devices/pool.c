// A call of pool_run is a round. Its tasks are dealt into a share for each thread, so that repeated
// calls find their data in the same core's cache, and a thread that ends its own share steals from
// the others.
//
// No lock is taken, since a round of a few microseconds cannot afford one for each thread. Rounds
// lie in the pool and are reused, so a worker that comes late touches nothing that has gone: it
// reads a round's task only once it has claimed a number, and the round then waits for it.
#include "kernels/devices/pool.h"

#include "kernels/devices/cpus.h"
#include "kernels/plan/arithmetic.h"
#include "proto/spin.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    WORKER_STACK_BYTES = 8 << 20,
    CACHE_LINE = 64,
    MAX_ROUNDS = 16, // at once; a further caller works alone
    ROOM_NS = 1000 * 1000 * 1000,
    // A small request passes through its client, the loop and an executor.
    ROOM_CPUS = 3,
    CPUS_PER_ROOM = 5, // so that making room costs a fifth of the pool at most
};

// Share s of n has tasks s, s + n, and so on. Its word holds how many, above how many are claimed.
struct share {
    alignas(CACHE_LINE) _Atomic uint64_t word;
};

// The workers that help a round: `helpers` of them from `first` on, in a ring of `workers`.
struct crew {
    uint16_t first, helpers, workers, unused;
};

struct round {
    alignas(CACHE_LINE) _Atomic struct crew crew;
    pool_task *task;
    void *context;
    int share_count;
    struct share *shares; // the caller's comes first

    alignas(CACHE_LINE) _Atomic int64_t tasks_left;
    _Atomic uint32_t caller_sleeps;
};

struct worker {
    struct pool *pool;
    int number;
    pthread_t thread;
};

struct pool {
    struct round rounds[MAX_ROUNDS];

    // What idle workers watch.
    alignas(CACHE_LINE) _Atomic uint32_t rounds_begun;
    _Atomic uint32_t open_rounds; // a bit for each
    atomic_bool stopping;

    alignas(CACHE_LINE) _Atomic uint32_t taken_rounds;
    atomic_int engaged; // helpers of all the rounds, so that each round asks for different ones
    atomic_int sleepers;
    atomic_int limit;
    atomic_int started;
    _Atomic int64_t room_until_ns;
    int64_t spin_ns;
    int capacity; // of threads
    pthread_mutex_t starting;
    struct worker *workers;
    struct share shares[];
};

// A sleeper is woken by any of its `bits`.
static void futex_wait(_Atomic uint32_t *word, uint32_t seen, uint32_t bits)
{
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, seen, NULL, NULL, bits);
}

static void futex_wake(_Atomic uint32_t *word, uint32_t bits)
{
    syscall(SYS_futex, word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, bits);
}

static uint32_t worker_bit(int number)
{
    return UINT32_C(1) << number % 32;
}

// Runs what is left of one share, and returns how many tasks that was.
static int64_t share_work(struct round *round, int share)
{
    _Atomic uint64_t *word = &round->shares[share].word;
    int64_t ran = 0;
    // Looking first spares a share that is empty a write, which would take its line from all.
    for (uint64_t seen = *word; (uint32_t)seen < seen >> 32; seen = *word) {
        seen = atomic_fetch_add(word, 1);
        if ((uint32_t)seen >= seen >> 32)
            break;
        round->task(round->context, share + (int64_t)(uint32_t)seen * round->share_count);
        ran++;
    }
    return ran;
}

static bool round_work(struct round *round, int own, int share_count)
{
    int64_t ran = 0;
    for (int i = 0; i < share_count; i++)
        ran += share_work(round, (own + i) % share_count);
    if (ran > 0 && atomic_fetch_sub(&round->tasks_left, ran) == ran && round->caller_sleeps &&
        atomic_exchange(&round->caller_sleeps, 0))
        futex_wake(&round->caller_sleeps, UINT32_MAX);
    return ran > 0;
}

// Returns whether any round had a task for it.
static bool worker_help(struct pool *pool, int number)
{
    bool helped = false;
    for (uint32_t open = pool->open_rounds; open; open &= open - 1) {
        struct round *round = &pool->rounds[__builtin_ctz(open)];
        struct crew crew = round->crew;
        int place = (number + crew.workers - crew.first) % crew.workers;
        if (number < crew.workers && place < crew.helpers)
            helped |= round_work(round, place + 1, crew.helpers + 1);
    }
    return helped;
}

// It looks for more for a moment before it sleeps: a request's chunks follow each other closely,
// and waking a thread takes a good part of one.
static void *worker_main(void *argument)
{
    const struct worker *worker = argument;
    struct pool *pool = worker->pool;
    for (int64_t idle_since = 0;;) {
        uint32_t seen = pool->rounds_begun;
        if (pool->stopping)
            return NULL;
        if (worker_help(pool, worker->number))
            idle_since = 0;
        while (pool->rounds_begun == seen && spin_continues(&idle_since, pool->spin_ns)) {
        }
        if (pool->rounds_begun != seen)
            continue;
        pool->sleepers++;
        futex_wait(&pool->rounds_begun, seen, worker_bit(worker->number));
        pool->sleepers--;
        idle_since = 0;
    }
}

// Returns how many of the wanted workers there are. They take none of the program's signals, and
// may run wherever the process may, even if the thread that starts them is bound to one CPU.
static int workers_start(struct pool *pool, int wanted)
{
    if (pool->started >= wanted)
        return wanted;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    struct cpu_mask mask;
    if (cpu_mask_read(&mask))
        pthread_attr_setaffinity_np(&attributes, sizeof mask.sets, mask.sets);
    sigset_t all, kept;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &kept);

    pthread_mutex_lock(&pool->starting);
    for (; pool->started < wanted; pool->started++) {
        struct worker *worker = &pool->workers[pool->started];
        *worker = (struct worker){.pool = pool, .number = pool->started};
        if (pthread_create(&worker->thread, &attributes, worker_main, worker) != 0)
            break;
        pthread_setname_np(worker->thread, "axfold");
    }
    pthread_mutex_unlock(&pool->starting);

    pthread_sigmask(SIG_SETMASK, &kept, NULL);
    pthread_attr_destroy(&attributes);
    return (int)lesser(pool->started, wanted);
}

struct pool *pool_create(int threads)
{
    const int capacity = (int)lesser(threads > 0 ? threads : cpus_available(), UINT16_MAX);
    const size_t bytes = sizeof(struct pool) + (size_t)capacity * MAX_ROUNDS * sizeof(struct share);
    struct pool *pool = aligned_alloc(CACHE_LINE, bytes);
    struct worker *workers = calloc((size_t)capacity, sizeof *workers);
    if (!pool || !workers) {
        free(pool);
        free(workers);
        errno = ENOMEM;
        return NULL;
    }
    memset(pool, 0, bytes);
    for (int i = 0; i < MAX_ROUNDS; i++)
        pool->rounds[i].shares = pool->shares + (size_t)i * capacity;
    pool->limit = pool->capacity = capacity;
    pool->workers = workers;
    pool->spin_ns = spin_allowance(SPIN_BRIEFLY_NS);
    pthread_mutex_init(&pool->starting, NULL);
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pool->stopping = true;
    pool->rounds_begun++;
    futex_wake(&pool->rounds_begun, UINT32_MAX);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_mutex_destroy(&pool->starting);
    free(pool->workers);
    free(pool);
}

void pool_limit(struct pool *pool, int threads)
{
    pool->limit = (int)clamp(threads, 1, pool->capacity);
}

int pool_threads(const struct pool *pool)
{
    return pool ? pool->limit : 1;
}

void pool_make_room(struct pool *pool)
{
    pool->room_until_ns = monotonic_ns() + ROOM_NS;
}

static int workers_at_hand(struct pool *pool)
{
    const int threads = pool->limit;
    const bool makes_room = pool->room_until_ns && monotonic_ns() < pool->room_until_ns;
    return workers_start(
        pool, threads - 1 - (makes_room ? (int)lesser(ROOM_CPUS, threads / CPUS_PER_ROOM) : 0));
}

// Returns its index, or -1 if all are in use.
static int round_take(struct pool *pool)
{
    for (uint32_t taken = pool->taken_rounds; taken != (1U << MAX_ROUNDS) - 1;) {
        int index = __builtin_ctz(~taken);
        if (atomic_compare_exchange_weak(&pool->taken_rounds, &taken, taken | 1U << index))
            return index;
    }
    return -1;
}

static void round_open(struct pool *pool, int index, int64_t count, struct crew crew)
{
    struct round *round = &pool->rounds[index];
    const int shares = round->share_count = crew.helpers + 1;
    atomic_store_explicit(&round->tasks_left, count, memory_order_relaxed);
    atomic_store_explicit(&round->crew, crew, memory_order_relaxed);
    for (int share = 0; share < shares; share++)
        atomic_store_explicit(&round->shares[share].word,
                              (uint64_t)divide_up(count - share, shares) << 32,
                              memory_order_release);
    pool->open_rounds |= 1U << index;
    pool->rounds_begun++;
    if (pool->sleepers == 0)
        return;
    uint32_t bits = 0;
    for (int i = 0; i < crew.helpers; i++)
        bits |= worker_bit((crew.first + i) % crew.workers);
    futex_wake(&pool->rounds_begun, bits);
}

static void round_await(const struct pool *pool, struct round *round)
{
    for (int64_t since = 0; round->tasks_left > 0 && spin_continues(&since, pool->spin_ns);) {
    }
    while (round->tasks_left > 0) {
        round->caller_sleeps = 1;
        if (round->tasks_left > 0)
            futex_wait(&round->caller_sleeps, 1, UINT32_MAX);
        round->caller_sleeps = 0;
    }
}

void pool_run(struct pool *pool, int64_t count, pool_task *task, void *context)
{
    const int workers = pool && count > 1 ? workers_at_hand(pool) : 0;
    const int index = workers > 0 ? round_take(pool) : -1;
    if (index < 0) {
        for (int64_t number = 0; number < count; number++)
            task(context, number);
        return;
    }
    struct round *round = &pool->rounds[index];
    round->task = task;
    round->context = context;
    const int helpers = (int)lesser(count - 1, workers);
    const int first = atomic_fetch_add(&pool->engaged, helpers) % workers;
    round_open(pool, index, count,
               (struct crew){(uint16_t)first, (uint16_t)helpers, (uint16_t)workers, 0});

    round_work(round, 0, helpers + 1);
    round_await(pool, round);

    pool->open_rounds &= ~(1U << index);
    pool->engaged -= helpers;
    pool->taken_rounds &= ~(1U << index);
}
