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
// The options of a batch that has them, with nothing else set.
axf_batch_options operands_batch(const struct operands *operands);
// Whether the options have any.
bool operands_are_given(const axf_reduce_options *options);

// Makes views that have the input's shape, of all but the input. With `first_row` of 0
// or more, an operand that has the input's rank and several rows gives its rows from there on. They
// must be released even if this fails.
bool operands_fit(struct operands *fitted, const axf_reduce_options *options, const axf_view *input,
                  int64_t first_row, axf_client *client, struct failure *failure);
// The number of rows that one has for joined tensors, or 1 if it repeats along axis 0.
int64_t operand_count_rows(const axf_reduce_options *options, enum role role,
                           const axf_view *input);
// Sets the number of groups from the labels, unless it is given or there are none.
axf_status operands_count_groups(axf_reduce_options *options);
void operands_release(struct operands *operands);
