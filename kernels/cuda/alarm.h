// A kernel raises an alarm for a result in trouble. That of integers lies on the host, and says
// that one has overflowed. That of floats lies in scratch memory, for the repair kernel, which
// counts its blocks there. It is raised if it holds the launch's ticket, and so need not be cleared
// before.
#pragma once

#include <stdint.h>

struct alarm {
    uint64_t ticket;
    uint32_t entered;
    uint32_t ledger_cleared;
    uint32_t left;
};
