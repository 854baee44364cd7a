// Runs a job on its device one step at a time, the same way for every device: cut the plan, run
// each group's chunks level by level, then bring results that are bound for the host out to it.
#pragma once

#include "daemon/schedule/job.h"

// Queues the job's next step, and returns whether another follows. A failure is left in the job.
bool pipeline_step(struct job *job);

// Returns the job's scratch memory, once its last step has ended.
void pipeline_end(struct job *job);

// Whether the job takes the CPU so little time that handing it to the executor would cost more.
bool pipeline_is_brief(const struct job *job);
// Runs such a job to its end on the calling thread, which needs an executor's stack for it.
void pipeline_run(struct job *job);
