// Thousands of tensors may fail alike. The first is complained of, and the rest are summed up.
#pragma once

#include <stdbool.h>

// All zeros is none.
struct repeats {
    void *tree;
    struct repeat *first, *last;
};

// Whether a tensor of `subject` has failed for this cause before, apart from its numbers. If so,
// this one is counted.
bool repeats_count(struct repeats *repeats, const char *subject, const char *tensor,
                   const char *cause);
// Complains of those that were counted, and forgets all.
void repeats_sum_up(struct repeats *repeats);
