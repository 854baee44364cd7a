#include "client/cli/options/options.h"

#include "client/common/suggest.h"
#include "client/jobs/view_edit.h"
#include "client/terminal/text.h"

#include <float.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

// What getopt_long returns for an option: its letter, or a number past all letters.
static int option_code(int id)
{
    return option_table[id].letter ? option_table[id].letter : UCHAR_MAX + 1 + id;
}

static bool option_take(struct options *options, int id, const char *value)
{
    if (value && (options->given & ~OPTIONS_REPEATABLE & ((option_set)1 << id)))
        return complain("--%s is given twice", option_table[id].name);
    options->given |= (option_set)1 << id;
    const char *expected = value ? option_table[id].read(options, value) : NULL;
    return !expected || complain("--%s '%s': %s", option_table[id].name, value, expected);
}

struct locator locator_of(const char *operand, const struct input_options *options)
{
    return (struct locator){.name = operand, .resident = operand[0] == '@', .options = options};
}

static void operand_take(struct options *options, const char *operand)
{
    if (!options->command) {
        options->command = operand;
        return;
    }
    options->locators[options->operand_count] = locator_of(operand, &options->input);
    options->operands[options->operand_count++] = operand;
    options->dash_count += strcmp(operand, "-") == 0;
}

bool options_check_known(const struct options *options, const char *command, option_set taken)
{
    const char *word = options->unknown;
    if (!word)
        return true;
    char name[SUGGEST_WORD_BYTES];
    const char *start = word + strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    struct suggestion suggestion = {.word = name};
    for (int id = 0; id < OPTION_COUNT; id++)
        if (taken >> id & 1)
            suggestion_offer(&suggestion, option_table[id].name);
    if (suggestion.best)
        return complain("unknown option '%s'; did you mean --%s?", word, suggestion.best);
    return command ? complain("unknown option '%s'; 'axfold %s --help' lists them", word, command)
                   : complain("unknown option '%s'; 'axfold --help' lists the commands", word);
}

static bool code_take(struct options *options, int code, const char *word)
{
    if (code == 1) {
        operand_take(options, optarg);
        return true;
    }
    // getopt takes abbreviations too, but a script that had one would break on the next new option.
    int id = option_find(word);
    if (id < 0 && !options->unknown)
        options->unknown = word;
    if (options->unknown) // the rest is read only for the command's name
        return true;
    const struct option_entry *option = &option_table[id];
    if (code == ':')
        return complain("%s needs a value: %s", word, option->value);
    if (code == '?')
        return complain("--%s takes no value", option->name);
    return option_take(options, id, option->value ? optarg : NULL);
}

int option_find(const char *word)
{
    if (word[0] != '-' || !word[1])
        return -1;
    size_t length = strcspn(word + 2, "=");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_entry *option = &option_table[id];
        if (word[1] == '-'
                ? strlen(option->name) == length && strncmp(word + 2, option->name, length) == 0
                : word[1] == option->letter && (option->value || !word[2]))
            return id;
    }
    return -1;
}

static const char *word_as_operand(char *const *words)
{
    return words[0] && words[0][0] != '-' ? words[0] : NULL;
}

bool options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.axis_count = -1,
                                .max_abs = DBL_MAX,
                                .bin_count = 10,
                                .locators = calloc(argc + 1, sizeof(struct locator)),
                                .operands = calloc(argc + 1, sizeof(char *)),
                                .match = calloc(argc + 1, sizeof(char *)),
                                .exclude = calloc(argc + 1, sizeof(char *)),
                                .renames = calloc(argc + 1, sizeof(char *))};
    if (!options->operands || !options->locators || !options->match || !options->exclude ||
        !options->renames)
        return complain("out of memory");

    // "-" keeps operands in their places, even under POSIXLY_CORRECT; ":" silences getopt.
    char letters[2 * OPTION_COUNT + 3] = "-:";
    char *end = letters + strlen(letters);
    struct option names[OPTION_COUNT + 1] = {0};
    for (int id = 0; id < OPTION_COUNT; id++) {
        names[id] = (struct option){option_table[id].name, option_table[id].value != NULL, NULL,
                                    option_code(id)};
        if (option_table[id].letter)
            *end++ = option_table[id].letter;
        if (option_table[id].letter && option_table[id].value)
            *end++ = ':';
    }
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, letters, names, NULL);
        if (code == -1)
            break;
        if (!code_take(options, code, word))
            return false;
        if (code != 1 && optarg == argv[optind - 1] && optarg == options->output)
            options->output_neighbour = word_as_operand(argv + optind);
        if (code != 1 && optarg == argv[optind - 1] && optarg == options->state)
            options->state_neighbour = word_as_operand(argv + optind);
    }
    while (optind < argc)
        operand_take(options, argv[optind++]);
    options->input.selection.floats = options->given & OPTION_BIT(FLOATS);
    options->input.dequantize = options->given & OPTION_BIT(DEQUANTIZE);
    options->input.raw = options->given & OPTION_BIT(RAW);
    options->input.stacked = options->given & OPTION_BIT(STACK);
    struct failure failure;
    return !options->input.slice || view_edit_check_slice(options->input.slice, &failure) ||
           complain("%s", failure.text);
}

bool options_check_taken(const struct options *options, option_set taken)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        if (options->given & ~taken & ((option_set)1 << id))
            return complain("%s does not take --%s; 'axfold %s --help' lists its options",
                            options->command, option_table[id].name, options->command);
    return true;
}

bool options_count_columns(const struct options *options)
{
    return (options->input.slice && strchr(options->input.slice, ',')) || options->input.reshape;
}

void options_free(struct options *options)
{
    free(options->operands);
    free(options->locators);
    free(options->match);
    free(options->exclude);
    free(options->renames);
}
