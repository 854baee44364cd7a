#include "tests/integration/support/wire.h"

#include <sys/socket.h>

struct answer answer_receive(int connection)
{
    static uint8_t buffer[PACKET_MAX_BYTES];
    struct packet packet;
    if (packet_receive(&packet, buffer, connection, 0) != 0)
        return (struct answer){.status = STATUS_DISCONNECTED};

    Axfold__Reply *reply = axfold__reply__unpack(NULL, packet.size, buffer);
    cr_assert_not_null(reply);
    struct answer answer = {
        .status = (enum status)reply->status, .id = reply->id, .handle = reply->handle};
    snprintf(answer.message, sizeof answer.message, "%s", reply->message);
    if (reply->n_results == 1 && reply->results[0]->data.len == sizeof answer.value)
        memcpy(&answer.value, reply->results[0]->data.data, sizeof answer.value);
    axfold__reply__free_unpacked(reply, NULL);
    return answer;
}

struct answer bytes_exchange(int connection, const void *bytes, size_t size, int descriptor)
{
    cr_assert_eq(packet_send(connection, bytes, size, &descriptor, descriptor >= 0, 0), 0);
    return answer_receive(connection);
}

struct answer request_exchange(int connection, const Axfold__Request *request, int descriptor)
{
    static uint8_t bytes[PACKET_MAX_BYTES];
    return bytes_exchange(connection, bytes, axfold__request__pack(request, bytes), descriptor);
}

int wire_open(void)
{
    int connection = daemon_dial();
    Axfold__Hello hello = AXFOLD__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    cr_assert_eq(request_exchange(connection, REQUEST(HELLO, hello, &hello), -1).status, STATUS_OK);
    return connection;
}

void sum_init(struct sum *sum)
{
    *sum = (struct sum){.data = {1, 2, 3, 4},
                        .shape = {4},
                        .stride = 1,
                        .input = AXFOLD__TENSOR__INIT,
                        .operation = AXFOLD__OPERATION__INIT,
                        .operations = {&sum->operation},
                        .question = AXFOLD__QUESTION__INIT,
                        .reduce = AXFOLD__REDUCE__INIT};
    sum->input.buffer_case = AXFOLD__TENSOR__BUFFER_DATA;
    sum->input.data = (ProtobufCBinaryData){sizeof sum->data, sum->data};
    sum->input.dtype = DTYPE_U8;
    sum->input.n_shape = sum->input.n_strides = 1;
    sum->input.shape = sum->shape;
    sum->input.strides = &sum->stride;
    sum->operation.op = OP_SUM;
    sum->reduce.input = &sum->input;
    sum->reduce.question = &sum->question;
    sum->question.n_operations = 1;
    sum->question.operations = sum->operations;
    sum->question.device = (char *)service.device;
}

void sum_aim(struct sum *sum, uint64_t handle, int64_t bytes)
{
    sum_init(sum);
    sum->input.buffer_case = AXFOLD__TENSOR__BUFFER_HANDLE;
    sum->input.handle = handle;
    sum->shape[0] = bytes;
}

struct answer sum_exchange(int connection, struct sum *sum, int descriptor)
{
    struct answer answer =
        request_exchange(connection, REQUEST(REDUCE, reduce, &sum->reduce), descriptor);
    sum_init(sum);
    return answer;
}

struct answer attach_exchange(int connection, bool shared, int descriptor)
{
    Axfold__Attach attach = AXFOLD__ATTACH__INIT;
    attach.shared = shared;
    return request_exchange(connection, REQUEST(ATTACH, attach, &attach), descriptor);
}

bool request_offer(int connection, const Axfold__Request *request, int descriptor)
{
    static uint8_t bytes[PACKET_MAX_BYTES];
    return packet_send(connection, bytes, axfold__request__pack(request, bytes), &descriptor,
                       descriptor >= 0, MSG_DONTWAIT) == 0;
}
