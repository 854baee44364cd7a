// The list of commands, and the help that is made from it.
#include "client/cli/commands/command.h"

#include "client/common/suggest.h"
#include "client/jobs/op_names.h"
#include "client/terminal/colour.h"
#include "client/terminal/text.h"

#include <string.h>
#include <unistd.h>

enum {
    HELP_WIDTH = 78,
    HELP_COLUMN = 28 // where an option's help begins
};

const struct command *const commands[] = {
#define X(name) &name##_command,
    COMMAND_LIST(X)
#undef X
        NULL};

static const char program_details[] =
    "An INPUT is a file, a checkpoint's folder, @NAME for a resident tensor, or - for\n"
    "standard input. Files are NumPy's, safetensors, PyTorch's, GGUF, ONNX, HDF5,\n"
    "NetCDF, Zarr, TIFF, FITS, MRC, text tables or raw bytes.\n\n"
    "Examples:\n"
    "  axfold describe model.safetensors\n"
    "  axfold check model.safetensors --max-abs 65504\n"
    "  axfold diff converted.safetensors model.safetensors --rtol 0.004\n"
    "  axfold reduce mean,std images.npy --axis 0,1,2\n"
    "  seq 100 | axfold reduce sum -\n\n"
    "Exit status:\n"
    "  0 done, 1 check or diff found something, 2 could not do all of it\n\n"
    "'axfold COMMAND --help' lists a command's options, and 'axfold --version' gives\n"
    "the version.\n";

const struct command *command_find(const char *name)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

bool command_refuse(const char *name)
{
    char first[SUGGEST_WORD_BYTES];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(name, ","), name);
    if (axf_op_from_name(first) ||
        op_parse(&(axf_op){0}, &(double){0}, first, &(struct failure){0}))
        return complain("'%s' is an operation, not a command; use 'axfold reduce %s INPUT'", name,
                        name);
    if (strcmp(name, "version") == 0)
        return complain("unknown command '%s'; did you mean --version?", name);
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; commands[i]; i++)
        suggestion_offer(&suggestion, commands[i]->name);
    suggestion_offer(&suggestion, "help");
    if (suggestion.best)
        return complain("unknown command '%s'; did you mean %s?", name, suggestion.best);
    if (name[0] == '@' || access(name, F_OK) == 0)
        return complain("'%s' is an input, not a command; try 'axfold describe %s'", name, name);
    return complain("unknown command '%s'; 'axfold --help' lists them", name);
}

static void heading_print(const char *text, int length)
{
    printf("%s%.*s%s", colour_code(stdout, COLOUR_HEADING), length, text,
           colour_code(stdout, COLOUR_PLAIN));
}

// A line of one or two words and a colon is a heading.
static void page_print(const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, "\n");
        if (length > 0 && length < 16 && text[0] != ' ' && text[length - 1] == ':')
            heading_print(text, length);
        else
            printf("%.*s", length, text);
        putchar('\n');
        text += length + (text[length] == '\n');
    }
}

static void option_print(const struct option_entry *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s %s", option->name, option->value ? option->value : "");
    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
}

static void ops_print(void)
{
    page_print("Operations:");
    int width = 0;
    for (axf_op op = 1; axf_op_name(op); op++) {
        if (width + (int)strlen(op_word(op)) >= HELP_WIDTH)
            width = printf("\n") - 1;
        width += printf("%s%s", width ? " " : "  ", op_word(op));
    }
    putchar('\n');
}

void command_print_help(const struct command *command)
{
    heading_print("Usage:", (int)strlen("Usage:"));
    if (command) {
        printf(" axfold %s %s%s[OPTION...]\n%s.\n", command->name, command->operands,
               command->operands[0] ? " " : "", command->summary);
        page_print("\nOptions:");
        for (int id = 0; id < OPTION_COUNT; id++)
            if (command->options & ((option_set)1 << id))
                option_print(&option_table[id]);
    } else {
        page_print(" axfold COMMAND [OPERAND...] [OPTION...]\n"
                   "Look inside tensor files, and reduce them on the GPU or the CPU.\n\nCommands:");
        for (size_t i = 0; commands[i]; i++)
            printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
    }
    putchar('\n');
    if (command == &reduce_command)
        ops_print();
    page_print(command ? command->details : program_details);
}
