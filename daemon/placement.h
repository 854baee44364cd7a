// Chooses a job's device, from the request and the machine alone, so that results repeat. Work goes
// to the data, and a device that is named is never replaced by another.
#pragma once

#include "daemon/devices.h"

// Sets the device of a copy, a reduction or a job on a running state, once it has its kind, its
// buffers, its reduction and its plan. `name` is the request's, or "". A failure is left in the
// job.
bool placement_choose(struct job *job, const struct devices *devices, const char *name);

// Sets the lane of a job whose turn may have come, if it has a device. `previous` is its
// connection's last running job, or NULL. Both lanes give the same bits.
void placement_choose_lane(struct job *job, const struct job *previous);
