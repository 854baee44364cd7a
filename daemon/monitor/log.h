// The daemon's log: one line for each event, on standard error. Where that is the journal, a line
// begins with its priority, and otherwise with the program's name. Any thread may log.
#pragma once

#include <stdint.h>
#include <syslog.h>

#define log_line(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_error(...) log_write(LOG_ERR, __VA_ARGS__)

// For whatever a client can cause again and again. Each place that calls it has a ration of its
// own, so a flood of one kind hides no other.
#define log_warning(...)                          \
    do {                                          \
        static struct log_ration ration;          \
        log_write_rationed(&ration, __VA_ARGS__); \
    } while (0)

struct log_ration {
    uint64_t period_end_ns;
    uint64_t written, dropped;
};

// Before any other thread starts.
void log_open(void);

void log_write(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));
void log_write_rationed(struct log_ration *ration, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
