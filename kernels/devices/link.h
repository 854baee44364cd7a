// How chunks cross between the host and a discrete device, whatever its kind. Each unfinished step
// owns a slot, so the host fills or empties one while the device works on the others. Whatever the
// kernels cannot read where it lies (host data, and resident data that is unaligned or
// byte-swapped) is first packed into the slot's stage.
#pragma once

#include "kernels/devices/device.h"

struct slot {
    char *bytes; // the device's staging_bytes of pinned host memory
    void *stage; // a buffer of as many, which nothing earlier in the queue touches
    // Once the step has ended, the host runs `delivery` from the bytes into `destination`, if set.
    void *destination;
    struct plan delivery;
};

// Rows of host memory. They are one, unless that memory is pinned.
struct host_rows {
    const void *data;
    int64_t width;
    int64_t pitch;
    int64_t bytes; // of all
};

// Each call queues its work, and returns at once.
struct link_class {
    // One that is `early` may run beside the work that was queued before it.
    bool (*upload)(struct device *device, struct ref to, struct host_rows from, bool early,
                   struct error *error);
    bool (*download)(struct device *device, void *to, struct ref from, int64_t bytes,
                     struct error *error);
    // `holder` is the device itself or, if it `reaches_peers`, another of its kind.
    bool (*move)(struct device *device, struct ref to, struct ref from, const struct device *holder,
                 int64_t bytes, struct error *error);
    // Runs a transfer between its own buffers, which may swap a stage's bytes in place.
    bool (*transfer)(struct device *device, void *to, void *from, const struct plan *transfer,
                     struct error *error);
    bool reaches_peers;
};

// For one step.
struct link {
    const struct link_class *class;
    struct device *device;
    struct pool *pool;
    struct slot *slot;
    struct error *error;
};

// A device's `limits`, given those of its work in place.
struct tiling_limits link_limits(const struct device *device, struct tiling_limits in_place,
                                 const struct plan *plan, const struct memory *source,
                                 const struct memory *destination);
// A device's `cost`, if it will pin the input or if not.
double link_cost(const struct workload *workload, bool pinned);

// Whether a launch needs the slot.
bool link_is_needed(const struct launch *launch);
bool link_copy(const struct link *link, const struct launch *copy);
// Puts a plain reduction's input in the stage. `staged` is the same launch of that, with `plan`.
bool link_stage(struct launch *staged, struct plan *plan, const struct link *link,
                const struct launch *launch);
// Comes once the slot's step has ended, and delivers nothing if `error` is set.
void slot_deliver(struct slot *slot, struct pool *pool, const struct error *error);
