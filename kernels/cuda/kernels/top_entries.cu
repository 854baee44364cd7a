// Top-k of entries, for any dtype: of the pieces of groups, of lists, and of a table's rows.
#define ELEMENT U64

#include "kernels/cuda/kernels/runs.cuh"
#include "kernels/cuda/kernels/shortlist.cuh"

namespace
{

constexpr int LOADS = 4; // in flight for each thread

template <int TEAM> using entry_list = shortlist<TEAM, uint64_t, 63, 64>;

// Offers `count` entries, each of which `find` gives by its number. It ends early once so many in a
// row as `patience` have failed.
template <int TEAM, typename Find>
LANE_FUNCTION void entries_offer(entry_list<TEAM> &list, const heap &heap, uint64_t count,
                                 uint64_t patience, Find find)
{
    // At the top of the word, so that the search for a bar begins with bits that count.
    auto convert = [&](top_entry entry) {
        const rank rank = rank_of(&heap, entry);
        return candidate{{rank.key << (64 - heap.form.bits), rank.index}, entry.bits};
    };
    for (uint64_t done = 0, failed = 0; done < count && failed < patience; done += LOADS * TEAM) {
        auto load = [&](uint32_t i) {
            const uint64_t number = done + i * TEAM + threadIdx.x % TEAM;
            return convert(number < count ? find(number) : top_entry{});
        };
        rank ranks[LOADS];
        uint64_t best = 0;
        FOR_UNROLLED (int i = 0; i < LOADS; i++) {
            ranks[i] = load(i).rank;
            best = max(best, ranks[i].key);
        }
        list.observe(best);
        uint32_t pending = 0;
        FOR_UNROLLED (int i = 0; i < LOADS; i++)
            pending |= (uint32_t)rank_beats(ranks[i], list.bar) << i;
        failed = team_count<TEAM>(pending != 0) > 0 ? 0 : failed + LOADS * TEAM;
        list.offer(pending, true, load);
    }
}

// As the scan kernel, for labels.
template <int TEAM>
__global__
__launch_bounds__(BLOCK_THREADS) void top_gather_kernel(const __grid_constant__ top_params params)
{
    grid_begin(false);
    const indexer &indexer = params.indexer;
    const uint32_t number = (blockIdx.x * BLOCK_THREADS + threadIdx.x) / TEAM;
    if (number >= indexer.outputs)
        return;
    const run_piece piece = run_piece_find(indexer.runs, number);
    const spot start = output_spot(indexer, piece.output);
    const heap heap = heap_of(&params.top, nullptr, params.direction);
    entry_list<TEAM> list(params);
    entries_offer(list, heap, piece.length, UINT32_MAX, [&](uint32_t i) {
        auto address = [&](role operand) {
            return indexer.data[operand] + start.offsets[operand] +
                   indexer.runs.offsets[operand][piece.begin + i];
        };
        const uint64_t bits = bits_load(address(ROLE_INPUT), 0, heap.form.bits / 8);
        const int64_t index = indexer.runs.indices ? indexer.runs.indices[piece.begin + i] : 0;
        const bool taken = (!indexer.data[ROLE_MASK] || *address(ROLE_MASK)) &&
                           !(params.top.omit_nan && bits_are_nan(heap.form, bits));
        return top_entry{bits, taken ? (uint64_t)(params.first_index + index + 1) : 0};
    });
    list.finish([&](uint32_t i, top_entry entry) {
        params.lists[(size_t)number * params.top.k + i] = entry;
    });
}

template <int TEAM>
__global__
__launch_bounds__(BLOCK_THREADS) void top_merge_kernel(const __grid_constant__ top_params params)
{
    grid_begin(false);
    const uint32_t output = (blockIdx.x * BLOCK_THREADS + threadIdx.x) / TEAM;
    if (output >= params.indexer.outputs)
        return;
    const uint32_t k = (uint32_t)params.top.k;
    const int64_t place = params.first_output + output_spot(params.indexer, output).steps;
    const int64_t row = (params.rows_by_place ? place : output) * top_row_words(&params.top);
    const heap heap = heap_of(&params.top, params.table + row, params.direction);
    const top_entry *others =
        heap_of(&params.top, params.other_rows + row, params.direction).entries;
    const run_pieces lists = params.runs.starts ? run_pieces_find(params.runs, output)
                                                : run_pieces{output, params.splits};
    const size_t gap = params.runs.starts ? params.runs.shared.divisor : params.indexer.outputs;

    // The rows come first. Then come the heads of all lists, then their seconds, and so on; so once
    // an entry of each has failed, the rest would too.
    const uint32_t own_count = params.table ? k : 0,
                   row_count = own_count + (params.other_rows ? k : 0);
    entry_list<TEAM> list(params);
    entries_offer(
        list, heap, row_count + (uint64_t)lists.count * k, row_count + lists.count,
        [&](uint32_t number) {
            if (number < own_count)
                return heap.entries[number];
            if (number < row_count) {
                const top_entry entry = others[number - own_count];
                return top_entry{entry.bits, entry.number ? entry.number + params.index_shift : 0};
            }
            number -= row_count;
            return params
                .lists[(lists.first + number % lists.count * gap) * k + number / lists.count];
        });

    // Worst first, they are a heap.
    list.finish([&](uint32_t i, top_entry entry) {
        if (params.elements || params.indices)
            top_result_store(params, heap.form, place, i, entry);
        else
            heap.entries[k - 1 - i] = entry;
    });
}

} // namespace

const void *const cuda_top_gather_kernels[2] = {(const void *)top_gather_kernel<WARP_THREADS>,
                                                (const void *)top_gather_kernel<BLOCK_THREADS>};
const void *const cuda_top_merge_kernels[2] = {(const void *)top_merge_kernel<WARP_THREADS>,
                                               (const void *)top_merge_kernel<BLOCK_THREADS>};
