// Prints what `diff` finds. Text leaves out the tensors that are equal, and JSON has them all.
#pragma once

#include "client/cli/terminal/grid.h"
#include "client/jobs/diff.h"

// X(constant, its name in JSON)
#define VERDICT_LIST(X)       \
    X(EQUAL, "equal")         \
    X(CLOSE, "close")         \
    X(DIFFERENT, "different") \
    X(SHAPE, "shape")         \
    X(ONLY_A, "only_a")       \
    X(ONLY_B, "only_b")

enum verdict {
#define X(constant, name) VERDICT_##constant,
    VERDICT_LIST(X)
#undef X
    VERDICT_COUNT
};

struct side {
    const char *path; // NULL if this side lacks the tensor
    const char *name, *key;
    axf_view view;
};

struct comparison {
    struct side sides[2];
    enum verdict verdict;
    const char *device; // NULL unless the elements were compared, and `findings` is set
    struct diff_findings findings;
};

// Start with all zeros.
struct diff_report {
    struct grid measured, unmatched;
    size_t counts[VERDICT_COUNT];
};

void diff_report_add(struct diff_report *report, const struct comparison *comparison,
                     const char *const operands[2], bool json);
// Prints the text. On a terminal a summary follows, on standard error.
bool diff_report_close(struct diff_report *report, bool whole, bool json);
// Whether there is any finding. Tensors that are close are none.
bool diff_report_differs(const struct diff_report *report);
