// What kernels tell the host. It is OpenCL C too.
#pragma once

#include <stdint.h>

// Each step has these, at the start of its page. The host reads them once it has ended.
struct flags {
    uint32_t ticket; // of the last pass that has sums to repair
    uint32_t changed;
    uint32_t overflowed;
    uint32_t label_too_large;
    // Only ever set in the host's copy. After a fault, NVIDIA's driver skips commands, and still
    // calls them complete.
    uint32_t stale;
};
