// Walks the fields of a protobuf message where it lies. protobuf-c would copy a model's gigabytes
// of weights, and lose their places in the file.
#pragma once

#include "client/formats/cursor.h"

#include <stdbool.h>

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

struct field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;      // of a varint
    struct cursor bytes; // of any type: without a tag or a length
};

// Returns false at the end, and leaves bytes in the cursor if it came too early.
bool field_take(struct field *field, struct cursor *message);

// The numbers of a repeated field, packed or not.
struct repeated {
    struct cursor message;
    uint64_t number;
    int fixed_bytes;   // of each; 0 for varints
    struct cursor run; // starts empty
};

bool repeated_take(uint64_t *value, struct repeated *repeated);

bool bytes_are(struct cursor bytes, const char *text);
