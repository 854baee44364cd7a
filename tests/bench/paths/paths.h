// The parts of axfold-bench-paths. Each times one way to and from the kernels beside a baseline of
// the same run, and checks every result.
#pragma once

#include "tests/bench/common/common.h"

struct run {
    struct daemon daemon;
    int64_t shrink; // divides the sizes of 1 GiB and more
};

void part_link(struct run *run);
void part_opencl_link(struct run *run);
void part_file(struct run *run);
void part_auto(struct run *run);
void part_gpu_latency(struct run *run);
void part_cpu_latency(struct run *run);
void part_clients(struct run *run);
void part_memory(struct run *run);

// Of cudaMemcpy between pinned memory and the first GPU, in bytes a second.
struct link_rates {
    double upload, download;
};

struct link_rates pinned_rates(int64_t bytes);
