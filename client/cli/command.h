// A command is one file that defines one of these, and a line in main.c.
#pragma once

#include "client/cli/options.h"

enum {
    EXIT_DONE = 0,
    EXIT_TROUBLE = 2 // could not do all of it
};

struct command {
    const char *name;
    const char *operands; // for the usage line; empty if it takes none
    const char *summary;
    const char *details; // follows the options in its help
    unsigned options;    // OPTION_BIT of those that it takes
    int (*run)(const struct options *options);
};

extern const struct command reduce_command;
extern const struct command status_command;
extern const struct command stop_command;

// As axf_connect, with --socket and --timeout.
axf_status command_connect(axf_client **client, const struct options *options, uint64_t flags);
