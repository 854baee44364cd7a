// The views by which the elements of a pair meet, where the two files order them differently. They
// keep a's C order, so a flat index is still one of a's.
#pragma once

#include "client/jobs/source.h"

struct alignment {
    axf_view views[2];
    bool transposed; // b's last two axes are swapped
    bool regrouped;  // they have other shapes than a's
};

// Of the two selected tensors. Returns how many there are to try: none if their shapes do not fit,
// and two for a square matrix that may be transposed.
int alignments_list(struct alignment alignments[2], struct source *const sources[2],
                    bool transposes);
