// The table of one dtype's indexed kernels. Compiled once for each ELEMENT.
#include "kernels/cuda/kernels/count.cuh"
#include "kernels/cuda/kernels/masked.cuh"
#include "kernels/cuda/kernels/select.cuh"

#define MASKED(name, words) (const void *)masked_kernel<name##_accumulator>,
#define COUNTS(kind)                                                                \
    {                                                                               \
        count_kernel_if_needed<kind, false>(), count_kernel_if_needed<kind, true>() \
    }

const indexed_kernels JOIN(indexed_kernels_, ELEMENT) = {
    {ACCUMULATOR_LIST(MASKED)},
    {COUNTS(COUNT_EDGES), COUNTS(COUNT_LISTED), COUNTS(COUNT_FIRST_DIGIT),
     COUNTS(COUNT_LATER_DIGIT), COUNTS(COUNT_ROUNDED)},
    (const void *)select_kernel};
