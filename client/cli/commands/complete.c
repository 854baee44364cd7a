// What may stand in a place is told by its placeholder, in a command's usage or an option's entry.
// Completing never starts a daemon, and prints no error.
#include "client/cli/commands/complete.h"

#include "client/cli/commands/command.h"
#include "client/jobs/op_names.h"

#include <stdio.h>
#include <string.h>

enum {
    PATIENCE_MS = 500 // for the daemon, while someone waits at a prompt
};

// What the finished words say, and the unfinished one.
struct line {
    const struct command *command;
    bool named; // a command's name has been given, known or not
    bool helping;
    bool options_ended;
    int operand_count;
    int awaiting; // the option whose value comes next, or -1
    option_set given;
    const char *socket;
    const char *word;
    int kept; // the bytes of `word` that are settled, such as "--nan=" or "mean,"
};

static void word_take(struct line *line, const char *word)
{
    if (line->awaiting >= 0) {
        if (line->awaiting == OPTION_SOCKET)
            line->socket = word;
        line->awaiting = -1;
    } else if (!line->options_ended && word[0] == '-' && word[1]) {
        line->options_ended = strcmp(word, "--") == 0;
        int id = option_find(word);
        if (id < 0)
            return;
        line->given |= (option_set)1 << id;
        const char *equals = strchr(word, '=');
        if (option_table[id].value && (word[1] == '-' ? !equals : !word[2]))
            line->awaiting = id;
        else if (id == OPTION_SOCKET && equals)
            line->socket = equals + 1;
    } else if (line->named) {
        line->operand_count++;
    } else if (strcmp(word, "help") == 0) {
        line->helping = true;
    } else {
        line->named = true;
        line->command = line->helping ? NULL : command_find(word);
    }
}

static void offer(const struct line *line, const char *mark, const char *name, const char *help)
{
    char whole[640]; // holds @USER/NAME
    snprintf(whole, sizeof whole, "%s%s", mark, name);
    const char *typed = line->word + line->kept;
    if (strncmp(whole, typed, strlen(typed)) == 0)
        printf("%.*s%s%s%s\n", line->kept, line->word, whole, help ? "\t" : "", help ? help : "");
}

static void options_offer(const struct line *line)
{
    option_set taken =
        line->command ? line->command->options : OPTIONS_COMMON | OPTION_BIT(VERSION);
    for (int id = 0; id < OPTION_COUNT; id++)
        if (taken & (~line->given | OPTIONS_REPEATABLE) & ((option_set)1 << id))
            offer(line, "--", option_table[id].name, option_table[id].help);
}

static void choices_offer(const struct line *line, const char *choices)
{
    while (*choices) {
        int length = (int)strcspn(choices, "|");
        char choice[32];
        snprintf(choice, sizeof choice, "%.*s", length, choices);
        offer(line, "", choice, NULL);
        choices += length + (choices[length] == '|');
    }
}

static axf_client *daemon_reach(const struct line *line)
{
    axf_client *client = NULL;
    axf_connect_options options = {
        .size = sizeof options, .socket = line->socket, .timeout_ms = PATIENCE_MS};
    if (axf_connect(&client, &options) == AXF_OK)
        return client;
    axf_disconnect(client);
    return NULL;
}

static void names_offer(const struct line *line)
{
    axf_client *client = daemon_reach(line);
    axf_name_list *list = NULL;
    if (client && axf_name_list_get(&list, client, NULL) == AXF_OK)
        for (size_t i = 0; i < list->count; i++)
            offer(line, line->word[line->kept] == '@' ? "@" : "", list->names[i]->name, NULL);
    axf_name_list_release(list);
    axf_disconnect(client);
}

static void devices_offer(const struct line *line)
{
#define X(name) "|" #name
    choices_offer(line, "auto|cpu" GPU_BACKEND_LIST(X));
#undef X
    axf_client *client = daemon_reach(line);
    axf_info *info = NULL;
    if (client && axf_info_get(&info, client, NULL) == AXF_OK)
        for (size_t i = 0; i < info->device_count; i++)
            if (strcmp(info->devices[i]->name, "cpu") != 0)
                offer(line, "", info->devices[i]->name, NULL);
    axf_info_release(info);
    axf_disconnect(client);
}

static void ops_offer(struct line *line)
{
    const char *comma = strrchr(line->word, ',');
    line->kept = comma ? (int)(comma + 1 - line->word) : 0;
    for (axf_op op = 1; axf_op_name(op); op++)
        offer(line, "", op_word(op), NULL);
}

// Whether the capitals at the start of `placeholder` are `kind`.
static bool kind_is(const char *placeholder, const char *kind)
{
    size_t length = strspn(placeholder, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return length == strlen(kind) && strncmp(placeholder, kind, length) == 0;
}

static void value_complete(struct line *line, const char *placeholder)
{
    bool tensor = kind_is(placeholder, "INPUT") || kind_is(placeholder, "FROM") ||
                  kind_is(placeholder, "TO") || kind_is(placeholder, "MASK") ||
                  kind_is(placeholder, "LABELS") || kind_is(placeholder, "WEIGHTS") ||
                  strcmp(placeholder, "A B") == 0 || kind_is(placeholder, "B");
    bool file = kind_is(placeholder, "FILE") || kind_is(placeholder, "PATH") ||
                kind_is(placeholder, "STATE");
    if (file || (tensor && line->word[line->kept] != '@')) {
        puts("files");
        return;
    }
    puts("words");
    if (tensor || kind_is(placeholder, "NAME"))
        names_offer(line);
    else if (kind_is(placeholder, "OP"))
        ops_offer(line);
    else if (kind_is(placeholder, "DEVICE"))
        devices_offer(line);
    else if (kind_is(placeholder, "DTYPE"))
        for (axf_dtype dtype = 1; axf_dtype_name(dtype); dtype++)
            offer(line, "", axf_dtype_name(dtype), NULL);
    else if (strchr(placeholder, '|'))
        choices_offer(line, placeholder);
}

// Of "NAME INPUT..." and the like; NULL if the command takes no more. Options in it come last.
static const char *operand_placeholder(const char *usage, int index)
{
    for (; *usage && *usage != '-'; index--) {
        size_t length = strcspn(usage, " ");
        const bool optional = *usage == '[';
        if (index == 0 || (length > 4 && strncmp(usage + length - optional - 3, "...", 3) == 0))
            return usage + optional;
        usage += length + (usage[length] == ' ');
    }
    return NULL;
}

static const char *placeholder_find(struct line *line)
{
    if (line->awaiting >= 0)
        return option_table[line->awaiting].value;
    if (line->options_ended || line->word[0] != '-')
        return line->command ? operand_placeholder(line->command->operands, line->operand_count)
                             : NULL;
    const char *equals = strchr(line->word, '=');
    int id = option_find(line->word);
    if (!equals || id < 0)
        return NULL;
    line->kept = (int)(equals + 1 - line->word);
    return option_table[id].value;
}

void completions_print(int count, char **words)
{
    struct line line = {.awaiting = -1, .word = words[count - 1]};
    for (int i = 0; i < count - 1; i++)
        word_take(&line, words[i]);
    const char *placeholder = placeholder_find(&line);
    if (placeholder) {
        value_complete(&line, placeholder);
        return;
    }
    puts("words");
    if (!line.options_ended && (line.word[0] == '-' || line.command))
        options_offer(&line);
    else if (!line.named)
        for (size_t i = 0; commands[i]; i++)
            offer(&line, "", commands[i]->name, commands[i]->summary);
}
