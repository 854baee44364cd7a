// Where a device writes a job's results, and how those that are bound for the host get there from a
// discrete device: small ones in the last step's landing, and others through scratch memory.
#pragma once

#include "daemon/schedule/job.h"

// Chooses between the two for a job whose plan has been cut. A failure is left in the job.
bool results_begin(struct job *job);

// Fills in where the next chunk's outcome goes.
void results_aim(struct target *target, struct job *job);
// Where the device writes a result. For one that lands, it holds in the step of results_aim alone.
void *result_place(const struct job *job, int index);

// Once all chunks are queued: whether results wait in scratch memory, and a step that brings some.
bool results_seek_delivery(struct job *job);
bool results_deliver(struct job *job);

// Empties the landing and returns the scratch memory, once the job's last step has ended.
void results_end(struct job *job);
