// In a namespace of its own, since the library shares a process with others that use CUB.
#define CUB_WRAPPED_NAMESPACE axfold
#define NVTX_DISABLE

#include "kernels/cuda/radix_sort.h"

#include <cub/device/device_radix_sort.cuh>

cudaError_t cuda_radix_sort(sort_pairs pairs[2], void *scratch, size_t *scratch_bytes, int count,
                            int bits, cudaStream_t stream)
{
    using namespace axfold::cub;
    DoubleBuffer<uint32_t> keys(pairs[0].keys, pairs[1].keys);
    DoubleBuffer<uint32_t> values(pairs[0].values, pairs[1].values);
    const cudaError_t error =
        DeviceRadixSort::SortPairs(scratch, *scratch_bytes, keys, values, count, 0, bits, stream);
    pairs[0] = {keys.Current(), values.Current()};
    pairs[1] = {keys.Alternate(), values.Alternate()};
    return error;
}
