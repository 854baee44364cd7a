// Labels or weights from a table's column: COLUMN of the inputs themselves, FILE:COLUMN, or a file
// of words. Labels are then names, and the groups are the distinct ones in order.
#pragma once

#include "client/cli/work/work.h"
#include "client/formats/table/categories.h"
#include "proto/spec.h"

enum column_kind {
    COLUMN_NONE, // the name is a tensor's
    COLUMN_OF_INPUTS,
    COLUMN_OF_FILE,
};

// All zeros has none.
struct operand_column {
    int64_t *elements; // or as many f64
    int64_t count;
    struct categories categories;
};

// Whether a file, which can be read twice, is a text table.
bool column_is_in_table(const char *path);
// `name` may be NULL. The work has its inputs.
enum column_kind column_recognise(const char *name, const struct work *work);
// Of the role's option. The tensor must be released before the column is freed, even if this fails.
bool column_read(axf_tensor **tensor, struct operand_column *column, enum role role,
                 struct work *work);
void column_free(struct operand_column *column);
