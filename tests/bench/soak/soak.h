// What the parts of axfold-soak share. Every result is checked, and a call that fails ends the
// program with status 2.
#pragma once

#include "tests/bench/common/common.h"

#include <stdatomic.h>

enum {
    MAX_CLIENTS = 256,
};

// The sample's values on a FUSE mount, whose reads can be made to hang.
struct mount {
    pid_t server; // -1 where the machine allows no such mount
    char file[64], folder[64], path[64];
};

struct soak {
    struct daemon daemon;
    struct mount mount;
    int client_count;
    int64_t request_count;
    int64_t shrink; // divides the large jobs' size, and the time for which each row is measured
    uint64_t seed;
    bool any_memory; // the host memory of the daemon may grow
};

// Returns whether all results were right and the daemon gave everything back.
bool crowd_run(const struct soak *soak);
void fairness_run(const struct soak *soak);

// ---- mount.c

enum {
    MOUNT_BYTES = 4 << 20
};

void mount_open(struct mount *mount, const struct daemon *daemon);
void mount_close(struct mount *mount);
void mount_hang(const struct mount *mount, bool hangs);
// A new tensor over the first bytes. Errors: LIMIT while too many hang.
axf_status mount_attach(axf_tensor **tensor, const struct mount *mount, axf_client *client,
                        int64_t bytes);

// ---- member.c: one client of the crowd

// In memory that all the processes share.
struct tally {
    _Atomic int64_t requests; // that were answered
    _Atomic int64_t checks;   // of values
    _Atomic int64_t wrong;
    _Atomic int64_t cancelled;
    _Atomic int64_t hung; // of those
};

// Sends requests until the tally has reached `goal`.
void member_run(const struct soak *soak, struct tally *tally, int64_t goal, uint64_t seed);

// ---- gauges.c: what the daemon holds

enum gauge {
    GAUGE_DESCRIPTORS,
    GAUGE_THREADS,
    GAUGE_SHARED_MAPPINGS,
    GAUGE_CLIENTS,
    GAUGE_JOBS,
    GAUGE_BUFFERS,
    GAUGE_STATUS_CPU,
    GAUGE_STATUS_GPU,
    GAUGE_HOST_MEMORY,
    GAUGE_DRIVER_GPU,
    GAUGE_COUNT
};

// A value that cannot be read on this machine is -1.
struct gauges {
    int64_t values[GAUGE_COUNT];
};

// Reads them once they have stopped changing: the daemon lets go of things in the background.
struct gauges gauges_settle(const struct daemon *daemon);
// Prints them, and returns whether those `after` are back where they were `before`.
bool gauges_compare(const struct gauges *fresh, const struct gauges *before,
                    const struct gauges *after, bool judges_memory);
