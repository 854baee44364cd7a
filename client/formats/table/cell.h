// What one cell of a text table says.
#pragma once

#include "client/common/number.h"
#include "client/formats/table/lines.h"

#include <string.h>

enum cell_kind {
    CELL_EMPTY,
    CELL_NUMBER,  // with either decimal mark
    CELL_WORD,    // that stands for a value, such as NA, inf or true
    CELL_NUMERAL, // begins as a number does, but is none: a date, 12 kg, $5
    CELL_TEXT,
    CELL_KINDS
};

// What is known of a table's decimal mark.
struct decimal_mark {
    char mark;    // 0 until a cell needs one
    bool certain; // the other mark may then group thousands
};

enum {
    CELL_SHOWN_BYTES = 64
};

enum cell_kind cell_classify(struct span cell);
// Its value, with either decimal mark, if it is a number.
bool cell_number(double *value, struct span cell);
// Whether it has a point or a comma.
bool cell_has_mark(struct span cell);
// Whether it spells out a whole number of 64 bits that is not `value`.
bool cell_is_rounded(struct span cell, double value, char mark);
// Whether what follows its first character is a code such as A18, or a colour such as ffffff.
bool cell_is_code(struct span cell);
// The only decimal mark with which the cell is a number, or 0.
char cell_mark(struct span cell);
// Whatever the letters' case.
bool cell_is(struct span cell, const char *word);
// The cell's start, for a message.
const char *cell_show(char shown[CELL_SHOWN_BYTES], struct span cell);

// Settles the decimal mark if this is the first cell to need it. The cause of a failure is worded
// to follow the cell's text.
bool cell_read(void *element, axf_dtype dtype, struct span cell, struct decimal_mark *decimal,
               char separator, struct failure *failure);

// Whether the # begins a comment, and not a spreadsheet's error such as #N/A or #DIV/0!.
bool hash_begins_comment(const char *hash, const char *end);

static inline bool cells_are_equal(struct span a, struct span b)
{
    return a.end - a.begin == b.end - b.begin &&
           memcmp(a.begin, b.begin, (size_t)(a.end - a.begin)) == 0;
}
