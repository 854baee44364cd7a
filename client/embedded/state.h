// The embedded engine's calls on running states. client/lib/embedded.h describes them.
#pragma once

#include "client/lib/embedded.h"

struct buffer *embedded_state_open(axf_client *client, const struct spec *spec,
                                   const struct buffer *beside);
bool embedded_state_add(const struct feed *feed, const struct inputs *inputs);
bool embedded_state_finish(axf_result *result, struct buffer *state);
bool embedded_state_save(const axf_tensor *words, struct buffer *state, int part, int64_t first);
bool embedded_state_merge(struct buffer *state, int part, int64_t first, const axf_tensor *words,
                          int64_t index_shift);
