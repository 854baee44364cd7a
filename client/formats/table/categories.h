// The distinct cells of a table's column, which are numbered as they are met.
#pragma once

#include "client/formats/table/lines.h"

// All zeros has none.
struct categories {
    char **names; // by number
    int64_t count;

    int64_t capacity;
    void *tree; // a search tree of them
};

// Returns the cell's number, or -1 if there is no memory.
int64_t categories_number(struct categories *categories, struct span cell);
// Sorts the names, numbers by value before all others, and renumbers `labels` to match. Negative
// ones stay. It takes no more cells then. Returns false if there is no memory.
bool categories_sort(struct categories *categories, int64_t *labels, int64_t label_count);
void categories_free(struct categories *categories);
