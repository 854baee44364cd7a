// Gives a state a batch whose rows have any number of leading axes, such as a model's activations
// of shape [batch, sequence, channels] for a state of [rows, channels].
#pragma once

#include "client/jobs/operands.h"

// The rows go in C order. The operands are broadcast to the input's shape. `origin` is as in
// axf_batch_options.
bool rows_feed(axf_state *state, const struct operands *batch, const int64_t *origin,
               struct failure *failure);
