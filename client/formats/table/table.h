// Reads a table of numbers from text, as people and spreadsheets save it, in bounded memory. The
// layout is settled from the text's start. Whatever contradicts it later is an error that names the
// line: nothing is skipped or guessed in silence.
#pragma once

#include "client/formats/remark.h"

enum {
    TABLE_MAX_LINE_BYTES = 64 << 20,
    TABLE_MAX_COLUMNS = 1 << 22,
    TABLE_MAX_FOOTER = 10000
};

struct table;

enum table_header {
    TABLE_HEADER_AUTO,
    TABLE_HEADER_YES,
    TABLE_HEADER_NO
};

// What the table is read for, which says what may be left out unless `columns` is given.
enum table_use {
    TABLE_WHOLE,     // nothing
    TABLE_BY_COLUMN, // columns of text
    TABLE_POOLED     // an index; and columns of text, if that leaves just one
};

// What the user says of a table. Zero is every field's default.
struct table_options {
    const char *columns; // names, numbers from 0 and ranges such as 2:5, with commas; NULL for all
    int64_t skip_rows;   // lines at the start
    int64_t skip_footer; // lines at the end, apart from blank ones
    enum table_header header;
    enum table_use use;
    char decimal;      // '.' or ','; 0 to tell from the text
    bool summary_kept; // rows that are headed as a total or a mean is are data
    bool rounded;      // even without a dtype, a whole number may be rounded to f64
};

struct table_source {
    axf_read_function *read; // gives the text from its first byte, until the table is closed
    void *context;
    const char *path; // for remarks
    struct remarks *remarks;
    axf_dtype dtype;     // 0 for f64
    const char *missing; // as in struct input_options
};

// For a reduction with these options.
enum table_use table_use_of(const axf_reduce_options *options);

// Whether a file's first bytes, however few, could begin a text.
bool table_recognise(const unsigned char *head, size_t size);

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
