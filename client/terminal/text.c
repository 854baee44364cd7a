#include "client/terminal/text.h"

#include "client/terminal/colour.h"
#include "client/terminal/progress.h"
#include "client/terminal/streams.h"

#include <limits.h>
#include <stdarg.h>

void json_print_text(const char *opening, const char *text)
{
    fputs(opening, stdout);
    if (text)
        text_print_json(stdout, text);
    else
        fputs("null", stdout);
}

// Earlier results come first, and the line goes out in one write, whole among other processes'.
static void line_print(enum colour colour, const char *line)
{
    progress_erase();
    streams_flush();
    fprintf(stderr, "%s%s:%s ", colour_code(stderr, colour), program_name,
            colour_code(stderr, COLOUR_PLAIN));
    text_print(stderr, line);
    putc('\n', stderr);
}

bool complain(const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    line_print(COLOUR_BAD, line);
    return false;
}

void mention(const char *line)
{
    line_print(COLOUR_HEADING, line);
}
