// Orders each tile of one output's elements by the high bits of their labels: their partition,
// whose groups fit a block's table. Tiles stay where they are, since memory takes scattered reads
// far better than scattered writes. The order within a partition varies, which changes no exact
// sum.
#define ELEMENT U64

#include "kernels/cuda/kernels/labels.cuh"
#include "kernels/cuda/kernels/scan.cuh"

namespace
{

static_assert((int)PARTITIONS == BLOCK_THREADS, "a thread looks after each");

template <int SIZE>
__global__ __launch_bounds__(BLOCK_THREADS, PARTITION_BLOCKS) void partition_kernel(
    const __grid_constant__ sum_groups_params params)
{
    __shared__ uint32_t counts[PARTITIONS], starts[PARTITIONS];
    __shared__ unsigned_of<SIZE> elements[PARTITION_TILE];
    __shared__ uint16_t rows[PARTITION_TILE];
    const indexer &indexer = params.indexer;
    const partitioning &partitions = params.partitions;
    const uint32_t own = threadIdx.x, shift = partitions.shift, left_out = params.labels.groups;
    __builtin_assume(indexer.along.divisor == BLOCK_THREADS && indexer.across.divisor == 1);
    const thread_index self(indexer);
    uint32_t *bounds =
        partitions.bounds + (size_t)self.split * indexer.split_steps * (PARTITIONS + 1);
    counts[own] = 0;
    __syncthreads();
    grid_begin(false);

    indexer_take<PARTITION_ITEMS, totals_vector_width(SIZE)>(indexer, self, [&](auto fragment) {
        uint32_t words[PARTITION_ITEMS * SIZE / 4], groups[PARTITION_ITEMS], ranks[PARTITION_ITEMS];
        fragment.template fetch<SIZE>(words, ROLE_INPUT);
        fragment.prefetch(ROLE_INPUT, 1);
        fragment.prefetch(ROLE_LABELS, 1);
        labels_fetch(groups, fragment, params.labels);
        FOR_UNROLLED (int i = 0; i < PARTITION_ITEMS; i++)
            if (groups[i] != left_out)
                ranks[i] = atomicAdd(counts + (groups[i] >> shift), 1);
        __syncthreads();

        const scan<uint32_t> tile = block_scan(counts[own]);
        const uint32_t first =
            fragment.line * indexer.line.extent.divisor + fragment.first - own * indexer.lane_gap;
        counts[own] = 0;
        starts[own] = tile.before;
        bounds[own] = first + tile.before;
        if (own == 0)
            bounds[PARTITIONS] = first + tile.total;
        bounds += PARTITIONS + 1;
        __syncthreads();
        FOR_UNROLLED (int i = 0; i < PARTITION_ITEMS; i++) {
            if (groups[i] == left_out)
                continue;
            const uint32_t place = starts[groups[i] >> shift] + ranks[i];
            elements[place] = words_element<SIZE>(words, i);
            rows[place] = groups[i] & ((1U << shift) - 1);
        }
        __syncthreads();

        _Pragma("unroll 4") for (uint32_t place = own; place < tile.total; place += BLOCK_THREADS)
        {
            ((unsigned_of<SIZE> *)partitions.elements)[first + place] = elements[place];
            partitions.rows[first + place] = rows[place];
        }
    });
}

} // namespace

const void *const cuda_partition_kernels[ELEMENT_SIZES] = {
    (const void *)partition_kernel<1>, (const void *)partition_kernel<2>,
    (const void *)partition_kernel<4>, (const void *)partition_kernel<8>};
