#include "client/terminal/colour.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool colour_is_wanted(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(refusal && *refusal) && terminal && *terminal && strcmp(terminal, "dumb") != 0 &&
           isatty(fileno(stream));
}

const char *colour_code(FILE *stream, enum colour colour)
{
    static const char *const codes[] = {[COLOUR_PLAIN] = "\033[0m",
                                        [COLOUR_HEADING] = "\033[1m",
                                        [COLOUR_BAD] = "\033[1;31m",
                                        [COLOUR_GOOD] = "\033[32m",
                                        [COLOUR_FAINT] = "\033[2m"};
    // A table asks for every cell, so the answer is kept.
    static struct {
        bool asked, wanted;
    } answers[2];
    int which = stream == stderr;
    if (!answers[which].asked)
        answers[which].wanted = colour_is_wanted(stream);
    answers[which].asked = true;
    return answers[which].wanted ? codes[colour] : "";
}
