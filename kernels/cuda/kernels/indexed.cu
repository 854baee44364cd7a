// The table of one dtype's indexed kernels. Compiled once for each ELEMENT.
#include "kernels/cuda/kernels/count.cuh"
#include "kernels/cuda/kernels/masked.cuh"
#include "kernels/cuda/kernels/select.cuh"
#include "kernels/cuda/kernels/sum_groups.cuh"
#include "kernels/cuda/kernels/top_scan.cuh"

#define MASKED(name, words) (const void *)masked_kernel<name##_accumulator>,
#define GROUPED(name, words) (const void *)grouped_kernel<name##_accumulator>,
#define COUNTS(kind)                                                                \
    {                                                                               \
        count_kernel_if_needed<kind, false>(), count_kernel_if_needed<kind, true>() \
    }

const indexed_kernels JOIN(indexed_kernels_, ELEMENT) = {
    {ACCUMULATOR_LIST(MASKED)},
    {ACCUMULATOR_LIST(GROUPED)},
    {COUNTS(COUNT_EDGES), COUNTS(COUNT_LISTED), COUNTS(COUNT_FIRST_DIGIT),
     COUNTS(COUNT_LATER_DIGIT), COUNTS(COUNT_ROUNDED)},
    (const void *)select_kernel,
    (const void *)sum_groups_kernel,
    (const void *)sum_partitions_kernel,
    (const void *)top_scan_kernel<WARP_THREADS, true>,
    {(const void *)top_scan_kernel<WARP_THREADS>, (const void *)top_scan_kernel<BLOCK_THREADS>}};
