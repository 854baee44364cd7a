// Comparing two inputs, a and b: which of their tensors belong together, and how far each pair is
// apart. b is the reference, to which relative figures and tolerances refer.
#pragma once

#include "client/formats/input.h"
#include "client/jobs/reduce_args.h"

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

bool diff_shapes_agree(const axf_view *a, const axf_view *b);
// Fails if two tables of `count` columns have a name in different places. Either may be NULL.
bool diff_labels_check(const char *const *a, const char *const *b, int64_t count,
                       struct failure *failure);
// As axf_reduce, for tensors whose shapes agree. Of the options it takes the device, the mask and
// the tolerances.
axf_status diff_start(axf_result **result, axf_tensor *a, axf_tensor *b,
                      const axf_reduce_options *options, axf_request **request);
void diff_findings_read(struct diff_findings *findings, const axf_view *view,
                        const axf_result *result);
