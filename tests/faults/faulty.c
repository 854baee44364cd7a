#include "tests/faults/faulty.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    AWAIT_MICROSECONDS = 200,
    AWAIT_TRIES = 100 * 1000,
};

struct faults *daemon_faults;

void faulty_prepare(void)
{
    int file = open("faults", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(file >= 0 && ftruncate(file, sizeof *daemon_faults) == 0);
    daemon_faults = mmap(NULL, sizeof *daemon_faults, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    cr_assert_neq(daemon_faults, MAP_FAILED);
    close(file);
    setenv(FAULTS_VARIABLE, "faults", 1);
}

void faulty_require_gpu(void)
{
    if (!HAS_MOCK_GPU)
        cr_skip_test("the mock GPU needs CUDA's headers");
}

void faulty_open(const char *device)
{
    if (strcmp(device, "cpu") != 0)
        faulty_require_gpu();
    faulty_prepare();
    service_open_with(&(struct daemon_options){.program = "axfoldd-faulty", .device = device});
}

struct holdings holdings_read(void)
{
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    struct holdings holdings = {.clients = (int64_t)info->client_count,
                                .buffers = (int64_t)info->buffer_count,
                                .descriptors = daemon_descriptor_count(),
                                .mappings = daemon_faults->mapping_count,
                                .gpu_blocks = daemon_faults->gpu_block_count};
    for (size_t i = 0; i < info->device_count; i++)
        holdings.jobs += (int64_t)info->devices[i]->job_count;
    axf_info_release(info);
    return holdings;
}

static const char *excess_find(const struct holdings *limit)
{
    struct holdings now = holdings_read();
    return now.clients > limit->clients           ? "clients"
           : now.buffers > limit->buffers         ? "buffers"
           : now.jobs > limit->jobs               ? "jobs"
           : now.descriptors > limit->descriptors ? "descriptors"
           : now.mappings > limit->mappings       ? "mappings"
           : now.gpu_blocks > limit->gpu_blocks   ? "blocks of GPU memory"
                                                  : NULL;
}

void holdings_await(const struct holdings *limit)
{
    const char *excess;
    for (int tries = 0; (excess = excess_find(limit)); tries++) {
        cr_assert_lt(tries, AWAIT_TRIES, "the daemon holds too many %s", excess);
        usleep(AWAIT_MICROSECONDS);
    }
}
