// The embedded engine's reductions of many tensors. client/lib/embedded.h describes them.
#pragma once

#include "client/lib/embedded.h"

struct foreach *foreach_begin(axf_client *client, const axf_op *ops, size_t op_count,
                              const axf_reduce_options *options, size_t capacity);
enum holding foreach_hold(struct foreach *foreach, const struct own_gpu *memory,
                          const axf_view *view);
bool foreach_add(struct foreach *foreach, const axf_tensor *input, const axf_tensor *other);
bool foreach_launch(struct foreach *foreach);
bool foreach_wait(struct foreach *foreach);
const axf_result *foreach_result(struct foreach *foreach, size_t index);
void foreach_end(struct foreach *foreach);
