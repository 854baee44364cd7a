// A launch's plan and operands, as the kernels take them.
#pragma once

#include "kernels/opencl/launch.h"
#include "kernels/opencl/params.h"

struct chunk {
    struct stream *stream;
    struct ref refs[CHUNK_REFS];
    int64_t slices;
    int64_t length;    // of a slice, on average
    int64_t line;      // the extent along which elements can be taken in batches, or 1
    bool lanes_adjoin; // a slice's elements lie nearer to each other than the slices do
};

// Queues what its kernels need first, the sort by label included. It lasts until the next one.
void chunk_open(struct chunk *chunk, struct stream *stream, const struct launch *launch);

// Shares out `count` slices of so many units each. A lane should take several.
struct spread spread_choose(const struct chunk *chunk, int64_t count, int64_t units,
                            int64_t max_splits);
// The work-items of one split.
int64_t spread_items(const struct spread *spread);

// Gives the places of the order and of the starts: see kernels/sort.cl.
void chunk_sort(struct ref sorted[2], const struct chunk *chunk, const struct launch *launch,
                const struct chunk_walk *walk);

// These queue the launches of their kinds.
void opencl_reduce(const struct chunk *chunk, const struct launch *launch);
void opencl_merge(struct stream *stream, const struct word_arguments *words);
