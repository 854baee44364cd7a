// axfold: picks the command and runs it.
#include "client/cli/commands/command.h"
#include "client/cli/commands/complete.h"
#include "client/terminal/interrupt.h"
#include "client/terminal/progress.h"
#include "client/terminal/streams.h"
#include "client/terminal/text.h"

#include <stdlib.h>
#include <string.h>

const char program_name[] = "axfold";

static int command_work(const struct command *command, const struct options *options)
{
    struct work work;
    work_init(&work, options);
    interrupt_prepare(options->timeout_ms);
    int status = command->run(&work);
    job_begin(&work.job, NULL);
    progress_erase();
    axf_disconnect(work.job.client);
    return status;
}

static int command_run(const struct options *options)
{
    const char *name = options->command;
    bool help = options->given & OPTION_BIT(HELP);
    for (int i = 0; name && strcmp(name, "help") == 0; i++) {
        help = true;
        name = options->operands[i];
    }
    const struct command *command = name ? command_find(name) : NULL;
    if (!options_check_known(options, command ? name : NULL,
                             command ? command->options | OPTION_BIT(VERSION) : ~(option_set)0))
        return EXIT_TROUBLE;
    if (options->given & OPTION_BIT(VERSION)) {
        printf("axfold %s\n", axf_version());
        return EXIT_DONE;
    }
    if (help && (command || !name)) {
        command_print_help(command);
        return EXIT_DONE;
    }

    if (!name)
        complain("no command was given; 'axfold --help' lists them");
    else if (!command)
        command_refuse(name);
    else if (options->operand_count > 0 && !command->operands[0])
        complain("%s takes no operand, but '%s' was given", command->name, options->operands[0]);
    else if (options_check_taken(options, command->options))
        return command_work(command, options);
    return EXIT_TROUBLE;
}

int main(int argc, char **argv)
{
    streams_prepare();
    int status = EXIT_DONE;
    if (argc > 2 && strcmp(argv[1], "__complete") == 0) {
        completions_print(argc - 2, argv + 2);
    } else {
        struct options options;
        status = options_parse(&options, argc, argv) ? command_run(&options) : EXIT_TROUBLE;
        options_free(&options);
    }
    return streams_finish() ? status : EXIT_TROUBLE;
}
