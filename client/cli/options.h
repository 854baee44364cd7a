// The command line. Options may stand anywhere in it, and each has one meaning in every command.
#pragma once

#include "client/include/axfold.h"

#include <stdbool.h>

enum option_id {
    OPTION_AXIS,
    OPTION_KEEPDIMS,
    OPTION_DDOF,
    OPTION_NAN,
    OPTION_SLICE,
    OPTION_RESHAPE,
    OPTION_OUTPUT,
    OPTION_TTL,
    OPTION_SHARE,
    OPTION_DEVICE,
    OPTION_JSON,
    OPTION_SOCKET,
    OPTION_TIMEOUT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
};

#define OPTION_BIT(name) (1u << OPTION_##name)
#define OPTIONS_VIEW (OPTION_BIT(SLICE) | OPTION_BIT(RESHAPE))
#define OPTIONS_NAMING (OPTION_BIT(TTL) | OPTION_BIT(SHARE))
#define OPTIONS_COMMON (OPTION_BIT(SOCKET) | OPTION_BIT(TIMEOUT) | OPTION_BIT(HELP))

struct options {
    const char *command;
    const char **operands; // the caller frees the array
    int operand_count;
    unsigned given; // OPTION_BIT of each

    int axis_count; // -1 for all
    int axes[AXF_MAX_RANK];
    double ddof;
    bool omit_nan;
    const char *slice;
    int reshape_rank;
    int64_t reshape[AXF_MAX_RANK];
    const char *output;
    int64_t ttl_ms;
    const char *device; // NULL for auto
    const char *socket;
    int64_t timeout_ms;
};

// These two complain before they return false.
bool options_parse(struct options *options, int argc, char **argv);
bool options_check_taken(const struct options *options, unsigned taken);

void options_print_help(unsigned taken);
