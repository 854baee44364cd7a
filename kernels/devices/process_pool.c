#include "kernels/devices/process_pool.h"

#include "kernels/devices/cpus.h"
#include "kernels/plan/arithmetic.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

static struct {
    pthread_mutex_t lock;
    struct pool *pool;
    int threads; // as they were set; 0 for the default
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

// A child has none of the pool's threads, and may have been forked in the middle of a round. It
// leaves that pool behind, and counts its own CPUs.
static void process_forget_parent(void)
{
    pthread_mutex_init(&process.lock, NULL);
    process.pool = NULL;
}

__attribute__((constructor)) static void process_watch_forks(void)
{
    pthread_atfork(NULL, NULL, process_forget_parent);
}

static int threads_wanted(void)
{
    static const char *const variables[] = {"AXFOLD_NUM_THREADS", "OMP_NUM_THREADS"};
    long wanted = process.threads;
    for (size_t i = 0; i < sizeof variables / sizeof *variables && wanted <= 0; i++) {
        const char *text = getenv(variables[i]);
        wanted = text ? strtol(text, NULL, 10) : 0; // of OpenMP's list, the first
    }
    return wanted > 0 && wanted < INT_MAX ? (int)wanted : INT_MAX;
}

struct pool *process_pool(void)
{
    pthread_mutex_lock(&process.lock);
    if (!process.pool && (process.pool = pool_create(0)))
        pool_limit(process.pool, threads_wanted());
    struct pool *pool = process.pool;
    pthread_mutex_unlock(&process.lock);
    return pool;
}

int process_threads_get(void)
{
    pthread_mutex_lock(&process.lock);
    int threads =
        process.pool ? pool_threads(process.pool) : (int)lesser(threads_wanted(), cpus_available());
    pthread_mutex_unlock(&process.lock);
    return threads;
}

void process_threads_set(int count)
{
    pthread_mutex_lock(&process.lock);
    process.threads = count;
    if (process.pool)
        pool_limit(process.pool, threads_wanted());
    pthread_mutex_unlock(&process.lock);
}
