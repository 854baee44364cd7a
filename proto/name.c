#include "proto/name.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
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

// Text from a client goes into a message only if it is short and plain.
static const char *text_shown(const char *text)
{
    for (size_t i = 0; text[i]; i++)
        if (i == 32 || !isprint((unsigned char)text[i]))
            return "...";
    return text;
}

static bool ordinal_parse(int *ordinal, const char *text)
{
    if (text[0] != ':' || !isdigit((unsigned char)text[1]))
        return false;
    char *end;
    long number = strtol(text + 1, &end, 10);
    *ordinal = (int)number;
    return *end == '\0' && number <= INT32_MAX;
}

bool device_name_parse(struct device_name *name, const char *text, struct error *error)
{
#define X(name) #name,
    static const char *const names[] = {"cpu", GPU_BACKEND_LIST(X)};
#undef X
    *name = (struct device_name){BACKEND_AUTO, -1};
    if (text[0] == '\0' || strcmp(text, "auto") == 0)
        return true;
    for (name->backend = 0; name->backend < BACKEND_COUNT; name->backend++) {
        size_t length = strlen(names[name->backend]);
        if (strncmp(text, names[name->backend], length) == 0 &&
            (text[length] == '\0' ||
             (name->backend != BACKEND_cpu && ordinal_parse(&name->ordinal, text + length))))
            return true;
    }
    return error_set(error, STATUS_INVALID, "'%s' is not a device: use " DEVICE_NAMES,
                     text_shown(text));
}
