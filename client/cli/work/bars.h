// A histogram as text: a line for each bin with its edges and its count, and on a terminal a bar.
#pragma once

#include "client/common/number.h"
#include "kernels/ops/edges.h"

bool bars_are_wanted(void);
// The view's last axis is the bins. Where there are others, each histogram stands under its
// coordinates, or under the name of its column or group if `labels` is not NULL.
void bars_print(const struct edges *edges, const axf_view *view, const void *counts,
                const char *const *labels, const char *indent);
// In full, as a number of the edges' dtype. Returns the length.
int edge_format(char text[NUMBER_BYTES], const struct edges *edges, int64_t index);
