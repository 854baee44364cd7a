// Chooses a job's device, from the request and the machine alone, so that results repeat. Work goes
// to the data, and a device that is named is never replaced by another.
#pragma once

#include "daemon/schedule/devices.h"

// Sets the device of a copy, a reduction or a job on a running state, once it has its kind, its
// buffers, its reduction and its plan. `name` is the request's, or "". A failure is left in the
// job.
bool placement_choose(struct job *job, const struct devices *devices, const char *name);

// The lane that suits a job's size, or NULL if it has no device. Both lanes give the same bits.
struct device *placement_lane(const struct job *job);
