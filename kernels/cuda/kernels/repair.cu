// Adds up the elements of marked outputs again (ops/repair.h), for any shape and with any mask.
// Each thread has a total of its own, in local memory, so that the kernel is cheap to launch in
// vain.
#define ELEMENT F64

#include "kernels/cuda/kernels/block.cuh"

namespace
{

constexpr int LOADS = 4; // in flight for each thread

// One thread's elements, in one item.
struct share {
    uint32_t output;
    uint32_t lane;
    const char *data;
    const char *mask;
    uint32_t begin, end;
};

LANE_FUNCTION share share_find(const repair_params &params, uint32_t item)
{
    if (params.pieces) {
        uint32_t output = 0;
        for (uint32_t left = params.sink.outputs; left > 1; left -= left / 2)
            output += params.starts[output + left / 2] <= item ? left / 2 : 0;
        return {output,  threadIdx.x, params.pieces[item].data,
                nullptr, 0,           params.pieces[item].length};
    }
    const uint32_t lanes = 1U << params.lane_bits, outputs = BLOCK_THREADS >> params.lane_bits;
    const uint32_t output = divide(item, params.groups) * outputs +
                            (params.lanes_adjoin ? threadIdx.x / lanes : threadIdx.x % outputs);
    const place start = walk_to(params.outputs, params.pool, output);
    uint32_t first = 0, length = params.length;
    if (params.runs.starts && output < params.sink.outputs) {
        const uint32_t *starts = params.runs.starts + divider_quotient(&params.runs.shared, output);
        first = starts[0];
        length = starts[1] - first;
    }
    return {output,
            params.lanes_adjoin ? threadIdx.x % lanes : threadIdx.x / outputs,
            params.data + start.offset,
            params.mask ? params.mask + start.steps : nullptr,
            first + (uint32_t)((uint64_t)length * item / params.splits),
            first + (uint32_t)((uint64_t)length * (item + 1) / params.splits)};
}

// The element's offset in the input, and as `steps` that in the mask.
LANE_FUNCTION place element_find(const repair_params &params, uint32_t number)
{
    const int64_t *const *offsets = params.runs.offsets;
    if (!params.runs.starts)
        return walk_to(params.elements, params.pool, number);
    return {offsets[ROLE_INPUT][number], params.mask ? offsets[ROLE_MASK][number] : 0};
}

LANE_FUNCTION bool output_is_marked(const repair_params &params, uint32_t output)
{
    const place place = walk_to(params.places, params.pool, output);
    if (params.totals)
        return params.totals[place.offset * params.slot_words + TOTAL_FLAGS] & TOTAL_PENDING;
    bool marked = false;
    for (int i = 0; i < params.sink.result_count; i++) {
        const sink_result &result = params.sink.results[i];
        marked |=
            TOTAL_OPS & OP_BIT(result.op) &&
            result_is_doubtful(result.data, params.sink.first_output + place.steps, result.size);
    }
    return marked;
}

template <dtype DTYPE, typename Bits>
LANE_FUNCTION void share_add(int64_t *total, const repair_params &params, const share &share)
{
    const uint32_t lanes = 1U << params.lane_bits;
    for (uint64_t first = share.begin + share.lane; first < share.end; first += LOADS * lanes) {
        Bits bits[LOADS];
        bool taken[LOADS];
        FOR_UNROLLED (int i = 0; i < LOADS; i++) {
            const place place =
                element_find(params, min((uint32_t)first + i * lanes, share.end - 1));
            taken[i] = first + i * lanes < share.end && (!share.mask || share.mask[place.steps]);
            bits[i] = taken[i] ? __ldg((const Bits *)(share.data + place.offset)) : 0;
        }
        FOR_UNROLLED (int i = 0; i < LOADS; i++)
            if (taken[i])
                loose_add(total, DTYPE, bits[i], &params.sink.options);
    }
}

// Leaves each output's total with its first lane. All threads call it.
LANE_FUNCTION void lanes_merge(int64_t *total, total_format format, const repair_params &params,
                               uint32_t lane)
{
    __shared__ int64_t words[BLOCK_THREADS];
    const uint32_t gap = params.lanes_adjoin ? 1 : BLOCK_THREADS >> params.lane_bits;
    for (uint32_t half = 1U << params.lane_bits >> 1; half > 0; half /= 2) {
        for (int word = 0; word < format.words; word++) {
            words[threadIdx.x] = total[word];
            __syncthreads();
            if (lane < half)
                total_merge_word(total, format, word, words[threadIdx.x + half * gap]);
            __syncthreads();
        }
    }
}

LANE_FUNCTION void total_deliver(const int64_t *total, total_format format,
                                 const repair_params &params, uint32_t output)
{
    const place place = walk_to(params.places, params.pool, output);
    if (params.totals) {
        int64_t *kept = params.totals + place.offset * params.slot_words;
        total_settle(kept, format, total);
        total = kept;
    }
    if (params.last)
        sink_finish_total(params.sink, total, format, params.sink.first_output + place.steps);
}

// ---- The ledger

// The first block to start clears it. That one is running, so the others may wait for it.
LANE_FUNCTION void ledger_open(const repair_params &params, total_format format)
{
    alarm *alarm = params.sink.alarm;
    if (__syncthreads_or(threadIdx.x == 0 && atomicAdd(&alarm->entered, 1) == 0)) {
        for (uint32_t word = threadIdx.x; word < params.sink.outputs * format.words;
             word += BLOCK_THREADS)
            params.ledger[word] = 0;
        __threadfence();
        __syncthreads();
        atomicExch(&alarm->ledger_cleared, 1);
    }
    while (threadIdx.x == 0 && !*(volatile uint32_t *)&alarm->ledger_cleared)
        __nanosleep(200);
    __threadfence();
    __syncthreads();
}

LANE_FUNCTION void ledger_add(int64_t *entry, const int64_t *total, total_format format)
{
    unsigned long long *words = (unsigned long long *)entry;
    atomicAdd(words + TOTAL_COUNT, total[TOTAL_COUNT]);
    atomicOr(words + TOTAL_FLAGS, total[TOTAL_FLAGS]);
    int128 carry = 0;
    for (int word = TOTAL_DIGITS; word < format.words; word++) {
        carry += total[word];
        if (carry != 0)
            carry += (int64_t)atomicAdd(words + word, (uint64_t)carry);
        carry = (carry >> 64) + ((int64_t)carry < 0);
    }
}

LANE_FUNCTION void ledger_deliver(int64_t *total, total_format format, const repair_params &params)
{
    for (uint32_t output = threadIdx.x; output < params.sink.outputs; output += BLOCK_THREADS) {
        if (!output_is_marked(params, output))
            continue;
        for (int word = 0; word < format.words; word++)
            total[word] = __ldcg(params.ledger + output * format.words + word);
        total_deliver(total, format, params, output);
    }
}

// ---- The kernel

LANE_FUNCTION void item_repair(int64_t *total, total_format format, const repair_params &params,
                               uint32_t item)
{
    const share share = share_find(params, item);
    const bool marked =
        share.output < params.sink.outputs && output_is_marked(params, share.output);
    if (!__syncthreads_or(marked))
        return;
    for (int word = 0; word < loose_words(format); word++)
        total[word] = 0;
    if (marked && params.dtype == DTYPE_F64)
        share_add<DTYPE_F64, uint64_t>(total, params, share);
    else if (marked && params.dtype == DTYPE_F32)
        share_add<DTYPE_F32, uint32_t>(total, params, share);
    else if (marked)
        share_add<DTYPE_BF16, uint16_t>(total, params, share);
    loose_tighten(total, format);
    lanes_merge(total, format, params, share.lane);
    if (marked && share.lane == 0 && params.ledger)
        ledger_add(params.ledger + share.output * format.words, total, format);
    else if (marked && share.lane == 0)
        total_deliver(total, format, params, share.output);
}

__global__ __launch_bounds__(BLOCK_THREADS,
                             4) void repair_kernel(const __grid_constant__ repair_params params)
{
    grid_begin(false);
    alarm *alarm = params.sink.alarm;
    if (*(volatile uint64_t *)&alarm->ticket != params.sink.ticket) {
        if (params.flag && !params.flag_is_shared && blockIdx.x == 0 && threadIdx.x == 0)
            flag_raise(params.flag);
        return;
    }
    const total_format format = total_format_of(params.dtype);
    int64_t total[LOOSE_MAX_WORDS];
    if (params.ledger)
        ledger_open(params, format);
    for (uint64_t item = blockIdx.x; item < params.items; item += gridDim.x)
        item_repair(total, format, params, (uint32_t)item);

    __threadfence_system();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&alarm->left, 1) == gridDim.x - 1))
        return;
    __threadfence();
    if (params.ledger)
        ledger_deliver(total, format, params);
    __syncthreads();
    if (threadIdx.x == 0) {
        alarm->ticket = 0; // a graph launches with the same one again
        if (params.flag)
            flag_raise(params.flag);
    }
}

} // namespace

const void *const cuda_repair_kernel = (const void *)repair_kernel;
