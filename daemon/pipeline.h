// Runs a job on its device one step at a time, the same way for every device: cut the plan, run
// each group's chunks level by level, then bring results that are bound for the host out to it.
#pragma once

#include "daemon/job.h"

// Queues the job's next step, and returns whether another follows. A failure is left in the job.
bool pipeline_step(struct job *job);

// Returns the job's scratch memory, once its last step has ended.
void pipeline_end(struct job *job);
