// Watch. Its job waits for its turn until events.h says that events are due.
#include "daemon/rpc/request_parts.h"

#include <inttypes.h>

bool request_read_watch(struct job *job, const Axfold__Watch *watch)
{
    struct events *events = &job->connection->server->events;
    const Axfold__Cursor *after = watch->after;
    job->kind = JOB_WATCH;
    job->subject = WATCH_FROM_NOW;
    if (!request_check_fields(job, &watch->base))
        return false;
    if (!after)
        return true;
    if (!request_check_fields(job, &after->base))
        return false;
    uint64_t sequence = after->instance == events->instance ? after->sequence : 0;
    if (sequence > events_newest(events, job->user))
        return error_set(&job->error, STATUS_INVALID,
                         "the cursor is at event %" PRIu64 ", which has not happened", sequence);
    job->subject = sequence;
    return true;
}
