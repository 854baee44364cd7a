// The first rows of a text, from which its layout is told.
#pragma once

#include "client/formats/table/record.h"

struct row {
    struct place place;
    struct place gap; // where the blank lines and comments above it begin
    size_t count;
    size_t filled;
    size_t kinds[CELL_KINDS];
    uint64_t pattern;    // a hash of its width, and of which cells are no values
    enum cell_kind lead; // of the first cell that is not empty
    bool after_blank;
    bool quoted;
    struct span comment; // on the line above
};

struct sample {
    struct lines *lines;
    struct dialect *dialect;
    struct record record, other; // for row_load
    struct row *rows;
    size_t count;
    size_t valued; // rows that have values
};

// Holds the lines, and finds the dialect's separator. It may be taken again. `decimal` is the mark
// that the user gave, or 0.
bool sample_take(struct sample *sample, char decimal, struct failure *failure);
void sample_free(struct sample *sample);

// Splits a row into one of the sample's records, and returns that.
const struct record *row_load(struct record *record, struct sample *sample, size_t index);
bool row_has_values(const struct row *row);
// Whether the two are as wide, but for empty cells at the end.
bool row_fits(const struct row *row, const struct row *other);

// ---- separator.c

// Sets the separator that makes the most of the held text into numbers, or that a first line of
// Excel's "sep=;" names. Leaves the lines at the start, or past that line.
void separator_find(struct dialect *dialect, struct lines *lines, struct record *record,
                    char decimal);

// ---- header.c

enum row_role {
    ROLE_DATA,
    ROLE_NAMES,
    ROLE_UNITS, // or a rule of dashes
    ROLE_UNCLEAR
};

// Of a row without values, to judge by the first row that has some.
enum row_role words_judge(struct sample *sample, size_t index, size_t values, bool under_header);
// Of the first row with values, where no header of words stands above it. Never ROLE_UNITS.
enum row_role numbers_judge(struct sample *sample, size_t index);
