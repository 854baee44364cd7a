// The daemon's CUDA device over a runtime that runs out of memory, or whose context is poisoned.
#include "tests/faults/faulty.h"

#include <unistd.h>

TestSuite(gpu_faults, .init = sandbox_open, .fini = sandbox_close, .timeout = 300);

enum {
    EXIT_FAILED = 1
};

Test(gpu_faults, running_out_of_memory_fails_one_request)
{
    faulty_open("cuda");
    axf_tensor *bystander = tensor_filled(1000, 7);
    struct holdings idle = holdings_read();
    int turn = 1;
    for (;; turn++) {
        daemon_faults->gpu_allocation_countdown = turn;
        struct ending ending = conversation_run("cuda");
        daemon_faults->gpu_allocation_countdown = 0;
        if (daemon_faults->failed_count < turn) {
            cr_assert_eq(ending.status, AXF_OK, "%s", ending.message);
            break;
        }
        cr_assert_eq(ending.status, AXF_ERROR_NO_MEMORY, "%d: %s", turn, ending.message);
        cr_assert(strstr(ending.message, "cuda:0 cannot allocate"), "%s", ending.message);
        cr_assert(ending.still_served);
        cr_assert_eq(tensor_sum(bystander), 7000);
        holdings_await(&idle);
    }
    cr_assert_gt(turn, 3, "buffers, states and scratch memory should each have failed");
    axf_tensor_release(bystander);
    service_close();
}

Test(gpu_faults, a_batch_on_another_device_leaves_the_state_as_it_was)
{
    enum {
        ROWS = 3 << 20 // which pass in two pieces
    };
    faulty_open("cuda");
    int32_t *values = calloc(ROWS, sizeof *values);
    values[5] = 1;
    axf_view view;
    axf_tensor *host, *resident = tensor_filled(4, 7);
    axf_batch_options masked = {.size = sizeof masked,
                                .mask = tensor_make("cuda", AXF_BOOL, SHAPE(1))};
    MUST(axf_view_init(&view, AXF_I32, SHAPE(ROWS)));
    MUST(axf_tensor_from_memory(&host, service.client, values, ROWS * sizeof *values, &view));

    axf_state *state;
    axf_request *request;
    axf_result *result;
    MUST(axf_state_create(
        &state, service.client, AXF_I32, SHAPE(AXF_UNKNOWN_EXTENT), (axf_op[]){AXF_ARGMAX}, 1,
        &(axf_reduce_options){.size = sizeof(axf_reduce_options), .device = "cpu"}, NULL));
    REFUSED(axf_state_add(state, resident, NULL, &request), AXF_ERROR_INVALID,
            "a tensor is on cuda:0, but the state is on cpu");
    REFUSED(axf_state_add(state, host, &masked, NULL), AXF_ERROR_INVALID, "a tensor is on cuda:0");
    MUST(axf_state_add(state, host, NULL, NULL));
    MUST(axf_state_finish(&result, state, NULL, NULL));
    cr_expect_eq(result_element(result, 0, 0), 5);

    axf_result_release(result);
    axf_state_release(state);
    axf_tensor_release(masked.mask);
    axf_tensor_release(resident);
    axf_tensor_release(host);
    free(values);
    service_close();
}

static void loss_await(void)
{
    cr_assert_eq(daemon_wait(), EXIT_FAILED, "%s", daemon_log());
    cr_assert(strstr(daemon_log(), "device lost: cuda:0: an illegal memory access"), "%s",
              daemon_log());
    cr_assert_neq(access("test.sock", F_OK), 0, "its socket is left");
}

Test(gpu_faults, a_poisoned_context_answers_all_in_flight_and_ends_the_daemon)
{
    faulty_open("cuda");
    axf_tensor *small = tensor_filled(1000, 7), *large = tensor_filled(4 << 20, 1);
    axf_client *clients[3] = {service.client};
    struct pending pendings[4];
    MUST(axf_connect(&clients[1], NULL));
    service.client = clients[1];
    axf_tensor *other = tensor_filled(1000, 2);

    // On the express lane, on the main lane, waiting behind that, and on the CPU.
    daemon_faults->gpu_hung = true;
    pendings[0] = sum_start(other);
    service.client = clients[0];
    pendings[1] = sum_start(large);
    pendings[2] = sum_start(small);
    MUST(axf_connect(&clients[2], NULL));
    service.client = clients[2];
    service.device = "cpu";
    pendings[3] = endless_start();
    for (int i = 0; i < 4; i++) // once this is answered, the daemon has read the request
        MUST(axf_progress_get(&(axf_progress){0}, pendings[i].request));
    daemon_faults->gpu_poisoned = true;

    for (int i = 0; i < 4; i++) {
        service.client = clients[(int[]){1, 0, 0, 2}[i]];
        REFUSED(axf_wait(pendings[i].request, -1), AXF_ERROR_DEVICE_LOST, "device lost: cuda:0");
        pending_release(pendings[i]);
    }
    loss_await();

    // What the old daemon held is an error, also once a new one serves.
    *daemon_faults = (struct faults){0};
    faulty_open("cuda");
    axf_status stale = axf_fill(small, &(int32_t){1}, NULL);
    cr_assert(stale == AXF_ERROR_DISCONNECTED || stale == AXF_ERROR_DEVICE_LOST, "%d", stale);
    cr_assert_eq(conversation_run("cuda").status, AXF_OK);
    axf_tensor_release(small);
    axf_tensor_release(large);
    axf_tensor_release(other);
    for (int i = 0; i < 3; i++)
        axf_disconnect(clients[i]);
    service_close();
}

// The work that faults is not done, so a daemon that missed the fault would give a wrong result.
Test(gpu_faults, each_copy_and_launch_poisons_the_context)
{
    int turn = 1;
    for (;; turn++) {
        faulty_open("cuda");
        daemon_faults->gpu_poison_countdown = turn;
        struct ending ending = conversation_run("cuda");
        daemon_faults->gpu_poison_countdown = 0;
        if (!daemon_faults->gpu_poisoned) {
            cr_assert_eq(ending.status, AXF_OK, "%s", ending.message);
            break;
        }
        cr_assert_eq(ending.status, AXF_ERROR_DEVICE_LOST, "%d: %s", turn, ending.message);
        loss_await();
        axf_disconnect(service.client);
        *daemon_faults = (struct faults){0};
    }
    cr_assert_gt(turn, 10);
    service_close();
}
