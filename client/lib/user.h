// Login names. The daemon knows users by their ids, since looking up a name may block.
#pragma once

#include "proto/status.h"

#include <stddef.h>
#include <stdint.h>

enum {
    LOGIN_BYTES = 256
};

// `text` is a login name or an id, of `length` bytes.
bool user_find(uint32_t *user, const char *text, size_t length, struct error *error);
// Writes the login name, or else the id, into LOGIN_BYTES.
void login_find(char *login, uint32_t user);
