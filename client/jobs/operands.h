// The tensors that a reduction reads, by role. Whatever is done to the input's shape is done to
// all.
#pragma once

#include "client/common/failure.h"
#include "proto/spec.h"

struct operands {
    axf_tensor *of[ROLE_COUNT]; // NULL for a role that is not taken
};

// `input` may be NULL.
struct operands operands_of(axf_tensor *input, const axf_reduce_options *options);
// Puts all but the input into the options.
void operands_give(axf_reduce_options *options, const struct operands *operands);
// Whether the options have any.
bool operands_are_given(const axf_reduce_options *options);

// Makes views that are broadcast to the input's shape, of all but the input. With `first_row` of 0
// or more, an operand that has the input's rank and several rows gives its rows from there on. They
// must be released even if this fails.
bool operands_fit(struct operands *fitted, const axf_reduce_options *options, const axf_view *input,
                  int64_t first_row, axf_client *client, struct failure *failure);
// The number of rows of one that has the input's rank, or else 1.
int64_t operand_count_rows(const axf_tensor *operand, int64_t rank);
void operands_release(struct operands *operands);
