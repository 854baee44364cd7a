#include "daemon/server/config_file.h"

#include "daemon/server/setting.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define X(key, initial) SETTING_##key,
enum {
    SETTING_LIST(X) SETTING_COUNT
};
#undef X

struct reading {
    struct config *config;
    FILE *file;
    int line;
    struct error error; // of that line
    // Only valid keys come here, each once.
    int key_count;
    struct {
        char name[32];
        int line;
    } keys[SETTING_COUNT + QUOTA_END];
};

static bool section_check(const char *line, struct error *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF", spaces[] = " \t\r\f\v";
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);
    const char *end = line[strspn(line, spaces)] == '[' ? strchr(line, ']') : NULL;
    const char *rest = end ? end + 1 + strspn(end + 1, spaces) : "";
    return *rest == '\0' || *rest == '#' || *rest == ';' ||
           error_set(error, STATUS_INVALID, "'%s' needs a line of its own, after the section's",
                     rest);
}

// Left to itself inih would cut a long line in two, end a line at a zero byte, join an indented
// line to the value before it, and drop what follows a section's name.
static char *line_read(char *line, int size, void *context)
{
    struct reading *reading = context;
    if (reading->error.status != STATUS_OK || feof(reading->file))
        return NULL;
    reading->line++;
    int length = 0;
    for (int byte; (byte = getc(reading->file)) != EOF && byte != '\n';) {
        bool comment = length > 0 && (line[0] == '#' || line[0] == ';');
        if (byte == '\0') {
            error_format(&reading->error, STATUS_INVALID, "a zero byte: this is not text");
            return NULL;
        }
        if (comment || (length == 0 && isspace(byte)))
            continue;
        if (length == size - 1) {
            error_format(&reading->error, STATUS_INVALID, "the line is longer than %d bytes",
                         size - 1);
            return NULL;
        }
        line[length++] = (char)byte;
    }
    if (ferror(reading->file)) {
        error_format_errno(&reading->error, errno, "cannot read it");
        return NULL;
    }
    line[length] = '\0';
    return section_check(line, &reading->error) ? line : NULL;
}

static bool key_record(struct reading *reading, const char *key)
{
    for (int i = 0; i < reading->key_count; i++)
        if (strcmp(reading->keys[i].name, key) == 0)
            return error_set(&reading->error, STATUS_INVALID, "%s was set already, on line %d", key,
                             reading->keys[i].line);
    int place = reading->key_count++;
    snprintf(reading->keys[place].name, sizeof reading->keys[place].name, "%s", key);
    reading->keys[place].line = reading->line;
    return true;
}

static int entry_take(void *context, const char *section, const char *key, const char *value)
{
    struct reading *reading = context;
    struct error *error = &reading->error;
    if (strcmp(section, "limits") == 0)
        return limits_set(&reading->config->limits, key, value, error) && key_record(reading, key);
    if (*section == '\0')
        return error_set(error, STATUS_INVALID, "%s needs [daemon] or [limits] on a line before it",
                         key);
    if (strcmp(section, "daemon") != 0)
        return error_set(error, STATUS_INVALID,
                         "%s is in [%s], but the sections are [daemon] and [limits]", key, section);
    if (setting_set(reading->config, key, value, error))
        return key_record(reading, key);
    error_prefix(error, key);
    return false;
}

// A pipe could keep the loop thread waiting, and could not be read again. /dev/null is an empty
// file.
static bool file_is_plain(const struct stat *facts)
{
    return S_ISREG(facts->st_mode) || (S_ISCHR(facts->st_mode) && facts->st_rdev == makedev(1, 3));
}

static FILE *file_open(const char *path, struct error *error)
{
    struct stat facts;
    FILE *file = NULL;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor >= 0 && fstat(descriptor, &facts) == 0 && !file_is_plain(&facts))
        error_format(error, STATUS_INVALID, "%s is not a regular file", path);
    else if (descriptor < 0 || !(file = fdopen(descriptor, "r")))
        error_format_errno(error, errno, "cannot open %s", path);
    if (descriptor >= 0 && !file)
        close(descriptor);
    return file;
}

bool config_file_read(struct config *config, const char *path, struct error *error)
{
    struct reading reading = {.config = config, .file = file_open(path, error)};
    if (!reading.file)
        return false;
    int bad_line = ini_parse_stream(line_read, &reading, entry_take, &reading);
    fclose(reading.file);

    bool refused = reading.error.status != STATUS_OK;
    if (bad_line < 0)
        return error_set_errno(error, ENOMEM, "cannot read %s", path);
    // inih goes on past a line that it cannot parse, so that may be the earlier error.
    if (bad_line > 0 && (!refused || bad_line < reading.line))
        return error_set(error, STATUS_INVALID,
                         "%s:%d: expected KEY = VALUE, [SECTION] or a comment", path, bad_line);
    return !refused || error_set(error, reading.error.status, "%s:%d: %s", path, reading.line,
                                 reading.error.message);
}
