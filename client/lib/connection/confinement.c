#include "client/lib/connection/confinement.h"

#include "proto/hash.h"

#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static void gpus_add(uint64_t *hash)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES",    "CUDA_DEVICE_ORDER",
                                        "CUDA_MPS_PIPE_DIRECTORY", "ROCR_VISIBLE_DEVICES",
                                        "GPU_DEVICE_ORDINAL",      "ZE_AFFINITY_MASK"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = secure_getenv(names[i]);
        *hash = hash_add(*hash, &(bool){value != NULL}, 1);
        *hash = hash_add(*hash, value, value ? strlen(value) + 1 : 0);
    }
}

static void limits_add(uint64_t *hash)
{
    static const int resources[] = {RLIMIT_CPU, RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE};
    cpu_set_t cpus[8] = {0}; // room for 8192
    sched_getaffinity(0, sizeof cpus, cpus);
    *hash = hash_add(*hash, cpus, sizeof cpus);
    *hash = hash_add(*hash, (int[]){getpriority(PRIO_PROCESS, 0), sched_getscheduler(0)},
                     2 * sizeof(int));
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++) {
        struct rlimit limit = {0};
        getrlimit(resources[i], &limit);
        *hash = hash_add(*hash, &limit.rlim_cur, sizeof limit.rlim_cur);
    }
}

// A batch job or a service has limits of its own, and all its processes are killed at its end. A
// user's logins and terminals have groups too, but are to share their named tensors.
static void groups_add(uint64_t *hash)
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    for (char line[1024]; file && fgets(line, sizeof line, file);)
        if (!strstr(line, "/user.slice") || strstr(line, "/run-"))
            *hash = hash_add(*hash, line, strlen(line));
    if (file)
        fclose(file);
}

void confinement_tag(char tag[TAG_BYTES])
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    uint64_t hash = 0;
    gpus_add(&hash);
    limits_add(&hash);
    groups_add(&hash);
    for (int i = 0; i < TAG_BYTES - 1; i++, hash /= sizeof digits - 1)
        tag[i] = digits[hash % (sizeof digits - 1)];
    tag[TAG_BYTES - 1] = '\0';
}
