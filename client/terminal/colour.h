// Colour, which goes only to a terminal, and not under NO_COLOR or TERM=dumb. It never carries a
// meaning that the text lacks.
#pragma once

#include <stdio.h>

enum colour {
    COLOUR_PLAIN, // ends any other
    COLOUR_HEADING,
    COLOUR_BAD,
    COLOUR_GOOD,
    COLOUR_FAINT
};

// The code that switches `stream`, which is stdout or stderr, to a colour; "" if it takes none.
const char *colour_code(FILE *stream, enum colour colour);
