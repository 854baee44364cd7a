// An executor is the one thread that drives a queue. It keeps up to the device's depth of steps
// queued, whichever jobs they belong to, so the device does not wait between chunks or requests.
// It polls while steps are unfinished, and sleeps when it has nothing to do.
#pragma once

#include "daemon/schedule/job.h"

struct executor;

// Hands back a job that has ended, on the executor's thread. One session's jobs end in order.
typedef void executor_callback(void *context, struct job *job);

bool executor_create(struct executor **executor, struct device *device, executor_callback *callback,
                     void *context, struct error *error);
// Waits for all that was handed to it. Takes NULL too.
void executor_destroy(struct executor *executor);

void executor_submit(struct executor *executor, struct job *job);
// Has it look again at the jobs that wait. For any thread.
void executor_wake(void *executor);
// Calls buffer_dispose before any job that is submitted later, which may need the memory.
void executor_dispose(struct executor *executor, struct buffer *buffer);

// False if it has had work, and got nowhere with it, for that long. For any thread.
bool executor_is_moving(const struct executor *executor, uint64_t patience_ns);
