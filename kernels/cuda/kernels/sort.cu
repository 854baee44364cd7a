// The steps around the sort of a chunk's positions by label: their keys before it, and after it the
// lists that kernels read. Each label is read once, so one that changes cannot move a write.
#define ELEMENT U64

#include "kernels/cuda/kernels/indexer.cuh"

namespace
{

__global__ void sort_keys_kernel(const __grid_constant__ sort_params params)
{
    grid_begin(false);
    const indexer &positions = params.positions;
    const uint32_t position = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (position >= positions.outputs)
        return;
    const spot spot = output_spot(positions, position);
    const form form = form_of(params.label_dtype);
    const uint64_t bits =
        bits_load(positions.data[ROLE_LABELS] + spot.offsets[ROLE_LABELS], 0, form.bits / 8);
    const uint64_t label = form.kind == KIND_BOOL ? bits != 0 : bits;
    const bool negative = form.kind == KIND_SIGNED && bits & form_sign(form);
    if (!negative && label >= params.groups)
        *params.label_too_large = 1;
    params.keys[position] =
        negative || label >= params.groups ? params.key_count : (uint32_t)(spot.steps + label);
    params.order[position] = position;
}

// A thread for each place in the list, and for each key and one more.
__global__ void sort_lists_kernel(const __grid_constant__ sort_params params)
{
    grid_begin(false);
    const uint32_t own = blockIdx.x * BLOCK_THREADS + threadIdx.x, count = params.positions.outputs;
    if (own < count) {
        const spot spot = output_spot(params.positions, params.order[own]);
        FOR_UNROLLED (int role = 0; role < ELEMENT_ROLES; role++)
            if (params.offsets[role])
                params.offsets[role][own] = spot.offsets[role];
        if (params.indices)
            params.indices[own] = (int32_t)spot.steps;
    }
    if (own <= params.key_count) {
        uint32_t start = 0;
        for (uint32_t left = count + 1; left > 1; left -= left / 2)
            start += params.keys[start + left / 2 - 1] < own ? left / 2 : 0;
        params.starts[own] = start;
    }
}

__global__ void reindex_kernel(const reindex_params params)
{
    grid_begin(false);
    const uint32_t own = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    if (own < params.count && params.words[own] != INT64_MAX)
        params.words[own] =
            params.first_index + (params.indices ? params.indices[params.words[own]] : 0);
}

} // namespace

const void *const cuda_sort_keys_kernel = (const void *)sort_keys_kernel;
const void *const cuda_sort_lists_kernel = (const void *)sort_lists_kernel;
const void *const cuda_reindex_kernel = (const void *)reindex_kernel;
