// What each user may make the daemon hold. A charge lives in the object that it pays for, and
// destroying the object refunds it. Everything here is the loop thread's.
#pragma once

#include "daemon/memory/deferred.h"
#include "kernels/devices/registry.h"

#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

// X(id, key, unit, default, default for the daemon's own user). A percentage is of the device's
// memory, of the host's memory, or of the daemon's limit on open files.
#define QUOTA_LIST(X)                                           \
    X(DEVICE_MEMORY, "device_memory", BYTES, "50%", "100%")     \
    X(SHARED_MEMORY, "shared_memory", BYTES, "50%", "100%")     \
    X(SHARED_REGIONS, "shared_regions", COUNT, "4096", "32768") \
    X(PINNED_MEMORY, "pinned_memory", BYTES, "25%", "50%")      \
    X(DESCRIPTORS, "descriptors", COUNT, "12%", "50%")          \
    X(CONNECTIONS, "connections", COUNT, "256", "4096")         \
    X(HANDLES, "handles", COUNT, "65536", "1048576")            \
    X(NAMES, "names", COUNT, "4096", "65536")                   \
    X(REQUESTS, "requests", COUNT, "4096", "32768")

enum quota {
#define X(id, ...) QUOTA_##id,
    QUOTA_LIST(X)
#undef X
    QUOTA_END
};

enum quota_unit {
    UNIT_BYTES,
    UNIT_COUNT,
};

const char *quota_key(enum quota quota);
enum quota_unit quota_unit(enum quota quota);

// All zeros is the defaults. A limit that is given holds for every user.
struct limits {
    struct limit_setting {
        bool given;
        bool percent;
        int64_t amount;
    } settings[QUOTA_END];
};

// Takes one line of the configuration, such as "shared_memory" and "8G", "25%" or "unlimited".
bool limits_set(struct limits *limits, const char *key, const char *value, struct error *error);

// One user's use of one resource.
struct meter {
    struct account *account;
    enum quota quota;
    const struct device *device; // for QUOTA_DEVICE_MEMORY
    int64_t used;
    int64_t limit; // INT64_MAX for none
};

// It lasts while anything is charged to it.
struct account {
    LIST_ENTRY(account) link;
    struct quotas *quotas;
    uid_t user;
    int64_t references;
    struct deferred_queue deferred;
    TAILQ_HEAD(connection_list, connection) connections; // the oldest first
    int unadmitted_count;                                // of those, beyond the limit
    int meter_count;
    // By quota, where QUOTA_DEVICE_MEMORY's is the CPU's; then each GPU's memory.
    struct meter meters[QUOTA_END + DEVICES_MAX - 1];
};

struct quotas {
    LIST_HEAD(, account) accounts;
    struct limits limits;
    const struct devices *devices;
    int64_t open_files; // that the daemon may have
};

// `quotas` is zeroed or in use, and the devices are open. A lower limit takes nothing away: it
// refuses more.
void quotas_configure(struct quotas *quotas, const struct limits *limits,
                      const struct devices *devices);
// Comes when there are more devices.
void quotas_refresh(struct quotas *quotas);

// NULL for a user who holds nothing.
struct account *account_find(const struct quotas *quotas, uid_t user);
// Finds or makes the user's account, and holds it. NULL when out of memory.
struct account *account_open(struct quotas *quotas, uid_t user);
struct account *account_hold(struct account *account);
// Takes NULL too.
void account_drop(struct account *account);
struct meter *account_device_meter(struct account *account, const struct device *device);

// All zeros is no charge.
struct charge {
    struct meter *meter;
    int64_t amount;
};

bool meter_has_room(const struct meter *meter, uint64_t amount);
// Refuses with STATUS_LIMIT if there is no room, and names the key, the limit and the use.
bool meter_check(const struct meter *meter, uint64_t amount, struct error *error);

// Fills an empty charge, or refuses as meter_check does.
bool charge_take(struct charge *charge, struct meter *meter, uint64_t amount, struct error *error);
// For what the daemon holds already, and so cannot refuse.
void charge_force(struct charge *charge, struct meter *meter, int64_t amount);
// Both leave it empty.
struct charge charge_move(struct charge *charge);
void charge_refund(struct charge *charge);
