// Launches top-k. The scan kernel finds the best of each split of a slice, and the merge kernel
// joins those lists to each other and to a table's rows. A whole slice that is not split needs no
// merge.
#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/runs.h"
#include "kernels/plan/arithmetic.h"

enum {
    WARP_MAX_K = 64,
    WARP_MAX_LINE = 2048, // a longer one has a fragment for most threads of a block
    MIN_CAPACITY = 4,     // for each thread
    TURNOVER = 64,        // the elements for each of a list's entries that repay one more list
};

struct topping {
    struct cuda_reducer *reducer;
    const struct launch *launch;
    const struct top *top;
    int64_t *table; // at the next part's first row, if its rows are not by place
};

static int64_t list_bytes(const struct top *top)
{
    return top->k * (int64_t)sizeof(struct top_entry);
}

static int64_t team_capacity(const struct top *top, int team)
{
    return greater(INT64_C(1) << (64 - leading_zeros(2 * (uint64_t)top->k - 1)),
                   (int64_t)team * MIN_CAPACITY);
}

// Of one team's candidates in scratch memory; 0 if they fit shared memory.
static int64_t candidates_bytes(const struct top *top)
{
    const int64_t capacity = team_capacity(top, BLOCK_THREADS);
    return capacity > TOP_MAX_SHARED_CAPACITY ? capacity * CANDIDATE_BYTES : 0;
}

static int64_t split_bytes(const struct top *top)
{
    return list_bytes(top) + candidates_bytes(top);
}

static cudaError_t team_launch(const struct cuda_reducer *reducer, const void *kernel, int team,
                               int64_t blocks, struct top_params *params)
{
    params->capacity = (uint32_t)team_capacity(&params->top, team);
    const int64_t bytes = (int64_t)BLOCK_THREADS / team * params->capacity * CANDIDATE_BYTES;
    return reducer_launch_large(reducer, kernel, blocks, BLOCK_THREADS,
                                params->candidates ? 0 : bytes,
                                TOP_MAX_SHARED_CAPACITY * CANDIDATE_BYTES, params);
}

static const void *scan_kernel(const struct indexer *scan, enum dtype dtype)
{
    const bool by_blocks = scan->along.divisor == BLOCK_THREADS;
    return scan->runs.starts                ? cuda_top_gather_kernels[by_blocks]
           : !by_blocks && scan->steps == 1 ? indexed_kernels_of(dtype)->top_short
                                            : indexed_kernels_of(dtype)->top_scan[by_blocks];
}

// The warps of a block that have neighbouring outputs share what they load.
static int scan_team(const struct top *top, const struct plan *plan)
{
    int64_t longest = 0;
    for (int i = 0; i < plan->rank; i++)
        longest = greater(longest, plan->axes[i].reduced ? plan->axes[i].extent : 0);
    return top->k <= WARP_MAX_K && (longest <= WARP_MAX_LINE || !plan->axes[0].reduced)
               ? WARP_THREADS
               : BLOCK_THREADS;
}

static void scan_prepare(struct indexer *indexer, const struct topping *topping,
                         const struct plan *plan, const struct run_cut *runs)
{
    const int size = dtype_size(plan->dtype), team = scan_team(topping->top, plan);
    const struct indexer_limits limits = {
        .items = top_items_per_thread(size, team),
        .width = top_vector_width(size, team),
        .team = team,
        .max_block_outputs = BLOCK_THREADS / team,
        // One wave, since each block pays for finding a bar.
        .blocks = (int64_t)topping->reducer->card.multiprocessors * TOP_SCAN_BLOCKS,
        .min_split_bytes = greater(4 * MIN_SPLIT_BYTES, TURNOVER * topping->top->k * size),
        .max_splits = SCRATCH_BYTES / split_bytes(topping->top) / plan_outputs(plan),
        .max_lane_elements = INT32_MAX,
    };
    indexer_init(indexer, plan, runs, topping->launch, &limits);
}

static cudaError_t direction_run(const struct topping *topping, const struct plan *plan,
                                 const struct indexer *scan, struct top_params params)
{
    cudaError_t error = cudaSuccess;
    if (scan) {
        params.indexer = *scan;
        error = team_launch(topping->reducer, scan_kernel(scan, plan->dtype),
                            (int)scan->along.divisor, indexer_blocks(scan), &params);
        if (error || !params.lists)
            return error;
    }
    const int64_t lists = scan ? (int64_t)scan->outputs * scan->splits / plan_outputs(plan) : 0;
    const int team =
        params.top.k <= WARP_MAX_K && lists <= WARP_THREADS ? WARP_THREADS : BLOCK_THREADS;
    indexer_init_outputs(&params.indexer, plan);
    return team_launch(topping->reducer, cuda_top_merge_kernels[team == BLOCK_THREADS], team,
                       divide_up(plan_outputs(plan), BLOCK_THREADS / team), &params);
}

static cudaError_t part_take(void *context, const struct plan *plan, const struct run_cut *runs)
{
    const struct topping *topping = context;
    const struct launch *launch = topping->launch;
    const struct top *top = topping->top;
    struct top_params params = {.top = *top,
                                .first_output = plan->first_output,
                                .first_index = plan->first_index,
                                .runs = runs ? *runs : (struct run_cut){0},
                                .table = topping->table,
                                .rows_by_place = launch->kind != LAUNCH_TOP_STORE};
    if (launch->kind == LAUNCH_TOP_MERGE) {
        params.other_rows = ref_address(launch->words.from);
        params.index_shift = launch->words.index_shift;
    }
    struct indexer scan;
    const bool scans = launch->kind == LAUNCH_TOP_ADD && plan_length(plan) > 0;
    int64_t teams = plan_outputs(plan), lists = 0;
    if (scans) {
        scan_prepare(&scan, topping, plan, runs);
        params.splits = scan.splits;
        teams = (int64_t)scan.outputs * scan.splits;
        lists = params.table || runs || scan.splits > 1 ? teams : 0;
    }
    cudaError_t error =
        scratch_take(topping->reducer, lists * list_bytes(top) + teams * candidates_bytes(top));
    char *scratch = (char *)topping->reducer->scratch;
    params.lists = lists > 0 ? (struct top_entry *)scratch : NULL;
    params.candidates = candidates_bytes(top) > 0 ? scratch + lists * list_bytes(top) : NULL;

    for (; params.direction < top->direction_count && !error; params.direction++) {
        const bool least = top->least[params.direction];
        if (launch->kind != LAUNCH_TOP_MERGE) {
            params.elements = ref_address(launch->top.results[least ? OP_BOTTOMK : OP_TOPK]);
            params.indices = ref_address(launch->top.results[least ? OP_ARGBOTTOMK : OP_ARGTOPK]);
        }
        error = direction_run(topping, plan, scans ? &scan : NULL, params);
    }
    return error;
}

cudaError_t top_run(struct cuda_reducer *reducer, const struct launch *launch)
{
    const bool merges = launch->kind == LAUNCH_TOP_MERGE;
    struct topping topping = {reducer, launch, merges ? launch->words.top : launch->top.top,
                              ref_address(merges ? launch->words.to : launch->top.table)};
    const struct top *top = topping.top;
    if (launch->group_count > 0) {
        const struct run_limits limits = {
            .least_piece = candidates_bytes(top) > 0 ? UNCUT_PIECE : TURNOVER * top->k,
            .most_piece = UNCUT_PIECE,
            .piece_bytes = split_bytes(top)};
        return runs_take(reducer, launch, limits, part_take, &topping);
    }

    struct plan plan = {.rank = 1, .axes = {{.extent = launch->words.count, .step = 1}}};
    if (!merges)
        plan_trim(&plan, launch->plan);
    struct tiling parts;
    tiling_fill(&parts, &plan, SCRATCH_BYTES / split_bytes(top), INT64_MAX);
    cudaError_t error = cudaSuccess;
    for (int64_t i = 0; i < parts.groups && !error; i++) {
        struct plan block, part;
        tiling_tile(&block, &parts, &plan, i, 0);
        plan_trim(&part, &block);
        error = part_take(&topping, &part, NULL);
        if (launch->kind == LAUNCH_TOP_STORE)
            topping.table += plan_outputs(&part) * top_row_words(top);
    }
    return error;
}
