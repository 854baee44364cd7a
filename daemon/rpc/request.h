// Reads a packet and checks it into a job. Nothing that a client sent is trusted beyond this point
// unless it was checked here, and protobuf's types go no further.
#pragma once

#include "daemon/rpc/arena.h"
#include "daemon/schedule/job.h"
#include "proto/packet.h"

// Fills an empty job, and does at once what needs no device and no turn. A failure is left in the
// job. A descriptor that it takes becomes -1 in the packet; the others stay the caller's.
bool request_read(struct job *job, struct packet *packet, const uint8_t *bytes);

// Whether a packet cancels, inquires or releases, which is answered at once and takes nothing.
bool request_is_prompt(struct arena *arena, const uint8_t *bytes, size_t size);
