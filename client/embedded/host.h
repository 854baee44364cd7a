// The CPU, as all the clients of this process share it.
#pragma once

#include "kernels/engine/pipeline.h"

// A `pooled` one works on the pool's threads too, and the other only on the caller's.
bool host_open(struct device **device, bool pooled, struct error *error);

// As pipeline_step, whatever room the caller's stack has left.
bool host_step(struct pipeline *pipeline);
