// How a text table is laid out, as its start shows.
#pragma once

#include "client/formats/table/record.h"

// Where the rows become all alike, after some that are not like them.
struct body {
    int64_t line;       // 0 if there is no such place
    int64_t names_line; // of words just above it, where no header was found; or 0
    size_t width;
    char nodata[CELL_SHOWN_BYTES]; // what an ESRI grid's head gives for missing values
};

struct layout {
    struct dialect dialect;
    size_t width;       // columns, without empty ones at the end
    char **names;       // one for each column, or NULL without a header
    struct place start; // past the header and whatever else precedes the data
    bool row_names;     // the first column has them, and no name in the header, as R writes it
    bool indexed;       // the first column's name is empty, as that of pandas' index is
    bool commented;     // the header is a comment
    bool titled;        // more than a header precedes the data
    int64_t open_line;  // a first row that ends with a separator, where there is no header; or 0
    int64_t rule_line;  // a row of lone dashes that was taken for no data; or 0
    struct body body;
};

// Leaves the lines held. The layout must not move, and must be freed even if this fails.
bool layout_find(struct layout *layout, struct lines *lines, const struct missing *missing,
                 const struct table_options *options, struct failure *failure);
void layout_free(struct layout *layout);
// Adds the way round to a failure at this line, if it may lie above the data.
void layout_advise(const struct layout *layout, int64_t line, struct failure *failure);
// Sets the names. A column that has none in `header`, which may be NULL, goes by its number.
bool layout_name_columns(struct layout *layout, const struct record *header,
                         struct failure *failure);

// The columns that `choice` picks, in its order. `picked` has room for all. `option` names the
// choice in a message, or is NULL for {columns}.
bool columns_pick(size_t *picked, size_t *count, const struct layout *layout, const char *choice,
                  const char *option, struct failure *failure);
