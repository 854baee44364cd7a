// Printing text that came from elsewhere, such as a file's name, so that it stays text.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    TEXT_SIZE_BYTES = 16
};

// ASCII's control codes and bytes that are not UTF-8 appear as \xNN; C1, invisible characters and
// those that set the direction of writing as \uNNNN.
void text_print(FILE *stream, const char *text);
// The cells of a terminal that text_print fills.
int text_width(const char *text);
// As text_print, into `size` bytes, cut short if need be. Returns the length.
size_t text_escape(char *escaped, size_t size, const char *text);
// The same for a text from malloc, which it takes. The caller frees the result, which is NULL if
// there is no memory.
char *text_make_printable(char *text);
// As a JSON string, with the same characters escaped. Bytes that are not UTF-8 become U+FFFD.
void text_print_json(FILE *stream, const char *text);

// Writes "12 B" or "1.5 GiB", and returns `text`.
const char *text_size(char text[TEXT_SIZE_BYTES], uint64_t bytes);
