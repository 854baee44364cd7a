// A command is one file that defines one of these, and a line in COMMAND_LIST.
#pragma once

#include "client/cli/work/work.h"
#include "client/terminal/streams.h"

struct command {
    const char *name;
    const char *operands; // for the usage line; empty if it takes none
    const char *summary;
    const char *details; // follows the options in its help, and ends with "Examples:"
    option_set options;  // OPTION_BIT of those that it takes
    int (*run)(struct work *work);
};

// In the order of the help.
#define COMMAND_LIST(X) \
    X(reduce)           \
    X(merge)            \
    X(describe)         \
    X(check)            \
    X(diff)             \
    X(put)              \
    X(get)              \
    X(cp)               \
    X(ls)               \
    X(rm)               \
    X(status)           \
    X(watch)            \
    X(metrics)          \
    X(stop)

#define X(name) extern const struct command name##_command;
COMMAND_LIST(X)
#undef X

extern const struct command *const commands[]; // ends with NULL

const struct command *command_find(const char *name);
// Complains, with the command that may have been meant. Returns false.
bool command_refuse(const char *name);
// Of the whole program for NULL.
void command_print_help(const struct command *command);
