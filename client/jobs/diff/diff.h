// Comparing two inputs, a and b: which of their tensors belong together, and how far each pair is
// apart. b is the reference, to which relative figures and tolerances refer.
#pragma once

#include "client/jobs/diff/pairs.h"
#include "client/jobs/reduce_args.h"
#include "client/jobs/sheets/sheet.h"

// The option `every` for one side. Beside anything but a folder, a folder stands for its one
// checkpoint. `other` is NULL if it is no path.
bool diff_takes_every(const char *path, const char *other);

enum diff_measure {
    DIFF_MAX_ABS,
    DIFF_MAX_REL,
    DIFF_REL_L2,
    DIFF_COSINE,
    DIFF_MEASURES
};

// Those of the measures come first.
extern const axf_op diff_ops[];

struct diff_findings {
    double measures[DIFF_MEASURES];
    double error, reference; // the L2 norms of a - b and of b
    int64_t mismatches;
    int64_t first[AXF_MAX_RANK]; // if there are any: the coordinates of the first, in C order
};

// X(constant, its name in JSON). From DIFFERENT on they are failures. RENAMED would be EQUAL or
// CLOSE, but for a prefix that nobody has owned up to.
#define VERDICT_LIST(X)       \
    X(EQUAL, "equal")         \
    X(CLOSE, "close")         \
    X(DIFFERENT, "different") \
    X(RENAMED, "renamed")     \
    X(SHAPE, "shape")         \
    X(ONLY_A, "only_a")       \
    X(ONLY_B, "only_b")

enum verdict {
#define X(constant, name) VERDICT_##constant,
    VERDICT_LIST(X)
#undef X
    VERDICT_COUNT
};

struct diff_side {
    const char *path; // NULL if this side lacks the tensor
    const char *name, *key, *encoding;
    axf_view view;
};

struct comparison {
    struct diff_side sides[2];
    enum verdict verdict;
    char device[DEVICE_NAME_BYTES]; // empty unless the elements were compared, for `findings`
    struct diff_findings findings;
    bool transposed; // b's last two axes were swapped
};

// Of all the pairs. All zeros is that of none.
struct diff_total {
    size_t verdicts[VERDICT_COUNT];
    size_t compared;
    int64_t elements, mismatches;
    bool counters; // there are some, which count only in the mismatches
    double max_abs, max_rel;
    long double errors, references; // sums of squares
};

struct diff {
    struct source *sources[2];  // of one job
    axf_reduce_options options; // of which it takes the device, the mask and the tolerances
    struct pairing pairing;
    const char *const *mask_axes; // their names, as in a source; or NULL
    bool transposes;              // where that fits better
    // These keep pairs from `report` and the sheet, though not from the total.
    bool only_failures, only_unequal;
    struct picturing picturing;
    // May be NULL. Takes each pair that has a verdict, in the order of the rows that the job's
    // sheet gets, if it has one.
    bool (*report)(void *context, const struct comparison *comparison);
    void *context;
    // All the tensors are the process's own and there is no mask, so one wait will do for them all.
    bool together;
    struct diff_total total; // starts as zeros
};

const char *verdict_name(int verdict);
// Fails if two tables of `count` columns have a name in different places. Either may be NULL.
bool diff_labels_check(const char *const *a, const char *const *b, int64_t count,
                       struct failure *failure);
// A pair that cannot be read has no verdict, and the rest go on. Returns whether all have one.
bool diff_compare(struct diff *diff, const struct diff_pair *pairs, size_t count);
// The same for the pairs that diff_pair_up finds.
bool diff_run(struct diff *diff);

// ---- total.c

enum diff_column {
    COLUMN_MEASURES = COLUMN_OWN, // DIFF_MEASURES of them
    COLUMN_MISMATCHES = COLUMN_MEASURES + DIFF_MEASURES,
    COLUMN_FIRST,
    COLUMN_VERDICT,
    COLUMN_NOTE,
    DIFF_COLUMNS
};

extern const struct sheet_kind diff_sheet;

// What a pair's tensors are to their checkpoints.
struct pair_roles {
    const void *model; // as in struct source
    bool counter, tied;
};

void diff_total_add(struct diff_total *total, const struct comparison *comparison,
                    struct pair_roles roles);
double diff_total_error(const struct diff_total *total);
size_t diff_total_failures(const struct diff_total *total);
// These give the job's sheet a row. The first takes the distribution, even if it fails.
bool diff_row_add(const struct diff *diff, const struct comparison *comparison,
                  struct pair_roles roles, struct distribution *distribution);
bool diff_row_add_total(const struct diff *diff, bool whole);
