// axfold: picks the command, shows help, and sees that what was printed arrived.
#include "client/cli/command.h"
#include "client/cli/interrupt.h"
#include "client/cli/progress.h"
#include "client/cli/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const struct command *const commands[] = {
#define X(name) &name##_command,
    COMMAND_LIST(X)
#undef X
        NULL};

static int help_print(const struct command *command)
{
    if (command) {
        printf("Usage: axfold %s %s%s[OPTION...]\n%s.\n\nOptions:\n", command->name,
               command->operands, command->operands[0] ? " " : "", command->summary);
        options_print_help(command->options);
        printf("\n%s", command->details);
        return EXIT_DONE;
    }
    printf("Usage: axfold COMMAND [OPERAND...] [OPTION...]\n"
           "Reduce tensors on the GPU or the CPU, through the axfold daemon.\n\nCommands:\n");
    for (size_t i = 0; commands[i]; i++)
        printf("  %-8s%s\n", commands[i]->name, commands[i]->summary);
    printf("\nExample:\n  axfold reduce mean,std x.npy --axis 0\n\n"
           "'axfold COMMAND --help' lists a command's options; 'axfold --version' gives the "
           "version.\n");
    return EXIT_DONE;
}

static const struct command *command_find(const char *name)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

static int command_work(const struct command *command, const struct options *options)
{
    struct work work = {.options = options};
    interrupt_prepare(options->timeout_ms);
    int status = command->run(&work);
    progress_erase();
    axf_disconnect(work.client);
    return status;
}

static int command_run(const struct options *options)
{
    if (options->given & OPTION_BIT(VERSION)) {
        printf("axfold %s\n", axf_version());
        return EXIT_DONE;
    }
    const struct command *command = options->command ? command_find(options->command) : NULL;
    if ((options->given & OPTION_BIT(HELP)) && (command || !options->command))
        return help_print(command);

    if (!options->command)
        complain("no command was given; 'axfold --help' lists them");
    else if (!command && axf_op_from_name(options->command))
        complain("'%s' is an operation, not a command; use 'axfold reduce %s INPUT'",
                 options->command, options->command);
    else if (!command)
        complain("unknown command '%s'; 'axfold --help' lists them", options->command);
    else if (options->operand_count > 0 && !command->operands[0])
        complain("%s takes no operand, but '%s' was given", command->name, options->operands[0]);
    else if (options_check_taken(options, command->options))
        return command_work(command, options);
    return EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
    // A limit on file size becomes a failed write, which is reported and cleaned up.
    signal(SIGXFSZ, SIG_IGN);

    struct options options;
    int status = options_parse(&options, argc, argv) ? command_run(&options) : EXIT_TROUBLE;
    free(options.operands);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        if (errno != EPIPE)
            complain("standard output: %s", strerror(errno));
        return EXIT_TROUBLE;
    }
    return status;
}
