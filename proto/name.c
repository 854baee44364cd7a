#include "proto/name.h"

#include <string.h>

static const char name_characters[] = "abcdefghijklmnopqrstuvwxyz"
                                      "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                      "0123456789_.-+=:";

bool name_check(const char *name, struct error *error)
{
    size_t length = strlen(name);
    if (length == 0)
        return error_set(error, STATUS_INVALID, "the name is empty");
    if (length > NAME_MAX_BYTES)
        return error_set(error, STATUS_INVALID, "the name has %zu bytes, and may have %d at most",
                         length, NAME_MAX_BYTES);

    unsigned char stray = (unsigned char)name[strspn(name, name_characters)];
    if (stray >= ' ' && stray <= '~')
        return error_set(error, STATUS_INVALID,
                         "a name may hold letters, digits and _ . - + = : but not '%c'", stray);
    if (stray != '\0')
        return error_set(error, STATUS_INVALID,
                         "a name may hold ASCII letters, digits and _ . - + = : but not the byte "
                         "0x%02x",
                         stray);
    if (name[0] == '-' || name[0] == '.')
        return error_set(error, STATUS_INVALID, "a name may not begin with '%c'", name[0]);
    return true;
}
