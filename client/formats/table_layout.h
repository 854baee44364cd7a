// How a text table is laid out, as its start shows.
#pragma once

#include "client/formats/table_record.h"

struct layout {
    char separator;
    size_t width;       // columns, without empty ones at the end
    char **names;       // one for each column, or NULL without a header
    struct place start; // past the header and whatever else precedes the data
};

// Leaves the lines held. The layout must be freed even if this fails. `decimal` is the mark that
// the user gave, or 0.
bool layout_find(struct layout *layout, struct lines *lines, char decimal, struct failure *failure);
void layout_free(struct layout *layout);

// The separator that makes the most of the held text into numbers, or that a first line of Excel's
// "sep=;" names. Leaves the lines at the start, or past that line.
char separator_find(struct lines *lines, struct record *record, char decimal);

// The columns that `choice` picks, in its order, as an array to free.
bool columns_pick(size_t **picked, size_t *count, const struct layout *layout, const char *choice,
                  struct failure *failure);
