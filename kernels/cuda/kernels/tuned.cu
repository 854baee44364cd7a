// The table of one dtype's tuned kernels. Compiled once for each ELEMENT.
#include "kernels/cuda/kernels/merge.cuh"
#include "kernels/cuda/kernels/rows.cuh"
#include "kernels/cuda/kernels/short.cuh"
#include "kernels/cuda/kernels/tiles.cuh"

const cuda_kernels JOIN(cuda_kernels_, ELEMENT)[ACCUMULATOR_COUNT] = {
#define X(name, words)                                                                  \
    {(const void *)rows_kernel<name##_accumulator>,                                     \
     {(const void *)tiles_kernel<name##_accumulator, 1>,                                \
      (const void *)tiles_kernel<name##_accumulator, tile_width(ELEMENT_BYTES, words)>, \
      (const void *)short_kernel<name##_accumulator>},                                  \
     (const void *)merge_kernel<name##_accumulator>},
    ACCUMULATOR_LIST(X)
#undef X
};
