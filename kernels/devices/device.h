// A device runs one chunk of a plan at a time. Its executor's thread makes every call, apart from
// pin, unpin, destroy, the limits, and the CPU's work on the brief jobs that the loop runs itself.
//
// Work is queued in steps. A step holds at most one copy, then at most one reduce, then any
// launches, and ends with step_end. A reduce that follows a copy reads the device's own memory in
// place. All calls take effect in order, and at most `depth` steps are unfinished at once.
//
// Each device is made twice, as two lanes over the same memory. The main lane stands for the
// device. The express lane takes only small jobs, which so never wait for the steps of a large one.
#pragma once

#include "kernels/devices/launch.h"
#include "kernels/plan/packing.h"
#include "kernels/plan/tiling.h"

enum {
    DEVICE_MAX_DEPTH = 4,
    // Kernels cross the link with single elements. Beyond this, one more step to copy is quicker.
    DEVICE_LANDING_BYTES = 8 << 10,
    DEVICE_HOST_GAP = 1024, // between host bytes: cheaper to read along than to skip
    // The most that an express job reads, spans or writes: under half a millisecond for one core.
    DEVICE_EXPRESS_BYTES = 4 << 20,
};

// The failure that follows a failed malloc.
#define host_memory_refuse(error) \
    error_set(error, STATUS_NO_MEMORY, "the daemon is out of host memory")

enum lane {
    LANE_MAIN,
    LANE_EXPRESS
};

// Where a buffer's bytes are, as a device sees them.
struct memory {
    void *data;          // NULL for a file
    int descriptor;      // of that file
    bool resident;       // `data` is in a discrete device's memory, which the host cannot reach
    bool pinned;         // `data` is host memory that the device can reach by DMA
    bool settled;        // `data` is resident, and no unfinished step writes it
    struct device *peer; // whose memory `data` is, if the source of a copy is on another device
};

struct device {
    const struct device_class *class;
    char name[24];
    char description[96];
    uint8_t uuid[16]; // of a GPU, by which other processes find it
    int64_t total_bytes;
    bool discrete; // its memory is not the host's
    int depth;

    // The loop thread's.
    struct executor *executor;
    struct device *express; // of a main lane
    int64_t used_bytes;
    int64_t buffer_count;
    int64_t job_count;
};

// A call that fails with STATUS_DEVICE_LOST has found the device unusable for good.
struct device_class {
    void (*destroy)(struct device *device);

    // Memory for clients: zeroed, and aligned and padded to 16 bytes or more.
    bool (*allocate)(void **data, struct device *device, int64_t bytes, struct error *error);
    void (*release)(struct device *device, void *data, int64_t bytes);
    // The same, but apart from all other memory and never reused. NULL where nothing is exported.
    bool (*allocate_exportable)(void **data, struct device *device, int64_t bytes,
                                struct error *error);
    // A new descriptor that maps such memory with its padding. Fails for any other memory.
    bool (*export)(int *descriptor, uint64_t *mapped_bytes, struct device *device, void *data,
                   struct error *error);
    // Memory for the length of one job: quick to get, and not cleared.
    bool (*scratch_take)(void **data, struct device *device, int64_t bytes, struct error *error);
    void (*scratch_return)(struct device *device, void *data, int64_t bytes);

    // How to cut plans over `source`. For a reduction that never depends on whether memory is
    // pinned, so that results repeat.
    struct tiling_limits (*reduce_limits)(const struct plan *plan, const struct memory *source);
    struct tiling_limits (*copy_limits)(const struct plan *plan, const struct memory *source,
                                        const struct memory *destination);
    const struct tiling_limits *launch_limits;
    int64_t staging_bytes; // the most that one copy brings of a launch's operand

    bool (*reduce)(struct device *device, const struct reduction *reduction,
                   const struct plan *chunk, const struct memory *source,
                   const struct target *target, struct error *error);
    // `chunk` is a transfer (transfer.h). On a discrete device one side at least is resident.
    bool (*copy)(struct device *device, const struct plan *chunk, const struct memory *source,
                 const struct memory *destination, struct error *error);
    bool (*run)(struct device *device, const struct launch *launch, struct error *error);

    // The rest is for discrete devices. The others have done their work when a call returns.

    // Prepares the calling thread to be the executor.
    void (*enter)(struct device *device);
    // Host memory that this step's kernels can write, aligned to 16 bytes. It keeps their results
    // from the step's end until the next step is queued.
    char *(*step_landing)(struct device *device);
    void (*step_end)(struct device *device);
    // Returns whether the oldest unfinished step has ended, and sets `error` if it failed.
    bool (*step_poll)(struct device *device, struct error *error);
    // Slow, and for any thread. Memory that cannot be pinned still works, through a copy.
    bool (*pin)(struct device *device, void *data, int64_t bytes);
    void (*unpin)(struct device *device, void *data);
};

struct pool;

// `path` names an instruction set, or is NULL for the best one.
bool device_cpu_create(struct device **device, struct pool *pool, const char *path,
                       struct error *error);

// Both fail with STATUS_NO_DEVICE where there is no driver, or no CUDA in this build.
bool device_cuda_count(int *count, struct error *error);
bool device_cuda_create(struct device **device, struct pool *pool, int ordinal, enum lane lane,
                        struct error *error);
