// Who pays for a buffer that users share. Its maker does, while a handle or a name of theirs holds
// it. After that each other user who keeps it pays in full, so nobody can tie up another's quota.
#pragma once

#include "daemon/memory/buffer.h"

// Holds a reference for a handle or a name of `account`. It cannot fail for the buffer's maker.
bool loan_begin(struct buffer *buffer, struct account *account, struct error *error);
void loan_end(struct buffer *buffer, struct account *account);
