// One kernel serves every copy. Neighbouring threads take neighbouring elements of the first axis.
extern "C" {
#include "kernels/plan/plan.h"
}

#include "kernels/cuda/copy.h"

namespace
{

constexpr uint32_t block_threads = 256;
constexpr uint32_t thread_elements = 4; // loads in flight for each thread
constexpr uint32_t block_elements = block_threads * thread_elements;

struct copy_layout {
    uint32_t elements;
    int rank;     // at least 1
    bool aligned; // every element, on both sides
    bool swapped;
    uint32_t extents[VIEW_MAX_RANK];
    int64_t strides[VIEW_MAX_RANK];
    int64_t steps[VIEW_MAX_RANK];
};

template <typename Element> __device__ Element element_load(const uint8_t *from, bool aligned)
{
    if (aligned)
        return *reinterpret_cast<const Element *>(from);
    Element value = 0;
    for (unsigned byte = 0; byte < sizeof(Element); byte++)
        value |= Element(from[byte]) << 8 * byte;
    return value;
}

template <typename Element> __device__ void element_store(uint8_t *to, Element value, bool aligned)
{
    if (aligned)
        *reinterpret_cast<Element *>(to) = value;
    else
        for (unsigned byte = 0; byte < sizeof(Element); byte++)
            to[byte] = uint8_t(value >> 8 * byte);
}

template <typename Element> __device__ Element element_swap(Element value)
{
    Element swapped = 0;
    for (unsigned byte = 0; byte < sizeof(Element); byte++)
        swapped |= Element(uint8_t(value >> 8 * byte)) << 8 * (sizeof(Element) - 1 - byte);
    return swapped;
}

template <typename Element>
__global__ void __launch_bounds__(block_threads)
    copy_kernel(uint8_t *destination, const uint8_t *source, const copy_layout layout)
{
    uint32_t first = blockIdx.x * block_elements + threadIdx.x;
    Element values[thread_elements];
    int64_t places[thread_elements];

#pragma unroll
    for (uint32_t i = 0; i < thread_elements; i++) {
        uint32_t rest = first + i * block_threads;
        if (rest >= layout.elements)
            continue;
        int64_t from = 0;
        int64_t to = 0;
#pragma unroll 1
        for (int axis = 0; axis < layout.rank - 1; axis++) {
            int64_t coordinate = rest % layout.extents[axis];
            rest /= layout.extents[axis];
            from += coordinate * layout.strides[axis];
            to += coordinate * layout.steps[axis];
        }
        from += int64_t(rest) * layout.strides[layout.rank - 1];
        places[i] = to + int64_t(rest) * layout.steps[layout.rank - 1];
        values[i] = element_load<Element>(source + from, layout.aligned);
    }
#pragma unroll
    for (uint32_t i = 0; i < thread_elements; i++)
        if (first + i * block_threads < layout.elements)
            element_store(destination + places[i],
                          layout.swapped ? element_swap(values[i]) : values[i], layout.aligned);
}

} // namespace

cudaError_t cuda_copy(void *destination, const void *source, const struct plan *plan,
                      cudaStream_t stream)
{
    int64_t elements = plan_outputs(plan);
    if (elements == 0)
        return cudaSuccess;
    if (elements > INT32_MAX)
        return cudaErrorInvalidValue;

    uint8_t *to = static_cast<uint8_t *>(destination) + plan->first_output;
    const uint8_t *from = static_cast<const uint8_t *>(source) + plan->offset;
    uint64_t address_bits = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from);
    copy_layout layout = {};
    for (int i = 0; i < plan->rank; i++) {
        const plan_axis &axis = plan->axes[i];
        if (axis.extent == 1)
            continue;
        layout.extents[layout.rank] = uint32_t(axis.extent);
        layout.strides[layout.rank] = axis.stride;
        layout.steps[layout.rank++] = axis.step;
        address_bits |= uint64_t(axis.stride | axis.step);
    }
    int size = dtype_size(plan->dtype);
    layout.elements = uint32_t(elements);
    layout.rank = layout.rank > 0 ? layout.rank : 1;
    layout.aligned = address_bits % size == 0;
    layout.swapped = plan->swapped;

    auto kernel = size == 1   ? copy_kernel<uint8_t>
                  : size == 2 ? copy_kernel<uint16_t>
                  : size == 4 ? copy_kernel<uint32_t>
                              : copy_kernel<uint64_t>;
    uint32_t blocks = (layout.elements + block_elements - 1) / block_elements;
    kernel<<<blocks, block_threads, 0, stream>>>(to, from, layout);
    return cudaGetLastError();
}
