#include "proto/wording.h"

#include <stdio.h>

static int flag_write(char *text, size_t size, const char *option)
{
    return snprintf(text, size, "--%s", option);
}

struct wording wording = {.lister = "describe", .option_write = flag_write};

const char *dtype_word(enum dtype dtype)
{
    return wording.long_dtypes ? dtype_long_name(dtype) : dtype_name(dtype);
}

const char *phrase_spell(char text[PHRASE_BYTES], const char *phrase)
{
    size_t used = 0;
    while (*phrase && used < PHRASE_BYTES - 1) {
        char option[64];
        int length = 0;
        if (*phrase == '{' && sscanf(phrase, "{%63[^}]}%n", option, &length) == 1 && length > 0)
            used += (size_t)wording.option_write(text + used, PHRASE_BYTES - used, option);
        else
            text[used++] = *phrase;
        phrase += length ? length : 1;
    }
    text[used < PHRASE_BYTES ? used : PHRASE_BYTES - 1] = '\0';
    return text;
}
