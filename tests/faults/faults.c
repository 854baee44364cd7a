#include "tests/faults/faults.h"

#include "proto/spin.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(malloc);
WRAPPED(calloc);
WRAPPED(realloc);
WRAPPED(reallocarray);
WRAPPED(aligned_alloc);
WRAPPED(mmap);
WRAPPED(munmap);
WRAPPED(sched_getaffinity);

static struct faults own_faults;
struct faults *faults = &own_faults;

__attribute__((constructor)) static void faults_attach(void)
{
    const char *path = getenv(FAULTS_VARIABLE);
    if (!path)
        return;
    int file = open(path, O_RDWR | O_CLOEXEC);
    faults = __real_mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (faults == MAP_FAILED)
        err(127, "%s", path);
    close(file);
}

// Relaxed, lest it order the threads and so hide their races from TSan.
bool fault_is_due(_Atomic int64_t *countdown)
{
    if (atomic_load_explicit(countdown, memory_order_relaxed) <= 0 || --*countdown != 0)
        return false;
    faults->failed_count++;
    return true;
}

static bool allocation_fails(void)
{
    bool fails = fault_is_due(&faults->allocation_countdown) ||
                 (faults->stays_short && faults->failed_count > 0);
    if (fails)
        errno = ENOMEM;
    return fails;
}

void *__wrap_malloc(size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *data, size_t size)
{
    return allocation_fails() ? NULL : __real_realloc(data, size);
}

void *__wrap_reallocarray(void *data, size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_reallocarray(data, count, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return allocation_fails() ? NULL : __real_aligned_alloc(alignment, size);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (allocation_fails())
        return MAP_FAILED;
    void *data = __real_mmap(address, size, protection, flags, file, offset);
    atomic_fetch_add_explicit(&faults->mapping_count, data != MAP_FAILED, memory_order_relaxed);
    return data;
}

int __wrap_munmap(void *data, size_t size)
{
    int result = __real_munmap(data, size);
    atomic_fetch_sub_explicit(&faults->mapping_count, result == 0, memory_order_relaxed);
    return result;
}

int __wrap_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *set)
{
    int result = __real_sched_getaffinity(thread, size, set);
    if (result == 0 && getenv(SPIN_VARIABLE))
        for (size_t cpu = 0; CPU_COUNT_S(size, set) < SPIN_MIN_CPUS; cpu++)
            CPU_SET_S(cpu, size, set);
    return result;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
