// Who pays for a buffer that users share. Its maker does, while a handle or a name of theirs holds
// it. After that each other user who keeps it pays in full, so nobody can tie up another's quota.
#pragma once

#include "daemon/memory/buffer.h"

// Holds a reference for a handle or a name of `account`. It cannot fail for the buffer's maker.
bool buffer_share(struct buffer *buffer, struct account *account, struct error *error);
void buffer_unshare(struct buffer *buffer, struct account *account);
