// How much memory this machine has for the process, in bytes; or INT64_MAX if that is unknown.
#pragma once

#include <stdint.h>

int64_t host_memory_total(void);
// What could be taken now without swapping, and at most the limit of its control groups.
int64_t host_memory_available(void);
