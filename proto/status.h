// The outcomes of a request. Their numbers are part of the wire protocol and never change.
#pragma once

#include <stdbool.h>

// X(constant, number, name, message)
#define STATUS_LIST(X)                                                        \
    X(OK, 0, "ok", "success")                                                 \
    X(INVALID, 1, "invalid", "invalid argument")                              \
    X(NOT_FOUND, 2, "not_found", "not found")                                 \
    X(NO_MEMORY, 3, "no_memory", "out of memory")                             \
    X(LIMIT, 4, "limit", "a limit was reached")                               \
    X(PERMISSION, 5, "permission", "permission denied")                       \
    X(IO, 6, "io", "input or output failed")                                  \
    X(UNSUPPORTED, 7, "unsupported", "not supported")                         \
    X(PROTOCOL, 8, "protocol", "the protocol was broken")                     \
    X(NO_DAEMON, 9, "no_daemon", "no daemon answers")                         \
    X(DISCONNECTED, 10, "disconnected", "the connection to the daemon ended") \
    X(NO_DEVICE, 11, "no_device", "the device is not there")                  \
    X(DEVICE_LOST, 12, "device_lost", "device lost")                          \
    X(TIMEOUT, 13, "timeout", "timed out")                                    \
    X(CANCELLED, 14, "cancelled", "cancelled")                                \
    X(INTERNAL, 15, "internal", "internal error")

enum status {
#define X(constant, number, ...) STATUS_##constant = (number),
    STATUS_LIST(X)
#undef X
    STATUS_END
};

// These two take any number, since a newer peer may know more statuses.
const char *status_name(long long status);
const char *status_message(long long status);

// A status and one line that names its cause. All zeros is success.
struct error {
    enum status status;
    char message[252];
};

void error_format(struct error *error, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Takes the status from an errno, and ends the message with ": " and its text.
void error_format_errno(struct error *error, int number, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Puts "`subject`: " before the message.
void error_prefix(struct error *error, const char *subject);

// A function that can fail takes a `struct error` and returns whether it succeeded. These let it
// end with `return error_set(...)`; as macros they show the analysers that the value is false.
#define error_set(...) (error_format(__VA_ARGS__), error_failure())
#define error_set_errno(...) (error_format_errno(__VA_ARGS__), error_failure())

static inline bool error_failure(void)
{
    return false;
}
