// A client whose daemon has gone, and what is left of its objects once it connects again.
#include "tests/integration/support/service.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

CPU_TEST(a_stopped_daemon_is_reported_and_can_start_again)
{
    axf_info *info;
    MUST(axf_stop(service.client, NULL));
    daemon_finish(false);
    cr_expect_eq(axf_info_get(&info, service.client, NULL), AXF_ERROR_DISCONNECTED);
    axf_disconnect(service.client);
    REFUSED(axf_connect(&service.client, NULL), AXF_ERROR_NO_DAEMON, "test.sock");
    axf_disconnect(service.client);
    service_open("cpu");
}

// The new daemon hands out the same numbers, so an old handle would reach a new tensor.
CPU_TEST(objects_are_stale_after_reconnecting)
{
    axf_tensor *old = tensor_filled(4, 1), *own;
    axf_tensor *shared = tensor_make(NULL, AXF_I32, 1, (int64_t[]){4});
    *(int32_t *)axf_tensor_data(shared) = 7;
    static int32_t large[100000] = {5}; // goes through a region that the client keeps
    axf_view view;
    MUST(axf_view_init(&view, AXF_I32, 1, (int64_t[]){100000}));
    MUST(axf_tensor_from_memory(&own, service.client, large, sizeof large, &view));
    cr_assert_eq(tensor_sum(own), 5);
    axf_state *state;
    MUST(axf_state_create(&state, service.client, AXF_I32, 1, (int64_t[]){4}, (axf_op[]){AXF_SUM},
                          1, NULL, NULL));
    struct pending endless = endless_start();

    cr_assert(kill(service.daemon, SIGKILL) == 0 && daemon_wait() == 128 + SIGKILL);
    REFUSED(axf_wait(endless.request, -1), AXF_ERROR_DISCONNECTED, "daemon ended the connection");
    REFUSED(axf_reconnect(service.client), AXF_ERROR_NO_DAEMON, "no daemon");
    service.daemon = daemon_start("cpu");
    MUST(axf_reconnect(service.client));

    axf_tensor *fresh = tensor_filled(4, 9);
    axf_result *result;
    REFUSED(axf_fill(old, &(int32_t){0}, NULL), AXF_ERROR_STALE, "before the client reconnected");
    REFUSED(axf_copy(fresh, shared, NULL), AXF_ERROR_STALE, "the tensor");
    REFUSED(axf_name_set(old, "old", NULL, NULL), AXF_ERROR_STALE, "the tensor");
    REFUSED(axf_state_add(state, fresh, NULL, NULL), AXF_ERROR_STALE, "the state");
    REFUSED(axf_state_finish(&result, state, NULL, NULL), AXF_ERROR_STALE, "the state");
    cr_expect_eq(axf_wait(endless.request, 0), AXF_ERROR_DISCONNECTED);
    cr_expect_eq(*(int32_t *)axf_tensor_data(shared), 7);
    cr_expect_eq(tensor_sum(own), 5);

    axf_tensor_release(old);
    axf_tensor_release(shared);
    axf_state_release(state);
    pending_release(endless);
    cr_expect_eq(tensor_sum(fresh), 36);
    axf_tensor_release(fresh);
    axf_tensor_release(own);
}

CPU_TEST(reconnecting_ends_pending_requests)
{
    struct pending endless = endless_start();
    MUST(axf_reconnect(service.client));
    REFUSED(axf_wait(endless.request, -1), AXF_ERROR_STALE, "reconnected");
    pending_release(endless);
    count_await(daemon_job_count, 0, "jobs");
}

CPU_TEST(the_users_directory_is_checked_again_on_reconnecting)
{
    cr_assert(mkdir("axfold", 0700) == 0 && link("test.sock", "axfold/axfold.sock") == 0);
    unsetenv("AXFOLD_SOCKET");
    service_reconnect(NULL);
    cr_assert_eq(chmod("axfold", 0777), 0);
    REFUSED(axf_reconnect(service.client), AXF_ERROR_PERMISSION, "only you can write");
    cr_assert_eq(chmod("axfold", 0700), 0);
    MUST(axf_reconnect(service.client));
}
