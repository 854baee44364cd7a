// What follows from a view alone.
#pragma once

#include "client/include/axfold.h"
#include "proto/view.h"

#include <stdbool.h>

bool dtype_is_float(axf_dtype dtype);
int64_t view_count_elements(const axf_view *view);
// The bytes of a view's elements.
uint64_t packed_bytes(const axf_view *view);
// The bytes that hold them: from 0 to 0 for an empty view, and to INT64_MAX for an unknown extent.
struct byte_range view_reach(const axf_view *view);
// The coordinates of the element with this index in C order.
void view_locate(int64_t coordinates[AXF_MAX_RANK], const axf_view *view, int64_t index);

enum {
    SHAPE_TEXT_BYTES = AXF_MAX_RANK * sizeof "-9223372036854775808" + sizeof "[]"
};

// Writes a shape or coordinates as "[2,3]", and returns `text`. A first extent that is unknown is
// "?".
const char *shape_format(char text[SHAPE_TEXT_BYTES], const int64_t *numbers, int64_t count);
