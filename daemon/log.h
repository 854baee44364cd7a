// The daemon's log: one line for each event, on standard error.
#pragma once

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
