// The daemon's own checks, met with packets that the library would never send.
#include "tests/integration/support/wire.h"

#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXPECT_SPOILED(change, cause) \
    EXPECT_REFUSAL(((change), sum_exchange(connection, &sum, -1)), INVALID, cause)

SERVICE_TEST(every_field_of_a_reduction_is_checked)
{
    int connection = wire_open();
    struct sum sum;
    sum_init(&sum);

    EXPECT_SPOILED(sum.shape[0] = 5, "buffer");
    EXPECT_SPOILED(sum.input.offset = 1, "buffer");
    EXPECT_SPOILED(sum.input.offset = INT64_MAX, "outside its buffer");
    EXPECT_SPOILED(sum.stride = -1, "buffer");
    EXPECT_SPOILED(sum.stride = INT64_MIN, "outside its buffer");
    EXPECT_SPOILED(sum.shape[0] = -4, "negative");
    EXPECT_SPOILED(sum.input.n_shape = 2, "stride");
    EXPECT_SPOILED((sum.input.n_shape = VIEW_MAX_RANK + 1, sum.input.n_strides = 0), "17");
    EXPECT_SPOILED(sum.input.dtype = 99, "dtype");
    EXPECT_SPOILED(sum.input.buffer_case = AXFOLD__TENSOR__BUFFER__NOT_SET, "names no buffer");
    EXPECT_SPOILED(sum.reduce.input = NULL, "input");
    EXPECT_SPOILED(sum.question.n_operations = 0, "operation");
    EXPECT_SPOILED(sum.reduce.question = NULL, "operation");
    EXPECT_SPOILED(sum.operation.op = 0, "operation");
    EXPECT_SPOILED(sum.operation.parameter = 1, "no parameter");
    EXPECT_SPOILED((sum.operation.op = OP_COUNT_BEYOND, sum.operation.parameter = -1), "limit");
    EXPECT_SPOILED((sum.operation.op = OP_FIRST_BEYOND, sum.operation.parameter = NAN), "limit");
    EXPECT_SPOILED(sum.question.nan_policy = (Axfold__NanPolicy)7, "NaN");
    EXPECT_SPOILED(
        (sum.question.axes_given = sum.question.n_axes = 1, sum.question.axes = sum.shape),
        "axis 4");
    EXPECT_SPOILED((sum.input.buffer_case = AXFOLD__TENSOR__BUFFER_FILE, sum.input.file = 0),
                   "descriptor");

    struct answer answer = sum_exchange(connection, &sum, -1);
    cr_expect(answer.status == STATUS_OK && answer.id == 7 && answer.value == 10, "%s",
              answer.message);
    close(connection);
}

CPU_TEST(only_sealed_memory_and_regular_files_attach)
{
    int descriptors = daemon_descriptor_count();
    int connection = wire_open(), ends[2];
    int memory = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int file = open("input", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(file >= 0 && write(memory, "\1\2\3\5", 4) == 4 && pipe(ends) == 0);

    EXPECT_REFUSAL(attach_exchange(connection, true, memory), INVALID, "F_SEAL_SHRINK");
    EXPECT_REFUSAL(attach_exchange(connection, true, file), INVALID, "memfd");
    EXPECT_REFUSAL(attach_exchange(connection, false, file), INVALID, "reading");
    EXPECT_REFUSAL(attach_exchange(connection, false, ends[0]), INVALID, "regular file");
    EXPECT_REFUSAL(attach_exchange(connection, false, -1), INVALID, "descriptor");

    cr_assert_eq(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    uint64_t handle = attach_exchange(connection, true, memory).handle;
    struct sum sum;
    sum_aim(&sum, handle, 4);
    // A descriptor that the request does not use is closed too.
    cr_expect_eq(sum_exchange(connection, &sum, ends[1]).value, 11);

    close(connection);
    count_await(daemon_descriptor_count, descriptors, "descriptors");
}

CPU_TEST(a_handle_serves_one_connection_until_it_is_released)
{
    int owner = wire_open(), other = wire_open();
    Axfold__Allocate allocate = AXFOLD__ALLOCATE__INIT;
    allocate.bytes = 4;
    Axfold__Release release = AXFOLD__RELEASE__INIT;
    release.handle = request_exchange(owner, REQUEST(ALLOCATE, allocate, &allocate), -1).handle;

    struct sum sum;
    sum_aim(&sum, release.handle, 4);
    const Axfold__Request *reducing = REQUEST(REDUCE, reduce, &sum.reduce);
    const Axfold__Request *releasing = REQUEST(RELEASE, release, &release);

    EXPECT_REFUSAL(request_exchange(other, reducing, -1), NOT_FOUND, "handle");
    EXPECT_REFUSAL(request_exchange(other, releasing, -1), NOT_FOUND, "handle");
    cr_expect_eq(request_exchange(owner, reducing, -1).status, STATUS_OK);
    cr_expect_eq(request_exchange(owner, releasing, -1).status, STATUS_OK);
    EXPECT_REFUSAL(request_exchange(owner, reducing, -1), NOT_FOUND, "handle");
    EXPECT_REFUSAL(request_exchange(owner, releasing, -1), NOT_FOUND, "handle");
    close(owner);
    close(other);
}

CPU_TEST(a_broken_protocol_is_named)
{
    static uint8_t oversized[PACKET_MAX_BYTES + 1];
    struct sum sum;
    sum_init(&sum);
    int connections[] = {daemon_dial(), wire_open(), wire_open()};
    EXPECT_REFUSAL(sum_exchange(connections[0], &sum, -1), PROTOCOL, "ello");
    EXPECT_REFUSAL(bytes_exchange(connections[1], "\xff\xff\xff", 3, -1), PROTOCOL, "packet");
    cr_assert_eq(send(connections[2], oversized, sizeof oversized, 0), sizeof oversized);
    EXPECT_REFUSAL(answer_receive(connections[2]), PROTOCOL, "65536");
    for (size_t i = 0; i < sizeof connections / sizeof *connections; i++)
        close(connections[i]);
}

CPU_TEST(every_garbled_packet_gets_an_answer)
{
    uint8_t whole[128], garbled[sizeof whole];
    struct sum sum;
    sum_init(&sum);
    size_t size = axfold__request__pack(REQUEST(REDUCE, reduce, &sum.reduce), whole);
    struct random random = random_start(1, 0);
    int refused = 0;

    for (int i = 0; i < 2000; i++) {
        memcpy(garbled, whole, size);
        // The first three bytes stay, so that the request never becomes a Stop.
        for (int changes = 1 + i % 3; changes > 0; changes--)
            garbled[random_between(&random, 3, (int64_t)size - 1)] = (uint8_t)random_bits(&random);
        size_t sent = i % 4 ? size : (size_t)random_between(&random, 1, (int64_t)size);

        int connection = wire_open();
        struct answer answer = bytes_exchange(connection, garbled, sent, -1);
        cr_assert(answer.status == STATUS_OK || *answer.message, "packet %d: %s", i,
                  status_name(answer.status));
        refused += answer.status != STATUS_OK;
        close(connection);
    }
    cr_expect_gt(refused, 1000);
}
