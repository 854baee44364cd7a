// Many clients at once, of which some are killed and replaced. A short first round lets the daemon
// make what it keeps for good, such as threads, pools and loaded kernels.
#include "tests/bench/soak/soak.h"
#include "tests/support/random.h"

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WARM_UP_SHARE = 10,
    KILLS_PER_CLIENT = 4, // in a round, on average
    WATCH_MICROSECONDS = 1000,
    STALL_SECONDS = 30,
    HANG_WATCHES = 200, // for which the mount hangs, and then answers
};

struct crowd {
    const struct soak *soak;
    struct tally *tally;
    struct random random;
    int64_t goal;
    int kill_count;
    pid_t members[MAX_CLIENTS]; // 0 for one that has finished
};

static void member_start(struct crowd *crowd, int index)
{
    uint64_t seed = random_bits(&crowd->random);
    crowd->members[index] = child_fork();
    if (crowd->members[index] == 0) {
        member_run(crowd->soak, crowd->tally, crowd->goal, seed);
        _exit(0);
    }
}

// Replaces those that were killed, and returns how many are at work.
static int members_tend(struct crowd *crowd)
{
    int working = 0;
    for (int i = 0; i < crowd->soak->client_count; i++) {
        int status;
        if (crowd->members[i] && waitpid(crowd->members[i], &status, WNOHANG) > 0) {
            crowd->members[i] = 0;
            if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
                crowd->kill_count++;
                member_start(crowd, i);
            } else if (status != 0) {
                errx(2, "a client failed, with wait status %#x", (unsigned)status);
            }
        }
        working += crowd->members[i] != 0;
    }
    return working;
}

static void names_remove(axf_client *client)
{
    axf_name_list *list;
    must(client, axf_name_list_get(&list, client, NULL));
    for (size_t i = 0; i < list->count; i++)
        must(client, axf_name_remove(client, list->names[i]->name, NULL));
    axf_name_list_release(list);
}

// Returns the seconds that it took.
static double round_run(struct crowd *crowd, int64_t request_count)
{
    int client_count = crowd->soak->client_count;
    int64_t seen = crowd->tally->requests;
    int64_t kill_interval = 1 + crowd->soak->request_count / client_count / KILLS_PER_CLIENT;
    int64_t kill_due = seen + kill_interval;
    crowd->goal = seen + request_count;
    double start = seconds_now(), last_moved = start;
    for (int i = 0; i < client_count; i++)
        member_start(crowd, i);

    for (int64_t watch = 0; members_tend(crowd) > 0; watch++) {
        if (watch % HANG_WATCHES == 0)
            mount_hang(&crowd->soak->mount, watch / HANG_WATCHES % 2 == 0);
        usleep(WATCH_MICROSECONDS);
        if (crowd->tally->requests > seen)
            last_moved = seconds_now();
        else if (seconds_now() - last_moved > STALL_SECONDS)
            errx(2, "no request has been answered for %d seconds", STALL_SECONDS);
        seen = crowd->tally->requests;
        pid_t victim = crowd->members[random_between(&crowd->random, 0, client_count - 1)];
        if (seen >= kill_due && victim) {
            kill(victim, SIGKILL);
            kill_due += kill_interval;
        }
    }
    double seconds = seconds_now() - start;
    mount_hang(&crowd->soak->mount, false);
    names_remove(crowd->soak->daemon.client);
    return seconds;
}

bool crowd_run(const struct soak *soak)
{
    struct tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED)
        err(2, "mmap");
    struct crowd crowd = {.soak = soak, .tally = tally, .random = {soak->seed}};
    struct gauges fresh = gauges_settle(&soak->daemon);
    double seconds = round_run(&crowd, soak->request_count / WARM_UP_SHARE);
    printf("warm-up: %" PRId64 " requests in %.1f s\n", tally->requests, seconds);
    struct gauges before = gauges_settle(&soak->daemon);

    tally->requests = tally->checks = tally->cancelled = tally->hung = 0;
    crowd.kill_count = 0;
    seconds = round_run(&crowd, soak->request_count);
    struct gauges after = gauges_settle(&soak->daemon);
    printf("%d clients: %" PRId64 " requests in %.1f s, %" PRId64 " more cancelled (%" PRId64
           " hung), "
           "%d clients killed\n%" PRId64 " results checked, %" PRId64 " wrong\n\n",
           soak->client_count, tally->requests, seconds, tally->cancelled, tally->hung,
           crowd.kill_count, tally->checks, tally->wrong);
    bool passed = gauges_compare(&fresh, &before, &after, !soak->any_memory) && tally->wrong == 0;
    munmap(tally, sizeof *tally);
    return passed;
}
