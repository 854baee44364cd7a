// What `reduce` and `merge` share: getting a reduction's results, and printing or storing them.
#pragma once

#include "client/cli/work/column.h"
#include "client/cli/work/destination.h"
#include "client/cli/work/report.h"
#include "client/jobs/concat.h"
#include "client/jobs/walk.h"

struct results {
    struct work *work;
    struct reduce_args args;
    // What the arguments' operands are read from, by role.
    struct source operands[ROLE_COUNT];
    struct operand_column columns_read[ROLE_COUNT];
    bool by_column; // labels or weights are a column of the inputs
    bool ranging;   // the histogram's range is to be found from the elements
    struct destination destination;
    size_t joined;       // as in a report
    uint64_t columns;    // of the states that are merged, as in their provenance
    struct grid scalars; // a row for each tensor of the operand in hand
};

// Checks, before any work is done, that -o and --save-state can be written.
bool results_open(struct results *results, size_t input_count);
// Reads the mask, the second input, the weights and the labels. The work has its inputs.
bool results_open_operands(struct results *results);
// Comes last, whether or not it was opened. If `complete`, puts the results' file in place. Returns
// the exit status.
int results_close(struct results *results, bool complete);

enum table_use results_table_use(const struct results *results);

// Prints a visit's results. Scalars of a file's tensors wait for results_flush.
void results_print(struct results *results, const struct visit *visit,
                   const struct outcome *outcome);
bool results_flush(void *context, const struct source *source);

// This and results_flush are a walker's, with the results as its context. It does all that is asked
// for the source's selected tensor.
bool results_tensor(void *context, struct source *source);
// The same for all that a settled concat has taken. `source` stands for the whole, and need
// have only its `path`, `name`, `many` and `home`.
bool results_concat(struct results *results, struct concat *concat, struct source source);
