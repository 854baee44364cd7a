// axfold get
#include "client/cli/commands/command.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/destination.h"

#include <stdlib.h>

static int get_run(struct work *work)
{
    const struct options *options = work->options;
    if (options->operand_count != 1 || !options->output) {
        complain("get needs one name and -o, as in 'axfold get frames -o frames.npy'");
        return EXIT_TROUBLE;
    }
    char *from = name_operand(options->operands[0]);
    bool done = from && destination_copy(work, options->output, from);
    free(from);
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command get_command = {
    .name = "get",
    .operands = "NAME -o FILE",
    .summary = "Write a resident tensor to a file",
    .details = "FILE's extension picks the format: .npy, .npz, .safetensors or .csv.\n\n"
               "Examples:\n"
               "  axfold get dark -o dark.npy\n"
               "  axfold get frames --slice 0 -o first.npy\n"
               "  axfold get frames -o - | gzip > frames.npy.gz\n",
    .options = OPTIONS_COMMON | OPTIONS_VIEW | OPTION_BIT(OUTPUT) | OPTION_BIT(JSON),
    .run = get_run,
};
