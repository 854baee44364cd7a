// How messages name options and dtypes, which the command and Python spell differently. A message's
// format marks an option with braces, as in "give {skip-rows %d}". Only the format is read for
// them, so users' text is never taken for one.
#pragma once

#include "proto/dtype.h"

#include <stddef.h>

enum {
    PHRASE_BYTES = 512
};

struct wording {
    bool long_dtypes;   // "float32", and not "f32"
    const char *lister; // what lists the tensors of a file
    // Writes what stands between the braces, as snprintf does.
    int (*option_write)(char *text, size_t size, const char *option);
};

// It is the command's, unless a front end sets its own before any call.
extern struct wording wording;

const char *dtype_word(enum dtype dtype);
// Returns `text`.
const char *phrase_spell(char text[PHRASE_BYTES], const char *phrase)
    __attribute__((format_arg(2)));
// The same, and it lasts until the end of the block.
#define SPELLED(phrase) phrase_spell((char[PHRASE_BYTES]){0}, phrase)
