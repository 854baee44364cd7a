// Tests of axfoldd-faulty, the build of the daemon whose allocations and GPU can be made to fail.
#pragma once

#include "tests/faults/faults.h"
#include "tests/integration/support/service.h"

// The daemon's, from faulty_prepare on.
extern struct faults *daemon_faults;

// For a daemon that the test starts itself.
void faulty_prepare(void);
// Skips the test if the build has no mock GPU.
void faulty_require_gpu(void);
// Opens `service` on it.
void faulty_open(const char *device);

// What the daemon holds for its clients.
struct holdings {
    int64_t clients, buffers, jobs, descriptors, mappings, gpu_blocks;
};

struct holdings holdings_read(void);
// Fails the test unless it comes to hold no more than that.
void holdings_await(const struct holdings *limit);

// A typical client's life on a connection of its own, with every result checked. It ends at the
// first call that fails, and leaves the name CONVERSATION_NAME at worst.
#define CONVERSATION_NAME "conversation"

struct ending {
    axf_status status;
    bool still_served; // after the failure, the same connection gave a right sum on the CPU
    char message[256];
};

struct ending conversation_run(const char *device);
