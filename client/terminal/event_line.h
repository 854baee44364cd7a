// One event as one line, for people or as JSON. axfold watch and axfold-events print the same.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>
#include <stdio.h>

// Any of its texts may have come from the network.
struct event_line {
    const char *machine; // NULL for this one
    uint64_t instance;
    axf_event event; // its status is not read, and a sequence of 0 is none
    const char *status;
    uint64_t missed; // of a gap
};

struct event_line event_line_make(const char *machine, uint64_t instance, const axf_event *event);
// Something that has just happened to the flow of events itself. Its kind is "feed".
struct event_line event_line_notice(const char *machine, uint64_t instance, const char *action,
                                    const char *message);

// The object alone, with no end of line.
void event_line_write_json(FILE *stream, const struct event_line *line);
// A whole line on standard output.
void event_line_print(const struct event_line *line, bool json);
// Prints the notice that `missed` events are missing, if any are.
void event_gap_print(const char *machine, uint64_t instance, uint64_t missed, bool json);
