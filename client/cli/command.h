// A command is one file that defines one of these, and a line in main.c.
#pragma once

#include "client/cli/work.h"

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
    int (*run)(struct work *work);
};

extern const struct command reduce_command;
extern const struct command put_command;
extern const struct command get_command;
extern const struct command cp_command;
extern const struct command ls_command;
extern const struct command rm_command;
extern const struct command status_command;
extern const struct command stop_command;
