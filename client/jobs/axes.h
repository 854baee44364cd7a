// Axes by their names, such as NetCDF's dimensions.
#pragma once

#include "client/common/failure.h"

enum {
    AXES_TEXT_BYTES = 160
};

// `list` has names or numbers, with commas between them. `names` ends with a NULL, or is NULL.
// Returns how many axes it has found, or -1.
int axes_find(int axes[AXF_MAX_RANK], const char *list, const char *const *names,
              struct failure *failure);
// As in "time,y,x", cut short if need be. Returns `text`.
const char *axes_format(char text[AXES_TEXT_BYTES], const char *const *names);
// Fails if pairing two tensors by place, as NumPy broadcasts, would pair an axis that both have
// with another. `others` is as in "the mask's".
bool axes_check_pairing(const char *const *names, const char *const *model, const char *others,
                        struct failure *failure);
