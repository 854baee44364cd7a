// The arguments of axf_reduce but for the input, with the names that users gave the operations.
// With an input's view they make a spec, which says all about the results.
#pragma once

#include "client/common/shape.h"
#include "client/jobs/op_names.h"
#include "client/jobs/operands.h"
#include "client/lib/tensor.h"
#include "kernels/ops/edges.h"

// It must not move, since its options point into it.
struct reduce_args {
    size_t count;
    axf_op ops[SPEC_MAX_OPS];
    double parameters[SPEC_MAX_OPS];
    char names[SPEC_MAX_OPS][OP_NAME_BYTES];
    int axes[AXF_MAX_RANK];
    axf_reduce_options options;
    const char *const *groups; // a name for each, or NULL
};

// A reduction's results, packed in host memory that it does not own.
struct outcome {
    axf_view input;
    const char *device;
    axf_view views[SPEC_MAX_OPS];
    const void *data[SPEC_MAX_OPS];
};

// Of no operations yet. The options, which may be NULL, are copied with their axes.
void args_init(struct reduce_args *args, const axf_reduce_options *options);
// With a NULL name it takes the usual one.
bool args_add(struct reduce_args *args, axf_op op, double parameter, const char *name,
              struct failure *failure);
// Those of any of its operations.
unsigned args_traits(const struct reduce_args *args);
// Finds what would be wrong with them for any input.
bool args_check(const struct reduce_args *args, struct failure *failure);

// A bit for each axis of the input that the results have.
bool args_kept(unsigned *kept, const struct reduce_args *args, int rank, struct failure *failure);
// It is not checked.
struct spec args_spec(const struct reduce_args *args, const axf_view *input, unsigned kept);
// The packed view of the index-th result.
bool args_view(axf_view *view, const struct reduce_args *args, size_t index, const axf_view *input,
               unsigned kept, struct failure *failure);
// The bytes of all the results for one element of the kept axes.
int64_t args_width(const struct reduce_args *args, axf_dtype input);
struct edges args_edges(const struct reduce_args *args, axf_dtype input);

void outcome_read(struct outcome *outcome, const axf_result *result, const axf_view *input);
// An element of the index-th result.
long double result_number(const axf_result *result, size_t index, int64_t place);
