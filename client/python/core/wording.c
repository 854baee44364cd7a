// Options as Python's keywords. NumPy's names for dtypes go with them: to NumPy, "i8" has 8 bytes.
#include "client/python/core/python.h"

#include <stdio.h>
#include <string.h>

// Those that are no keyword of the same name, followed by the same value.
static const char *const phrases[][2] = {
    {"approx", "approximate=True"},    {"concat", "axfold.Concat"},
    {"decimal comma", "decimal=','"},  {"decimal point", "decimal='.'"},
    {"dequantize", "dequantize=True"}, {"dtype %s", "dtype='%s'"},
    {"floats", "floats=True"},         {"header yes", "header=True"},
    {"header no", "header=False"},     {"missing -", "missing='-'"},
    {"nan omit", "nan_policy='omit'"}, {"reshape", "NumPy's reshape"},
    {"reshape 1", "reshape(1)"},       {"raw", "raw=True"},
    {"slice", "NumPy's slicing"},
};

static int keyword_write(char *text, size_t size, const char *option)
{
    for (size_t i = 0; i < sizeof phrases / sizeof phrases[0]; i++)
        if (strcmp(option, phrases[i][0]) == 0)
            return snprintf(text, size, "%s", phrases[i][1]);
    int name = (int)strcspn(option, " ");
    if (strncmp(option, "shape ", strlen("shape ")) == 0)
        return snprintf(text, size, "shape=(%s)", option + name + 1);
    int length =
        snprintf(text, size, "%.*s=%s", name, option, option + name + (option[name] != '\0'));
    for (char *dash = text; (dash = strchr(dash, '-')) && dash < text + name;)
        *dash = '_';
    return length;
}

const struct wording python_wording = {
    .long_dtypes = true, .lister = "axfold.contents", .option_write = keyword_write};
