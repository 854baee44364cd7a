// Printing text that came from elsewhere, such as a file's name, so that it stays text.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// Control codes and bytes that are not UTF-8 appear as \xNN.
void text_print(FILE *stream, const char *text);
// As a JSON string. Bytes that are not UTF-8 become U+FFFD.
void text_print_json(FILE *stream, const char *text);

// One line on standard error. Returns false, for the caller to return in turn.
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
