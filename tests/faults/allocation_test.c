// Each allocation of a conversation fails in turn, alone or with all that follow it. The heap's
// leaks show under ASan, when the daemon or the test ends; all other leaks are counted here.
#include "tests/faults/faulty.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(faults, .init = sandbox_open, .fini = sandbox_close, .timeout = 300);

enum {
    FEWEST_ALLOCATIONS = 30, // so that a wrapper that is not linked in fails the test
    WATCHED_DESCRIPTORS = 64,
};

static int own_descriptor_count(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < WATCHED_DESCRIPTORS; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

// A side that has no memory for a packet can only end the connection.
static bool status_fits(axf_status status)
{
    return status == AXF_OK || status == AXF_ERROR_NO_MEMORY || status == AXF_ERROR_DISCONNECTED;
}

static void allocations_fail(struct faults *victim, bool stays_short)
{
    struct holdings idle = holdings_read();
    int descriptors = own_descriptor_count();
    int64_t mappings = faults->mapping_count;
    int turn = 1;
    for (;; turn++) {
        victim->failed_count = 0;
        victim->stays_short = stays_short;
        victim->allocation_countdown = turn;
        struct ending ending = conversation_run(service.device);
        victim->allocation_countdown = 0;
        victim->stays_short = false;
        if (victim->failed_count == 0) {
            cr_assert_eq(ending.status, AXF_OK, "%s", ending.message);
            break;
        }
        cr_assert(status_fits(ending.status), "allocation %d gave status %d: %s", turn,
                  ending.status, ending.message);
        axf_status removal = axf_name_remove(service.client, CONVERSATION_NAME, NULL);
        cr_assert(removal == AXF_OK || removal == AXF_ERROR_NOT_FOUND);
        holdings_await(&idle);
        cr_assert_eq(own_descriptor_count(), descriptors, "after allocation %d", turn);
        cr_assert_eq(faults->mapping_count, mappings, "after allocation %d", turn);
    }
    cr_assert_gt(turn, FEWEST_ALLOCATIONS);
    cr_log_info("%d allocations failed in turn", turn - 1);
}

static void victim_try(const char *device, bool is_daemon)
{
    faulty_open(device);
    allocations_fail(is_daemon ? daemon_faults : faults, false);
    allocations_fail(is_daemon ? daemon_faults : faults, true);
    service_close();
}

Test(faults, each_allocation_of_the_library_fails)
{
    victim_try("cpu", false);
}

Test(faults, each_allocation_of_the_daemon_fails)
{
    victim_try("cpu", true);
}

Test(faults, each_allocation_of_the_daemon_fails_with_a_gpu)
{
    victim_try("cuda", true);
}

// Returns the exit status of a daemon that is stopped as soon as it answers.
static int daemon_try(void)
{
    pid_t daemon = program_start(ARGUMENTS("axfoldd-faulty", "--socket", getenv("AXFOLD_SOCKET")),
                                 NULL, "log");
    for (int status;; usleep(1000)) {
        if (waitpid(daemon, &status, WNOHANG) == daemon)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (connection_try() == AXF_OK) {
            kill(daemon, SIGTERM);
            return program_wait(daemon);
        }
    }
}

Test(faults, each_allocation_of_a_starting_daemon_fails)
{
    faulty_prepare();
    int refusals = 0;
    for (int turn = 1; daemon_faults->failed_count == turn - 1; turn++) {
        daemon_faults->allocation_countdown = turn;
        int status = daemon_try();
        char *log = file_read(NULL, "log");
        cr_assert(status == 0 || (status == 2 && strcasestr(log, "memory")),
                  "allocation %d ended it with %d:\n%s", turn, status, log);
        free(log);
        cr_assert_neq(access("test.sock", F_OK), 0, "its socket is left");
        cr_assert_eq(daemon_faults->gpu_block_count, 0);
        refusals += status == 2;
    }
    cr_assert_gt(refusals, 0);
}
