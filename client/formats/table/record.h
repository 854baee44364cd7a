// Cuts lines into cells. A record is one line, or more where a quoted cell holds line ends.
#pragma once

#include "client/formats/table/cell.h"
#include "client/formats/table/missing.h"

enum {
    SEPARATOR_BLANKS = ' ', // any run of spaces and tabs
    SEPARATOR_NONE = '\n'
};

// Which lines that begin with # are rows, if they have a number among their cells.
enum hash_rows {
    HASH_ROWS_NONE,
    HASH_ROWS_CODES, // those of the table's width whose first cell is a code, as #A18 or #ff0000 is
    HASH_ROWS_ALL
};

struct dialect {
    char separator;
    enum hash_rows hash_rows;
    size_t width; // for those
    const struct missing *missing;
};

// With a dialect, and zeros otherwise, it is ready for use.
struct record {
    const struct dialect *dialect;
    bool hashed;         // it is a row that begins with #
    int64_t line;        // on which it begins
    struct span *cells;  // without quotes and surrounding blanks; valid until the next line is read
    size_t count;        // 0 for a blank line, a comment, or separators alone
    size_t filled;       // the count without the empty cells at the end
    bool hollow;         // it is separators alone
    struct span comment; // what follows the # of a comment line, and otherwise null

    char separator;
    size_t capacity;
    char *unquoted; // the cells of a record that has quotes
    size_t unquoted_size;
    size_t unquoted_capacity;
    bool complete;
    bool overflowed; // there were too many cells for the limit or for memory
};

void record_free(struct record *record);

enum step record_next(struct record *record, struct lines *lines, struct failure *failure);
// Splits one line that has already been read. Returns false if it is no whole record.
bool record_split(struct record *record, struct span line, char separator);

// As cell_classify, but a word that is declared missing is CELL_WORD. Past the last cell it is
// CELL_EMPTY.
enum cell_kind record_classify(const struct record *record, size_t column);
