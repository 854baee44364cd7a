// Reads a table of numbers from text, as people and spreadsheets save it, in bounded memory. The
// layout is settled from the text's start. Whatever contradicts it later is an error that names the
// line: nothing is skipped or guessed in silence.
#pragma once

#include "client/formats/format.h"

enum {
    TABLE_MAX_LINE_BYTES = 64 << 20,
    TABLE_MAX_COLUMNS = 1 << 22
};

struct table;

struct table_source {
    axf_read_function *read; // gives the text from its first byte, until the table is closed
    void *context;
    const char *path; // for remarks
    struct remarks *remarks;
    axf_dtype dtype;     // 0 for f64
    const char *missing; // as in struct input_options
};

// Reads as far as the first rows. `*table` is NULL if this fails.
bool table_open(struct table **table, const struct table_source *source,
                const struct table_options *options, struct failure *failure);
void table_close(struct table *table);

// Packed [rows, columns], or [rows] for one column, with AXF_UNKNOWN_EXTENT rows.
const axf_view *table_view(const struct table *table);
// A name for each of the view's columns, or NULL if the table has no header and all its columns are
// there. They are the table's.
char *const *table_labels(const struct table *table);

// Whether the text so far has had more than a header and rows: a title, or comments.
bool table_has_prose(const struct table *table);

// Stores up to `size` bytes of the elements, and returns how many: 0 at the end, or -1.
ptrdiff_t table_read(void *data, size_t size, struct table *table, struct failure *failure);
