// Writes the reply to a job that has ended or was refused.
#pragma once

#include "daemon/schedule/job.h"

// `bytes` takes PACKET_MAX_BYTES, and the limit on inline results keeps every reply within that.
// Returns the reply's size.
size_t reply_pack(uint8_t *bytes, const struct job *job);
