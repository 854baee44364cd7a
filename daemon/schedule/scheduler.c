#include "daemon/schedule/scheduler.h"

void scheduler_init(struct scheduler *scheduler)
{
    TAILQ_INIT(&scheduler->turns);
}

void scheduler_add(struct scheduler *scheduler, struct job *job)
{
    struct job *oldest = TAILQ_FIRST(&scheduler->turns);
    while (oldest && oldest->session != job->session)
        oldest = TAILQ_NEXT(oldest, executor_link);

    job->follower = NULL;
    if (oldest) {
        oldest->last_follower->follower = job;
        oldest->last_follower = job;
    } else {
        job->last_follower = job;
        TAILQ_INSERT_TAIL(&scheduler->turns, job, executor_link);
    }
}

struct job *scheduler_current(struct scheduler *scheduler)
{
    struct job *job = TAILQ_FIRST(&scheduler->turns);
    while (job && job_waits(job))
        job = TAILQ_NEXT(job, executor_link);
    if (job) {
        TAILQ_REMOVE(&scheduler->turns, job, executor_link);
        TAILQ_INSERT_HEAD(&scheduler->turns, job, executor_link);
    }
    return job;
}

// All of the user's sessions go to the back in their order, and the one just served goes last.
void scheduler_advance(struct scheduler *scheduler, bool finished)
{
    struct job *served = TAILQ_FIRST(&scheduler->turns);
    TAILQ_REMOVE(&scheduler->turns, served, executor_link);

    struct job_list same_user = TAILQ_HEAD_INITIALIZER(same_user);
    for (struct job *job = TAILQ_FIRST(&scheduler->turns), *next; job; job = next) {
        next = TAILQ_NEXT(job, executor_link);
        if (job->user == served->user) {
            TAILQ_REMOVE(&scheduler->turns, job, executor_link);
            TAILQ_INSERT_TAIL(&same_user, job, executor_link);
        }
    }
    TAILQ_CONCAT(&scheduler->turns, &same_user, executor_link);

    struct job *successor = finished ? served->follower : served;
    if (successor) {
        successor->last_follower = served->last_follower;
        TAILQ_INSERT_TAIL(&scheduler->turns, successor, executor_link);
    }
}
