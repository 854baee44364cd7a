// The input of the request fuzzer: a client's packets, in order. Each line of such a script is a
// byte of flags, a little-endian length of two bytes, and a packet. The flags' lowest bit says not
// to wait for replies, and the rest choose the cargo. Handles from 1 up stand for those that the
// daemon has granted so far.
#pragma once

#include "proto/axfold.pb-c.h"

#include <stdbool.h>

enum {
    SCRIPT_MAX_LINES = 40,
    SCRIPT_MAX_PACKET = 8192, // so that real handles cannot make one outgrow a packet
};

// The descriptors that go with a packet.
enum cargo {
    CARGO_NONE,
    CARGO_SHARED,
    CARGO_FILE,
    CARGO_READ_ONLY,
    CARGO_SHRINKING, // a file that is cut short once it has been sent
    CARGO_PIPE,
    CARGO_COUNT
};

struct line {
    bool waits;
    enum cargo cargo;
    size_t size;
    const uint8_t *bytes;
};

// Returns how many lines there are. They point into `data`.
int script_read(struct line *lines, const uint8_t *data, size_t size);
void script_resolve_handles(ProtobufCMessage *message, const uint64_t *handles, int count);
