// axfold put
#include "client/cli/commands/command.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/destination.h"

#include <stdlib.h>

static int put_run(struct work *work)
{
    const struct options *options = work->options;
    if (options->operand_count != 2) {
        complain("put needs a name and one input, as in 'axfold put frames frames.npy'");
        return EXIT_TROUBLE;
    }
    char *to = name_operand(options->operands[0]);
    bool done = to && destination_copy(work, to, options->operands[1]);
    free(to);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command put_command = {
    .name = "put",
    .operands = "NAME INPUT",
    .summary = "Keep a tensor in the daemon's memory, as @NAME",
    .details = "It goes to the first GPU, or without one to the CPU, and replaces a tensor of\n"
               "that name. It stays until it is removed or expires, or the daemon stops.\n\n"
               "Examples:\n"
               "  axfold put frames frames.npy\n"
               "  axfold put scan scan.npy --device cuda:1 --ttl 2h --share\n"
               "  axfold put head model.safetensors --match lm_head.weight\n"
               "  zcat x.npy.gz | axfold put x -\n",
    .options = OPTIONS_COMMON | OPTIONS_INPUT | OPTIONS_VIEW | OPTIONS_NAMING | OPTION_BIT(DEVICE) |
               OPTION_BIT(JSON),
    .run = put_run,
};
