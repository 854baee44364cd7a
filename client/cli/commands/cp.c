// axfold cp, and put and get, which are copies to and from a name.
#include "client/cli/commands/command.h"
#include "client/cli/work/destination.h"
#include "client/terminal/text.h"

#include <limits.h>

static int cp_run(struct work *work)
{
    const struct options *options = work->options;
    bool done = options->operand_count == 2
                    ? destination_copy(work, options->operands[1], options->operands[0])
                    : complain("cp needs a source and a destination, as in 'axfold cp @a @b'");
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

// The name may be given with or without its @.
static const char *name_spell(char operand[PATH_MAX], const char *name)
{
    snprintf(operand, PATH_MAX, "@%s", name + (*name == '@'));
    return operand;
}

static int put_run(struct work *work)
{
    const char *const *operands = work->options->operands;
    char to[PATH_MAX];
    bool done =
        work->options->operand_count == 2
            ? destination_copy(work, name_spell(to, operands[0]), operands[1])
            : complain("put needs a name and one input, as in 'axfold put frames frames.npy'");
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

static int get_run(struct work *work)
{
    const struct options *options = work->options;
    char from[PATH_MAX];
    bool done =
        options->operand_count == 1 && options->output
            ? destination_copy(work, options->output, name_spell(from, options->operands[0]))
            : complain("get needs one name and -o, as in 'axfold get frames -o frames.npy'");
    return done ? EXIT_DONE : EXIT_TROUBLE;
}

const struct command cp_command = {
    .name = "cp",
    .operands = "FROM TO",
    .summary = "Copy tensors, or parts of them, between names, devices and files",
    .details = "Each of FROM and TO is a file, @NAME or -. A copy of a name stays on its device\n"
               "unless --device says otherwise. TO's extension picks the format: .npy, .npz,\n"
               ".safetensors, .csv, .h5, .tif, .fits or .png. Every tensor keeps its name.\n\n"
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
