// A stable sort of pairs of 32-bit words, by CUB.
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

struct sort_pairs {
    uint32_t *keys;
    uint32_t *values;
};

#ifdef __cplusplus
extern "C" {
#endif
// Sorts `pairs[0]` by the low `bits` of their keys, and swaps it with the spare `pairs[1]` if they
// end up there. Without `scratch` it only says how many bytes of that it needs.
cudaError_t cuda_radix_sort(struct sort_pairs pairs[2], void *scratch, size_t *scratch_bytes,
                            int count, int bits, cudaStream_t stream);
#ifdef __cplusplus
}
#endif
