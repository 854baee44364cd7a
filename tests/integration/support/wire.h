// A client without the library, for packets that the library would never send.
#pragma once

#include "proto/axfold.pb-c.h"
#include "proto/packet.h"
#include "tests/integration/support/service.h"

#define REQUEST(KIND, field, body)                                                     \
    (&(Axfold__Request){.base = PROTOBUF_C_MESSAGE_INIT(&axfold__request__descriptor), \
                        .id = 7,                                                       \
                        .kind_case = AXFOLD__REQUEST__KIND_##KIND,                     \
                        .field = (body)})

struct answer {
    enum status status;
    uint64_t id, handle;
    int64_t value; // of a single result of 8 bytes
    char message[256];
};

// A connection that has had its Welcome.
int wire_open(void);
struct answer answer_receive(int connection);

// In all of these `descriptor` is -1 for none.
struct answer bytes_exchange(int connection, const void *bytes, size_t size, int descriptor);
struct answer request_exchange(int connection, const Axfold__Request *request, int descriptor);
struct answer attach_exchange(int connection, bool shared, int descriptor);
// Sends it if the socket has room, and waits for nothing.
bool request_offer(int connection, const Axfold__Request *request, int descriptor);

#define EXPECT_REFUSAL(exchange, expected, cause)                                                \
    do {                                                                                         \
        struct answer answer = (exchange);                                                       \
        cr_expect(answer.status == STATUS_##expected && strstr(answer.message, cause), "%s: %s", \
                  status_name(answer.status), answer.message);                                   \
    } while (0)

// The sum of the bytes 1 to 4, inline, for a test to spoil.
struct sum {
    uint8_t data[4];
    int64_t shape[VIEW_MAX_RANK + 1], stride;
    Axfold__Tensor input;
    Axfold__Operation operation, *operations[1];
    Axfold__Question question;
    Axfold__Reduce reduce;
};

void sum_init(struct sum *sum);
// The same of a buffer's first bytes.
void sum_aim(struct sum *sum, uint64_t handle, int64_t bytes);
// Sends the sum, and makes it whole again.
struct answer sum_exchange(int connection, struct sum *sum, int descriptor);
