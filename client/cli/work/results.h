// What `reduce` and `merge` share: getting a question's results, and printing or storing them.
#pragma once

#include "client/cli/terminal/report.h"
#include "client/cli/work/destination.h"
#include "client/cli/work/walk.h"
#include "client/jobs/concat.h"

struct answer {
    struct work *work;
    struct question question;
    bool ranging; // the histogram's range is to be found from the elements
    struct destination destination;
    bool among_inputs;
    size_t joined;       // as in a report
    uint64_t columns;    // of the states that are merged, as in their provenance
    struct grid scalars; // a row for each tensor of the operand in hand
};

// Checks, before any work is done, that -o and --save-state can be written.
bool answer_open(struct answer *answer, size_t input_count);
// Comes last, whether or not it was opened. If `complete`, puts the results' file in place. Returns
// the exit status.
int answer_close(struct answer *answer, bool complete);

enum table_use answer_table_use(const struct answer *answer);

// Prints a visit's results. Scalars of a file's tensors wait for answer_flush.
void answer_print(struct answer *answer, const struct visit *visit, const struct outcome *outcome);
bool answer_flush(struct answer *answer, const struct source *source);

// Does all that is asked for the source's selected tensor.
bool answer_tensor(struct answer *answer, struct source *source);
// The same for all that a settled concat has taken. `first` lends the whole its `path`, `name`
// and `many`.
bool answer_concat(struct answer *answer, struct concat *concat, const struct source *first);
