#include "kernels/cuda/runs.h"

#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/labels.h"
#include "kernels/cuda/radix_sort.h"
#include "kernels/plan/arithmetic.h"

enum {
    CARD_THREADS = 4096, // for each multiprocessor: several waves
    USUAL_RUNS = 4,      // in a piece's length, so that few of them are cut
    MIN_PIECE = 256,
};

// ---- Sorting ------------------------------------------------------------------------------------

static void *scratch_part(const struct launch *launch, int64_t offset)
{
    return offset < 0 ? NULL : ref_address(ref_add(launch->sort_scratch, offset));
}

// With the steps of keys, or else of indices.
static void positions_list(struct indexer *indexer, const struct grouping *grouping, bool keys)
{
    struct plan all = grouping->positions;
    int64_t key_step = grouping->group_count;
    for (struct plan_axis *axis = all.axes; axis < all.axes + all.rank; axis++) {
        axis->step = axis->reduced == keys ? 0 : keys ? key_step : axis->step;
        key_step *= axis->reduced ? 1 : axis->extent;
        axis->reduced = false;
    }
    indexer_init_outputs(indexer, &all);
}

static cudaError_t pairs_sort(struct cuda_reducer *reducer, struct sort_pairs pairs[2],
                              const struct grouping *grouping)
{
    const int count = (int)grouping->position_count;
    const int bits = 64 - leading_zeros((uint64_t)grouping->key_count);
    size_t bytes = 0;
    cudaError_t error = cuda_radix_sort(pairs, NULL, &bytes, count, bits, reducer->stream);
    if (!error)
        error = scratch_take(reducer, greater((int64_t)bytes, 1));
    return error ? error
                 : cuda_radix_sort(pairs, reducer->scratch, &bytes, count, bits, reducer->stream);
}

static cudaError_t chunk_sort(struct cuda_reducer *reducer, const struct launch *launch,
                              const struct grouping *grouping, const struct sort_layout *layout)
{
    struct sort_pairs pairs[2];
    for (int i = 0; i < 2; i++)
        pairs[i] = (struct sort_pairs){scratch_part(launch, layout->keys[i]),
                                       scratch_part(launch, layout->order[i])};
    const struct launch_operand *labels = &launch->operands[ROLE_LABELS];
    struct sort_params params = {.label_dtype = labels->dtype,
                                 .groups = (uint32_t)grouping->group_count,
                                 .key_count = (uint32_t)grouping->key_count,
                                 .keys = pairs[0].keys,
                                 .order = pairs[0].values,
                                 .label_too_large = reducer->flags.label_too_large,
                                 .starts = scratch_part(launch, layout->starts),
                                 .indices = scratch_part(launch, layout->indices)};
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        params.offsets[role] = scratch_part(launch, layout->offsets[role]);
    positions_list(&params.positions, grouping, true);
    params.positions.data[ROLE_LABELS] =
        (const char *)labels->memory.data + grouping->positions.offsets[ROLE_LABELS];
    cudaError_t error =
        reducer_launch_each(reducer, cuda_sort_keys_kernel, grouping->position_count, &params);
    if (error || (error = pairs_sort(reducer, pairs, grouping)))
        return error;
    positions_list(&params.positions, grouping, false);
    params.keys = pairs[0].keys;
    params.order = pairs[0].values;
    return reducer_launch_each(reducer, cuda_sort_lists_kernel,
                               greater(grouping->position_count, grouping->key_count + 1), &params);
}

// ---- Cutting ------------------------------------------------------------------------------------

// Pieces are short enough to fill the card, unless the runs alone do.
static uint32_t piece_bits_choose(const struct card *card, const struct grouping *grouping,
                                  struct run_limits limits)
{
    const int64_t near = grouping->shared_nearest ? grouping->shared.axes[0].extent : 1;
    const int64_t lanes = divide_up(BLOCK_THREADS, near);
    const int64_t pieces =
        greater((int64_t)card->multiprocessors * CARD_THREADS / lanes / grouping->shared_count, 1);
    const int64_t length = grouping->key_count >= pieces
                               ? USUAL_RUNS * grouping->position_count / grouping->key_count
                               : grouping->position_count / pieces;
    const int64_t least = greater(limits.least_piece, lesser(MIN_PIECE * lanes, MIN_PIECE << 4));
    return 64 - (uint32_t)leading_zeros((uint64_t)clamp(length, least, limits.most_piece) - 1);
}

// Its outputs are the keys, in their order, and its steps and those of `shared` count groups.
static void keys_plan(struct plan *keys, struct plan *shared, const struct grouping *grouping)
{
    const int64_t groups = grouping->group_count;
    plan_spread(keys, &grouping->positions, groups);
    keys->rank--;
    *shared = grouping->shared;
    memcpy(shared->offsets, grouping->positions.offsets, sizeof shared->offsets);
    shared->first_index = grouping->positions.first_index;
    for (int i = 0; i < shared->rank; i++)
        shared->axes[i].step *= groups;
}

static void part_plan(struct plan *plan, const struct plan *shared, const struct plan *keys,
                      int64_t length, bool shared_nearest)
{
    const struct plan_axis line = {.extent = length, .step = 1, .reduced = true};
    *plan = *shared;
    plan->first_output += keys->first_output;
    plan->rank = 0;
    if (!shared_nearest)
        plan->axes[plan->rank++] = line;
    for (int i = 0; i < shared->rank; i++)
        plan->axes[plan->rank++] = shared->axes[i];
    if (shared_nearest)
        plan->axes[plan->rank++] = line;
    for (int i = 0; i < keys->rank; i++)
        plan->axes[plan->rank++] = keys->axes[i];
}

// A part takes all keys if it can, since each has room for the pieces of the whole list.
static cudaError_t parts_take(const struct grouping *grouping, struct run_cut cut,
                              int64_t piece_bytes, run_taker *take, void *context)
{
    struct plan shared, keys;
    keys_plan(&keys, &shared, grouping);
    const int64_t cuts = grouping->position_count >> cut.piece_bits;
    const int64_t room = piece_bytes > 0 ? SCRATCH_BYTES / piece_bytes : INT32_MAX / 2;
    const int64_t few = clamp(room / (2 * cuts + 1), 1, WARP_THREADS);
    struct tiling shared_parts, key_parts;
    tiling_fill(&shared_parts, &shared, greater(room / (grouping->key_count + cuts), few), 1);
    tiling_fill(&key_parts, &keys, room / shared_parts.outputs - cuts, 1);
    const int64_t length = lesser(divide_up(grouping->position_count, grouping->key_count),
                                  INT64_C(1) << cut.piece_bits);

    cudaError_t error = cudaSuccess;
    for (int64_t i = 0; i < key_parts.groups && !error; i++, cut.starts += cut.keys) {
        struct plan some_keys, some_shared, plan;
        tiling_tile(&some_keys, &key_parts, &keys, i, 0);
        cut.keys = (uint32_t)plan_outputs(&some_keys);
        cut.pieces = cut.keys + (uint32_t)cuts;
        for (int64_t j = 0; j < shared_parts.groups && !error; j++) {
            tiling_tile(&some_shared, &shared_parts, &shared, j, 0);
            cut.shared = divider_make((uint32_t)plan_outputs(&some_shared));
            part_plan(&plan, &some_shared, &some_keys, length, grouping->shared_nearest);
            error = take(context, &plan, &cut);
        }
    }
    return error;
}

cudaError_t runs_take(struct cuda_reducer *reducer, const struct launch *launch,
                      struct run_limits limits, run_taker *take, void *context)
{
    struct grouping grouping;
    struct sort_layout layout;
    grouping_divide(&grouping, launch->plan, launch->group_count);
    sort_layout_init(&layout, &grouping, launch);
    const cudaError_t error =
        launch->sorted ? cudaSuccess : chunk_sort(reducer, launch, &grouping, &layout);

    struct run_cut cut = {.starts = scratch_part(launch, layout.starts),
                          .indices = scratch_part(launch, layout.indices),
                          .piece_bits = piece_bits_choose(&reducer->card, &grouping, limits)};
    for (enum role role = 0; role < ELEMENT_ROLES; role++)
        cut.offsets[role] = scratch_part(launch, layout.offsets[role]);
    return error ? error : parts_take(&grouping, cut, limits.piece_bytes, take, context);
}
