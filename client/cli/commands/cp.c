// axfold cp
#include "client/cli/commands/command.h"
#include "client/cli/terminal/text.h"
#include "client/cli/work/destination.h"

static int cp_run(struct work *work)
{
    const struct options *options = work->options;
    bool done = options->operand_count == 2
                    ? destination_copy(work, options->operands[1], options->operands[0])
                    : complain("cp needs a source and a destination, as in 'axfold cp @a @b'");
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command cp_command = {
    .name = "cp",
    .operands = "FROM TO",
    .summary = "Copy tensors, or parts of them, between names, devices and files",
    .details = "Each of FROM and TO is a file, @NAME or -. A copy of a name stays on its device\n"
               "unless --device says otherwise. TO's extension picks the format: .npy, .npz,\n"
               ".safetensors or .csv. Every tensor of FROM keeps its name.\n\n"
               "Examples:\n"
               "  axfold cp @frames @first --slice :100\n"
               "  axfold cp @frames @frames --device cpu\n"
               "  axfold cp frames.npy corner.npy --slice :,:64,:64\n"
               "  axfold cp weights.npz weights.safetensors\n"
               "  axfold cp checkpoint/ norms.safetensors --match '*norm*'\n",
    .options = OPTIONS_COMMON | OPTIONS_INPUT | OPTIONS_VIEW | OPTIONS_NAMING | OPTION_BIT(DEVICE) |
               OPTION_BIT(JSON),
    .run = cp_run,
};
