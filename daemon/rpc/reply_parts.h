// What the files that write replies share. Each function completes `reply`, packs it into `bytes`
// and returns its size.
//
// protobuf-c's messages have no const members, hence the casts in those files. Packing writes
// nothing to them.
#pragma once

#include "daemon/server/connection.h"
#include "proto/axfold.pb-c.h"

enum {
    FIELD_FRAME_BYTES = 3 // a tag, and a length below 16384
};

size_t reply_pack_report(uint8_t *bytes, Axfold__Reply reply, const struct job *job);
size_t reply_pack_events(uint8_t *bytes, Axfold__Reply reply, const struct job *job);
