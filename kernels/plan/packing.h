// Packing brings a plan's bytes from where they lie into a small buffer, as equal runs laid end to
// end. A run takes the gaps between its elements along, where that is cheaper than skipping them.
#pragma once

#include "kernels/plan/plan.h"

// Rows that lie anywhere in host memory, and are read as if they were laid end to end.
struct row_list {
    const char *const *rows;
    int64_t row_bytes;
};

// Host memory. Where `data` is NULL it is the listed rows, or else the file `descriptor`.
struct source {
    const void *data;
    int descriptor;
    const struct row_list *list;
};

struct packing {
    struct plan packed; // the same elements in the buffer, at offset 0 and in their own byte order
    int run_rank;       // the first axes of the plan, which lie within one run
    int64_t run_bytes;
    int64_t bytes; // of all runs
};

// A run spans gaps of up to `gap` bytes, and no stride that would misalign an element.
void packing_plan(struct packing *packing, const struct plan *plan, int64_t gap);

// Fills bytes [begin, end) of the packed buffer into `into`, which takes end - begin bytes. Threads
// may fill ranges side by side. Returns 0 or an errno, ENODATA for a file that ends early.
int packing_read(void *into, const struct packing *packing, const struct plan *plan,
                 const struct source *source, int64_t begin, int64_t end);
