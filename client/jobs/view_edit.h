// Slicing and reshaping by NumPy's rules. Only the view changes: no element is read or moved.
#pragma once

#include "client/common/failure.h"
#include "client/common/shape.h"

// `slices` is what NumPy takes between brackets: indices, start:stop:step, and one "...".
bool view_edit_slice(axf_view *view, const char *slices, struct failure *failure);
// Finds what would be wrong with them for any view.
bool view_edit_check_slice(const char *slices, struct failure *failure);

// One extent may be -1. Fails where NumPy would have to copy.
bool view_edit_reshape(axf_view *view, int rank, const int64_t *shape, struct failure *failure);

// Gives it a first axis of one element.
bool view_edit_stack(axf_view *view, struct failure *failure);

// Whether the last axis of `view`, which these made from a packed `table`, runs across the table's
// columns while the others keep to them. Its element i then lies in column *first + i * *step.
bool view_edit_columns(int64_t *first, int64_t *step, const axf_view *view, const axf_view *table);
