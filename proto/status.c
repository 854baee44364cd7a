#include "proto/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *message;
} statuses[STATUS_END] = {
#define X(constant, number, name, message) [number] = {name, message},
    STATUS_LIST(X)
#undef X
};

const char *status_name(long long status)
{
    return status >= 0 && status < STATUS_END ? statuses[status].name : "unknown";
}

const char *status_message(long long status)
{
    return status >= 0 && status < STATUS_END ? statuses[status].message : "unknown status";
}

static enum status status_from_errno(int number)
{
    switch (number) {
    case ENOMEM:
        return STATUS_NO_MEMORY;
    case ENOENT:
        return STATUS_NOT_FOUND;
    case EACCES:
    case EPERM:
        return STATUS_PERMISSION;
    case EMFILE:
    case ENFILE:
        return STATUS_LIMIT;
    default:
        return STATUS_IO;
    }
}

void error_format(struct error *error, enum status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_format_errno(struct error *error, int number, const char *format, ...)
{
    char subject[sizeof error->message];
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    error_format(error, status_from_errno(number), "%s: %s", subject,
                 strerror_r(number, text, sizeof text));
}

void error_prefix(struct error *error, const char *subject)
{
    struct error cause = *error;
    error_format(error, cause.status, "%s: %s", subject, cause.message);
}
