#include "client/lib/user.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PASSWD_BYTES = 16 * 1024
};

bool user_find(uint32_t *user, const char *text, size_t length, struct error *error)
{
    char login[LOGIN_BYTES];
    if (length == 0 || length >= sizeof login)
        return error_set(error, STATUS_INVALID, "USER in USER/NAME is empty or too long");
    snprintf(login, sizeof login, "%.*s", (int)length, text);
    if (strspn(login, "0123456789") == length && strtoull(login, NULL, 10) < UINT32_MAX) {
        *user = (uint32_t)strtoull(login, NULL, 10);
        return true;
    }
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[PASSWD_BYTES];
    if (getpwnam_r(login, &entry, strings, sizeof strings, &found) != 0 || !found)
        return error_set(error, STATUS_NOT_FOUND, "there is no user %s", login);
    *user = found->pw_uid;
    return true;
}

void login_find(char *login, uint32_t user)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[PASSWD_BYTES];
    if (getpwuid_r(user, &entry, strings, sizeof strings, &found) == 0 && found)
        snprintf(login, LOGIN_BYTES, "%s", found->pw_name);
    else
        snprintf(login, LOGIN_BYTES, "%u", user);
}
