// Axes by their names, such as NetCDF's dimensions.
#pragma once

#include "client/common/failure.h"

// `list` has names or numbers, with commas between them. `names` ends with a NULL, or is NULL.
// Returns how many axes it has found, or -1.
int axes_find(int axes[AXF_MAX_RANK], const char *list, const char *const *names,
              struct failure *failure);
