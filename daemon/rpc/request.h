// Reads a packet and checks it into a job, and writes the job's reply. Nothing that a client sent
// is trusted beyond this folder unless it was checked here, and protobuf's types go no further.
#pragma once

#include "daemon/schedule/session.h"
#include "proto/arena.h"
#include "proto/packet.h"

// Does at once what needs no device and no turn. A failure is left in the job, as is `refusal`
// unless that is success. A descriptor that it takes becomes -1 in the packet; the others stay the
// caller's. Returns NULL when out of memory.
struct job *request_read(struct session *session, struct arena *arena, struct packet *packet,
                         const uint8_t *bytes, const struct error *refusal);
// A job of no kind, with this failure; or NULL.
struct job *request_refuse(struct session *session, uint64_t id, const struct error *failure);

// Whether a packet cancels, inquires or releases, which is answered at once and takes nothing.
bool request_is_prompt(struct arena *arena, const uint8_t *bytes, size_t size);

// `bytes` takes PACKET_MAX_BYTES, and the limit on inline results keeps every reply within that.
// Returns the reply's size.
size_t reply_pack(uint8_t *bytes, const struct job *job);
// The same for a reply to no request, which turns a client away. It takes twice an error's size.
size_t refusal_pack(uint8_t *bytes, const struct error *cause);
