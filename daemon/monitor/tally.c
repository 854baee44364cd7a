#include "daemon/monitor/tally.h"

#include <stdlib.h>

const uint64_t tally_bounds_ns[TALLY_BOUNDS] = {10000,     100000,     1000000,    10000000,
                                                100000000, 1000000000, 10000000000};

struct tally *tallies_get(struct tallies *tallies, uid_t user)
{
    struct tally *tally = LIST_FIRST(&tallies->users);
    if (tally && tally->user == user)
        return tally;
    while (tally && tally->user != user)
        tally = LIST_NEXT(tally, link);
    if (tally)
        LIST_REMOVE(tally, link);
    else
        tally = calloc(1, sizeof *tally);
    if (tally) {
        tally->user = user;
        LIST_INSERT_HEAD(&tallies->users, tally, link);
    }
    return tally;
}

void tallies_clear(struct tallies *tallies)
{
    for (struct tally *tally = LIST_FIRST(&tallies->users), *next; tally; tally = next) {
        next = LIST_NEXT(tally, link);
        free(tally);
    }
    LIST_INIT(&tallies->users);
}

void job_tally_count(struct job_tally *tally, bool failed, uint64_t bytes, uint64_t time_ns)
{
    tally->ended++;
    tally->failed += failed;
    tally->bytes += bytes;
    tally->time_ns += time_ns;
    for (int i = 0; i < TALLY_BOUNDS; i++)
        tally->within[i] += time_ns <= tally_bounds_ns[i];
}

void job_tally_add(struct job_tally *sum, const struct job_tally *part)
{
    sum->ended += part->ended;
    sum->failed += part->failed;
    sum->bytes += part->bytes;
    sum->time_ns += part->time_ns;
    for (int i = 0; i < TALLY_BOUNDS; i++)
        sum->within[i] += part->within[i];
}
