// Runners that drive the kernels' interfaces as the daemon does: plan, cut, and reduce each chunk.
#pragma once

#include "kernels/devices/launch.h"
#include "kernels/plan/tiling.h"
#include "tests/support/harness.h"

#include <criterion/criterion.h>

// The first runner that each adds is the device's usual way. Closing finishes the harness.
void cpu_open(struct harness *harness);
void cpu_close(struct harness *harness);
void cuda_open(struct harness *harness);
void cuda_close(struct harness *harness);
void opencl_open(struct harness *harness);
void opencl_close(struct harness *harness);

#define DEVICE_TEST(device, name, call) \
    Test(device, name, .timeout = 1200) \
    {                                   \
        struct harness harness;         \
        device##_open(&harness);        \
        call;                           \
        device##_close(&harness);       \
    }

// Defines cpu/name, cuda/name and opencl/name, in which `call` may use `harness`.
#define EVERY_DEVICE_TEST(name, call) \
    DEVICE_TEST(cpu, name, call)      \
    DEVICE_TEST(cuda, name, call)     \
    DEVICE_TEST(opencl, name, call)

enum chunking {
    CHUNKS_USUAL,
    CHUNKS_SMALL,    // so that states merge across chunks
    CHUNKS_SPANNING, // the same, with states for the whole result
};

// One trial on one device. Its results and states lie in one slab, with guard bytes round each.
struct run {
    const struct trial *trial;
    struct reduction reduction;
    struct plan plan;
    struct tiling tiling;
    bool spanning;
    int64_t result_offsets[OP_END];
    int64_t states_offset, states_bytes;
    int64_t slab_bytes;
};

enum {
    SLAB_FILL = 0xa5
};

// The launch lacks only its input's memory.
typedef int chunk_reduce(void *context, struct launch *launch);

void run_prepare(struct run *run, const struct trial *trial, const struct tiling_limits *usual,
                 enum chunking chunking);
// `slab` is the device's memory, filled with SLAB_FILL. Returns the first error of `reduce`.
int run_chunks(const struct run *run, unsigned char *slab, chunk_reduce *reduce, void *context);
// Checks the guards of the slab in outcome->memory, and points the outcome at its results.
void run_collect(struct outcome *outcome, const struct run *run);
