// The whole interface of a device. One thread drives each queue, and makes every call but those
// that say otherwise.
//
// Work is queued in steps. A step holds at most one launch that moves data (a copy, or a reduction
// of what is not in place), and any number that work in place. All take effect in order, and at
// most `depth` steps are unfinished at once.
//
// Each device is created twice, as two queues over the same memory. The main queue stands for the
// device. The express queue takes only small work, which so never waits for the steps of large
// work.
//
// Inside another program a GPU has guest queues instead. They put their work on that program's own
// streams, and keep little memory.
#pragma once

#include "kernels/devices/launch.h"
#include "kernels/devices/pool.h"
#include "kernels/plan/tiling.h"

enum {
    DEVICE_MAX_DEPTH = 4,
    // Kernels cross the link with single elements. Beyond this, one more step to copy is quicker.
    DEVICE_MAPPED_RESULT_BYTES = 8 << 10,
    DEVICE_HOST_GAP = 1024, // between host bytes: cheaper to read along than to skip
    // The most that express work reads, spans or writes: under half a millisecond for one core.
    DEVICE_EXPRESS_BYTES = 4 << 20,
    DEVICE_PIN_MIN_BYTES = 256 << 10, // below this a copy through a slot costs next to nothing
};

// The failure that follows a failed malloc.
#define host_memory_refuse(error) error_set(error, STATUS_NO_MEMORY, "out of host memory")

enum queue {
    QUEUE_MAIN,
    QUEUE_EXPRESS,
    QUEUE_COUNT, // of a device in the registry
    QUEUE_GUEST,
};

// All are aligned and padded to 16 bytes or more.
enum allocation {
    ALLOCATION_PLAIN,      // zeroed
    ALLOCATION_EXPORTABLE, // zeroed, apart from all other memory and never reused
    ALLOCATION_SCRATCH,    // quick to get, and not cleared
};

// A reduction of packed host memory that any device could do.
struct workload {
    const struct reduction *reduction;
    enum dtype dtype;
    int64_t input_bytes;
    int64_t output_bytes;
    bool pinnable;
};

// The kernels that some work needs. For each dtype, a bit for each accumulator, and that of
// ACCUMULATOR_none for tables.
struct code_list {
    uint32_t accumulators[DTYPE_END];
};

struct device {
    const struct device_class *class;
    char name[24];
    char description[96];
    uint8_t uuid[16]; // of a GPU, by which other processes find it
    int64_t total_bytes;
    bool discrete;       // its memory is not the host's
    bool selects_groups; // LAUNCH_SELECT takes labels
    bool selects_top;    // LAUNCH_TOP_ADD can go without a table
    // Why only a name chooses it, and "auto" never does; or NULL. The registry may set it too.
    const char *unsuited;
    int depth;
    int64_t staging_bytes; // the most that one copy brings of an operand

    // Set by the registry.
    int index; // among its devices
    struct device *queues[QUEUE_COUNT];
    bool required;        // by name, and so kept open
    struct error refusal; // why it could lately not be opened; or success
};

// A call that fails with STATUS_DEVICE_LOST has found the device unusable for good.
struct device_class {
    void (*destroy)(struct device *device); // once it is closed

    bool (*allocate)(void **buffer, struct device *device, int64_t bytes, enum allocation kind,
                     struct error *error);
    void (*release)(struct device *device, void *buffer, int64_t bytes, enum allocation kind);
    // A new descriptor that maps exportable memory with its padding. NULL where there is none.
    bool (*export)(int *descriptor, uint64_t *mapped_bytes, struct device *device, void *buffer,
                   struct error *error);

    // For any thread: how to cut a copy if there is a `destination`, else a reduction of `source`,
    // or without either any work in place. Only a copy's limits depend on what is pinned, so that
    // results repeat.
    struct tiling_limits (*limits)(const struct device *device, const struct plan *plan,
                                   const struct memory *source, const struct memory *destination);
    // For any thread: nanoseconds, reckoned from the machine alone and never from its load.
    double (*cost)(const struct device *device, const struct workload *workload);
    // For any thread: the scratch memory that sorting a launch's chunk by label takes. Its
    // operands have only their dtypes.
    int64_t (*sort_bytes)(const struct launch *launch);
    // For any thread: whether LAUNCH_SUM_GROUPS beats a sort, and its scratch memory for each
    // element. NULL where there is no such launch.
    bool (*sums_groups)(int *element_bytes, const struct device *device, const struct plan *plan,
                        int64_t group_count);

    bool (*launch)(struct device *device, const struct launch *launch, struct error *error);

    // The rest is for discrete devices. The others have done their work when a call returns.

    // Until it is opened a queue takes nothing of its GPU, and gives only its limits and costs.
    // Both are slow, and for any thread. A failed `open` is closed too. The main queue is opened
    // first and closed last, which unpins all that it has pinned. A closed one can be opened again.
    bool (*open)(struct device *device, struct error *error);
    void (*close)(struct device *device);
    // Prepares the calling thread to drive the queue.
    void (*enter)(struct device *device);
    // In place of that for a guest: later work goes on this stream of the program's.
    void (*adopt)(struct device *device, void *stream);
    // Host memory that this step's kernels can write, at `*ref`, aligned to 16 bytes. It keeps
    // their results from the step's end until the next step is queued.
    char *(*step_map_results)(struct ref *ref, struct device *device);
    // Returns whether the step counts as unfinished. A guest's does only if it involves the host.
    bool (*step_end)(struct device *device);
    // Returns whether the oldest unfinished step has ended, and sets `error` if it failed. If that
    // is set already, the step writes nothing more to host memory that is not pinned.
    bool (*step_poll)(struct device *device, struct error *error);
    // For the thread of another device, which then enters its own again: runs a transfer that packs
    // elements of a buffer at `to`, and waits for it.
    bool (*read)(struct device *device, void *to, void *buffer, const struct plan *transfer,
                 struct error *error);
    // These two are NULL where all code is built beforehand, and are for any thread. The second is
    // slow, and only saves time later: a launch builds what it lacks.
    bool (*has_code)(const struct device *device, const struct code_list *list);
    void (*build_code)(struct device *device, const struct code_list *list);
    // Slow, and for any thread; or NULL. Memory that is not pinned still works, through a copy.
    bool (*pin)(struct device *device, void *data, int64_t bytes);
    void (*unpin)(struct device *device, void *data);
};

// A kind of device. Both calls fail with STATUS_NO_DEVICE where there is no driver.
struct backend {
    bool (*count)(int *count, struct error *error); // NULL for the CPU, of which there is one
    bool (*create)(struct device **device, struct pool *pool, int ordinal, enum queue queue,
                   struct error *error);
};
