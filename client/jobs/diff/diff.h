// Comparing two inputs, a and b: which of their tensors belong together, and how far each pair is
// apart. b is the reference, to which relative figures and tolerances refer.
#pragma once

#include "client/jobs/reduce_args.h"
#include "client/jobs/source.h"

#define DIFF_ABSENT SIZE_MAX

struct diff_pair {
    size_t indices[2]; // in a and in b; one may be DIFF_ABSENT
};

// The option `every` for one side. Beside anything but a folder, a folder stands for its one
// checkpoint. `other` is NULL if it is no path.
bool diff_takes_every(const char *path, const char *other);

// Pairs tensors by name, in an order in which they can be read: a's, unless only b is a pipe. Those
// that the other has alone come last. An input that is not `many`, which may be a zeroed one, holds
// one tensor, and that is paired with any other single tensor. What is left out becomes a remark.
// The caller frees *pairs.
bool diff_pair_up(struct diff_pair **pairs, size_t *count, struct input *a, struct input *b,
                  struct failure *failure);

enum diff_measure {
    DIFF_MAX_ABS,
    DIFF_MAX_REL,
    DIFF_REL_L2,
    DIFF_COSINE,
    DIFF_MEASURES
};

// Those of the measures, and then two for the mismatches.
extern const axf_op diff_ops[DIFF_MEASURES + 2];

struct diff_findings {
    double measures[DIFF_MEASURES];
    int64_t mismatches;
    int64_t first[AXF_MAX_RANK]; // if there are any: the coordinates of the first, in C order
};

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

struct diff_side {
    const char *path; // NULL if this side lacks the tensor
    const char *name, *key;
    axf_view view;
};

struct comparison {
    struct diff_side sides[2];
    enum verdict verdict;
    char device[DEVICE_NAME_BYTES]; // empty unless the elements were compared, for `findings`
    struct diff_findings findings;
};

struct diff {
    struct source *sources[2];  // of one job
    axf_reduce_options options; // of which it takes the device, the mask and the tolerances
    // Takes each pair that has a verdict, in order.
    bool (*report)(void *context, const struct comparison *comparison);
    void *context;
    // All the tensors are the process's own and there is no mask, so one wait will do for them all.
    bool together;
};

const char *verdict_name(int verdict);
// Fails if two tables of `count` columns have a name in different places. Either may be NULL.
bool diff_labels_check(const char *const *a, const char *const *b, int64_t count,
                       struct failure *failure);
// A pair that cannot be read has no verdict, and the rest go on. Returns whether all have one.
bool diff_compare(const struct diff *diff, const struct diff_pair *pairs, size_t count);
// The same for the pairs that diff_pair_up finds.
bool diff_run(const struct diff *diff);
