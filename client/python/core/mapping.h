// Maps the daemon's GPU memory into this process. None of this needs the GIL. A forked child leaves
// its parent's mappings alone.
#pragma once

#include "client/include/axfold.h"
#include "proto/status.h"

struct mapping {
    uint64_t address; // 0 if nothing is mapped
    uint64_t size;
    uint64_t handle;
    int ordinal;
};

static inline char *mapping_data(const struct mapping *mapping)
{
    return (char *)(uintptr_t)mapping->address; // NOLINT(performance-no-int-to-ptr): it is one
}

// This process's number for the export's GPU.
bool gpu_find_exported(int *ordinal, const axf_export *exported, struct error *error);
bool mapping_open(struct mapping *mapping, const axf_export *exported, struct error *error);
// From any thread, also while the process exits.
void mapping_close(const struct mapping *mapping);

bool mappings_exist(void);
// Waits for this process's work on each GPU where it has a mapping.
bool mappings_synchronize(struct error *error);
