// Messages, and text from elsewhere on standard output.
#pragma once

#include "client/common/printable.h"

// Opens every message. Each program defines it.
extern const char program_name[];

// As text_print_json on standard output, or null for NULL, after an opening such as ",\"name\":".
void json_print_text(const char *opening, const char *text);

// One line on standard error. Returns false, for the caller to return in turn.
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
// The same for something that the user should know, and that is no error.
void mention(const char *line);
