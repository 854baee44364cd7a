// Many small tensors in one launch, for a device on which a launch costs more than they do. They
// need no pipeline, since they are read in place and in one step.
#pragma once

#include "kernels/engine/state.h"

enum {
    SEGMENT_MAX_LENGTH = 1 << 27, // a longer tensor hides the cost of its own launches
    SEGMENTS_MAX_ELEMENTS = 1 << 30,
};

// Whether the spec's operations can take this view as a segment, if all its axes are reduced.
bool view_is_segment(const struct view *view, const struct spec *spec);

// Each is an output. The results are by the spec's operations.
bool segments_reduce(struct device *device, const struct spec *spec, const struct segment *segments,
                     int count, const struct ref *results, struct error *error);
// They follow one another in a state of one axis, from `start` on.
bool segments_add(struct device *device, const struct state *state, const struct segment *segments,
                  int count, int64_t start, struct error *error);
