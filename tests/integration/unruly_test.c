// Clients with bugs. The daemon holds a bounded amount for each, and goes on serving the others.
#include "tests/integration/support/wire.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    OPEN_REQUESTS = 256,
    STALL_MS = 200, // after which a full socket is taken to stay full
};

static void others_are_served(void)
{
    axf_tensor *tensor = tensor_filled(1 << 20, 3);
    cr_expect(tensor_sum(tensor) == 3 << 20);
    axf_tensor_release(tensor);
}

static int memory_make(int64_t bytes)
{
    int memory = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    cr_assert(memory >= 0 && ftruncate(memory, bytes) == 0);
    cr_assert_eq(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    return memory;
}

// One byte, 2^60 times.
static void sum_init_endless(struct sum *sum)
{
    sum_init(sum);
    sum->shape[0] = INT64_C(1) << 60;
    sum->stride = 0;
}

// Returns false if the daemon has stopped reading.
static bool request_push(int connection, const Axfold__Request *request, int patience_ms)
{
    while (!request_offer(connection, request, -1))
        if (poll(&(struct pollfd){connection, POLLOUT, 0}, 1, patience_ms) == 0)
            return false;
    return true;
}

CPU_TEST(a_client_that_never_reads_is_held_back_and_loses_nothing)
{
    int connection = wire_open();
    struct sum sum;
    sum_init(&sum);
    Axfold__Request *request = REQUEST(REDUCE, reduce, &sum.reduce);
    for (request->id = 1; request_push(connection, request, STALL_MS); request->id++)
        cr_assert_lt(request->id, 100000, "the daemon reads without bound");
    others_are_served();
    for (uint64_t id = 1; id < request->id; id++) {
        struct answer answer = answer_receive(connection);
        cr_assert(answer.id == id && answer.value == 10, "%s", answer.message);
    }
    close(connection);
}

CPU_TEST(a_full_connection_can_cancel_a_view_of_2_to_the_60_elements)
{
    int connection = wire_open();
    struct sum sum;
    sum_init_endless(&sum);
    Axfold__Request *request = REQUEST(REDUCE, reduce, &sum.reduce);
    for (request->id = 1; request->id <= OPEN_REQUESTS; request->id++) {
        request_push(connection, request, -1);
        sum_init(&sum);
    }
    others_are_served();

    Axfold__Cancel cancel = AXFOLD__CANCEL__INIT;
    cancel.id = 1;
    Axfold__Request *cancelling = REQUEST(CANCEL, cancel, &cancel);
    cancelling->id = 1000;
    cr_expect_eq(request_exchange(connection, cancelling, -1).id, 1000);
    EXPECT_REFUSAL(answer_receive(connection), CANCELLED, "cancel");
    for (int i = 1; i < OPEN_REQUESTS; i++)
        cr_assert_eq(answer_receive(connection).value, 10);
    close(connection);
}

SERVICE_TEST(a_scattered_view_of_a_file_is_cut_small)
{
    axf_tensor *file = endless_make(), *scattered;
    axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {1 << 24}, .strides = {1 << 20}};
    MUST(axf_tensor_from_view(&scattered, file, &view));
    struct pending pending = sum_start(scattered);
    progress_await(pending, 0); // which one chunk for all of it would never show
    endless_cancel(pending);
    axf_tensor_release(scattered);
    axf_tensor_release(file);
}

SERVICE_TEST(holes_in_shared_memory_read_as_zeros_whenever_they_are_punched)
{
    const int64_t bytes = 8 << 20;
    int connection = wire_open(), memory = memory_make(bytes);
    struct sum sum;
    sum_aim(&sum, attach_exchange(connection, true, memory).handle, bytes);
    const Axfold__Request *request = REQUEST(REDUCE, reduce, &sum.reduce);
    for (int round = 0; round < 10; round++) {
        cr_assert_eq(pwrite(memory, "\5", 1, 0), 1);
        cr_assert_eq(pwrite(memory, "\7", 1, bytes - 1), 1);
        cr_assert(request_offer(connection, request, -1));
        cr_assert_eq(fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 4096, bytes), 0);
        struct answer answer = answer_receive(connection);
        cr_assert(answer.value == 5 || answer.value == 12, "%s", answer.message);
    }
    // A GPU goes on reading the pages that it has pinned.
    if (strcmp(service.device, "cpu") == 0)
        cr_expect_eq(request_exchange(connection, request, -1).value, 5);

    int vast = memory_make(INT64_C(1) << 60);
    EXPECT_REFUSAL(attach_exchange(connection, true, vast), LIMIT, "shared_memory");
    close(vast);
    close(memory);
    close(connection);
    count_await(daemon_mapping_count, 0, "mappings");
}

CPU_TEST(odd_descriptors_are_refused_and_closed)
{
    int descriptors = daemon_descriptor_count(), connection = wire_open(), pipes[2], sockets[2];
    cr_assert(pipe(pipes) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    const int odd[] = {pipes[0],
                       pipes[1],
                       sockets[0],
                       sockets[1],
                       eventfd(0, 0),
                       open("/dev/zero", O_RDONLY),
                       open(".", O_RDONLY),
                       dup(connection)};
    for (size_t i = 0; i < sizeof odd / sizeof *odd; i++) {
        struct sum sum;
        sum_init(&sum);
        sum.input.buffer_case = AXFOLD__TENSOR__BUFFER_FILE;
        sum.input.file = 0;
        EXPECT_REFUSAL(sum_exchange(connection, &sum, odd[i]), INVALID, "regular file");
        EXPECT_REFUSAL(attach_exchange(connection, false, odd[i]), INVALID, "regular");
        EXPECT_REFUSAL(attach_exchange(connection, true, odd[i]), INVALID, "memfd");
        close(odd[i]);
    }
    close(connection);
    count_await(daemon_descriptor_count, descriptors, "descriptors");
}

CPU_TEST(a_flood_of_descriptors_is_bounded)
{
    int descriptors = daemon_descriptor_count(), connection = wire_open(), memory = memory_make(1);
    int copies[PACKET_MAX_DESCRIPTORS];
    for (int i = 0; i < PACKET_MAX_DESCRIPTORS; i++)
        copies[i] = memory;
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 100; i++)
            cr_assert_eq(packet_send(connection, "\xff", 1, copies, PACKET_MAX_DESCRIPTORS, 0), 0);
        cr_assert_leq(daemon_descriptor_count(), descriptors + 400);
        for (int i = 0; i < 100; i++)
            EXPECT_REFUSAL(answer_receive(connection), PROTOCOL, "garbled");
    }
    close(memory);
    close(connection);
    count_await(daemon_descriptor_count, descriptors, "descriptors");
}

CPU_TEST(a_flood_of_silent_connections_is_shed)
{
    service_configure("[limits]\nconnections = 4\n");
    user_become(USER_FIRST);
    int flood[500];
    for (size_t i = 0; i < sizeof flood / sizeof *flood; i++)
        cr_assert_geq(flood[i] = daemon_dial(), 0);
    EXPECT_REFUSAL(answer_receive(flood[3]), LIMIT, "connections = 4");
    cr_expect_eq(answer_receive(flood[3]).status, STATUS_DISCONNECTED);
    others_are_served();
    user_become(USER_SECOND);
    others_are_served();
    user_become(0);
    count_await(daemon_descriptor_count, 100, "descriptors");
    for (size_t i = 0; i < sizeof flood / sizeof *flood; i++)
        close(flood[i]);
}

CPU_TEST(a_daemon_out_of_descriptors_serves_on_and_recovers)
{
    int connection = wire_open(), memory = memory_make(1), attached = 0;
    struct rlimit files;
    cr_assert_eq(prlimit(service.daemon, RLIMIT_NOFILE, NULL, &files), 0);
    files.rlim_cur = (rlim_t)daemon_descriptor_count() + 8;
    cr_assert_eq(prlimit(service.daemon, RLIMIT_NOFILE, &files, NULL), 0);
    while (attach_exchange(connection, false, memory).status == STATUS_OK)
        cr_assert_lt(attached++, 100);
    EXPECT_REFUSAL(attach_exchange(connection, false, memory), LIMIT, "run out of descriptors");

    int latecomer = daemon_dial();
    Axfold__Hello hello = AXFOLD__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    cr_assert(request_offer(latecomer, REQUEST(HELLO, hello, &hello), -1));
    others_are_served();
    close(connection);
    cr_expect_eq(answer_receive(latecomer).status, STATUS_OK);
    close(latecomer);
    close(memory);
}

// Begins its work, says so, and goes on until it is killed. It returns only if a call fails.
static void uploads_or_reduces(axf_client *client, bool uploads, int ready)
{
    static char data[8 << 20];
    axf_tensor *tensor, *endless;
    axf_result *result;
    axf_request *request;
    axf_tensor_options options = {.size = sizeof options, .device = service.device};
    axf_view view = {.dtype = AXF_U8, .rank = 1, .shape = {INT64_C(1) << 60}};
    if (axf_tensor_create(&tensor, client, AXF_U8, SHAPE(sizeof data), &options, NULL) ||
        axf_tensor_from_view(&endless, tensor, &view) ||
        (uploads ? axf_upload(tensor, data, sizeof data, &request)
                 : axf_reduce(&result, endless, (axf_op[]){AXF_SUM}, 1, NULL, &request)) ||
        write(ready, "", 1) != 1)
        return;
    while (axf_upload(tensor, data, sizeof data, NULL) == AXF_OK) {
    }
}

SERVICE_TEST(a_client_killed_mid_upload_or_mid_job_is_refunded)
{
    service_configure("[limits]\ndevice_memory = 8M\n");
    int descriptors = daemon_descriptor_count();
    for (int round = 0; round < 6; round++) {
        int ends[2];
        cr_assert_eq(pipe(ends), 0);
        pid_t child = fork();
        if (child == 0) {
            axf_client *client;
            if (axf_connect(&client, NULL) == AXF_OK)
                uploads_or_reduces(client, round % 2, ends[1]);
            _exit(1);
        }
        cr_assert_gt(child, 0); // or the kill below would reach every process
        close(ends[1]);
        cr_assert_eq(read(ends[0], &(char){0}, 1), 1, "the client was refused");
        close(ends[0]);
        usleep(1000 * round);
        kill(child, SIGKILL);
        cr_expect_eq(program_wait(child), 128 + SIGKILL);
        count_await(daemon_buffer_count, 0, "buffers");
    }
    count_await(daemon_mapping_count, 0, "mappings");
    if (strcmp(service.device, "cpu") == 0) // a GPU's driver opens its own as it goes
        count_await(daemon_descriptor_count, descriptors, "descriptors");
}
