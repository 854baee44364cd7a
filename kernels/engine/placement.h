// Chooses where a pipeline runs, from the work and the machine alone, so that results repeat. Work
// goes to the data, and a device that is named is never replaced by another.
#pragma once

#include "kernels/devices/registry.h"
#include "kernels/engine/pipeline.h"

// These two are for a pipeline that has been planned.

// Whether the choice could be a GPU that has yet to be listed.
bool placement_needs_gpus(const struct devices *devices, const struct pipeline *pipeline,
                          struct device_name wanted);
bool placement_choose(struct device **device, const struct devices *devices,
                      const struct pipeline *pipeline, struct device_name wanted);

// These two are for one that has its device.

// Whether it suits the express queue.
bool pipeline_is_small(const struct pipeline *pipeline);
// Whether it takes the CPU so little time that handing it to another thread would cost more.
bool pipeline_is_tiny(const struct pipeline *pipeline);
