// Strict UTF-8, in every locale: no overlong forms and no surrogates.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Returns the length of the character at `text`, or 0 if there is none. A zero byte ends the text.
int utf8_decode(uint32_t *code, const unsigned char *text);
bool utf8_is_valid(const char *text);
// Whether a terminal would obey the character, or hide it, or reorder the line for it.
bool utf8_is_control(uint32_t code);
