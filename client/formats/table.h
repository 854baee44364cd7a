// Reads a table of numbers from text, as people and spreadsheets save it, in bounded memory. The
// layout is settled from the text's start. Whatever contradicts it later is an error that names the
// line: nothing is skipped or guessed in silence.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

enum {
    TABLE_MAX_LINE_BYTES = 64 << 20,
    TABLE_MAX_COLUMNS = 1 << 22
};

struct table;

struct table_options {
    axf_dtype dtype;     // 0 for f64
    const char *columns; // names, numbers from 0 and ranges such as 2:5, with commas; NULL for all
    char decimal;        // '.' or ','; 0 to tell from the text
};

// Whether a file's first bytes, however few, could begin a text.
bool table_recognise(const unsigned char *head, size_t size);

// Reads as far as the first rows. `read` gives the text from its first byte, and is called until
// the table is closed. `*table` is NULL if this fails.
bool table_open(struct table **table, axf_read_function *read, void *context,
                const struct table_options *options, struct failure *failure);
void table_close(struct table *table);

// Packed [rows, columns], or [rows] for one column, with AXF_UNKNOWN_EXTENT rows.
const axf_view *table_view(const struct table *table);
// A name for each of the view's columns, or NULL if the table has no header. They are the table's.
char *const *table_labels(const struct table *table);

// The first line so far that was passed over as a spreadsheet's padding, though it may be a row of
// NaNs: separators alone, just above the first row or below the last. 0 if there is none.
int64_t table_padding_line(const struct table *table);

// Stores up to `size` bytes of the elements, and returns how many: 0 at the end, or -1.
ptrdiff_t table_read(void *data, size_t size, struct table *table, struct failure *failure);
