// Launches the kernels for each pass over a chunk.
#include "kernels/cuda/reduce.h"

#include "kernels/cuda/indexed_params.h"
#include "kernels/cuda/reducer.h"
#include "kernels/plan/arithmetic.h"

#include <stdlib.h>
#include <string.h>

const struct tiling_limits cuda_chunk_limits = {
    .bytes = INT64_C(1) << 31, // counts fit a uint32_t, and others wait under a millisecond
    .gap = 32,
    .outputs = PART_OUTPUTS,
};

static const struct cuda_kernels *const kernel_tables[DTYPE_END] = {
#define X(constant, ...) [DTYPE_##constant] = cuda_kernels_##constant,
    DTYPE_LIST(X)
#undef X
};

cudaError_t cuda_reducer_create(struct cuda_reducer **created, cudaMemPool_t pool)
{
    int device = 0;
    struct cudaDeviceProp properties;
    struct cudaFuncAttributes compiled;
    *created = NULL;
    cudaError_t error = cudaGetDevice(&device);
    if (!error)
        error = cudaGetDeviceProperties(&properties, device);
    if (!error) // which fails if the build has no code for this card
        error = cudaFuncGetAttributes(&compiled, cuda_signal_kernel);
    if (error)
        return error;
    struct cuda_reducer *reducer = calloc(1, sizeof *reducer);
    if (!reducer)
        return cudaErrorMemoryAllocation;

    reducer->pool = pool;
    // Code for an older card runs on a newer one too, but lacks the instruction that waits.
    reducer->overlaps_launches = compiled.ptxVersion >= 90;
    reducer->card = (struct card){
        .multiprocessors = properties.multiProcessorCount,
        .shared_bytes = (int)properties.sharedMemPerBlockOptin,
        .scratch_bytes = SCRATCH_BYTES,
    };
    card_fit_tiles(&reducer->card, (int64_t)properties.sharedMemPerMultiprocessor,
                   (int64_t)properties.reservedSharedMemPerBlock);
    if (!pool) {
        reducer->scratch_bytes = SCRATCH_BYTES;
        error = cudaMalloc((void **)&reducer->scratch, SCRATCH_BYTES + sizeof(struct alarm));
    }
    if (error)
        free(reducer);
    else
        *created = reducer;
    return error;
}

void cuda_reducer_destroy(struct cuda_reducer *reducer)
{
    if (!reducer)
        return;
    cudaFree(reducer->scratch);
    for (int i = 0; i < KEPT_STREAMS; i++)
        cudaFree(reducer->kept[i].data);
    free(reducer);
}

// NULL if the stream has none. A graph that is being captured may be replayed on any stream.
static int64_t *kept_scratch_find(struct cuda_reducer *reducer)
{
    enum cudaStreamCaptureStatus capture;
    unsigned long long id;
    if (cudaStreamIsCapturing(reducer->stream, &capture) ||
        capture != cudaStreamCaptureStatusNone || cudaStreamGetId(reducer->stream, &id))
        return NULL;
    for (struct kept_scratch *kept = reducer->kept; kept < reducer->kept + KEPT_STREAMS; kept++) {
        void *data;
        if (!kept->data &&
            !cudaMallocFromPoolAsync(&data, KEPT_SCRATCH_BYTES + sizeof(struct alarm),
                                     reducer->pool, reducer->stream))
            *kept = (struct kept_scratch){id, data};
        if (kept->stream == id)
            return kept->data;
    }
    return NULL;
}

cudaError_t scratch_take(struct cuda_reducer *reducer, int64_t bytes)
{
    if (bytes <= reducer->scratch_bytes)
        return cudaSuccess;
    if (bytes > SCRATCH_BYTES)
        return cudaErrorInvalidValue;
    scratch_give_back(reducer);
    reducer->scratch = bytes <= KEPT_SCRATCH_BYTES ? kept_scratch_find(reducer) : NULL;
    if ((reducer->scratch_is_kept = reducer->scratch != NULL)) {
        reducer->scratch_bytes = KEPT_SCRATCH_BYTES;
        return cudaSuccess;
    }
    bytes = round_up(bytes, sizeof(int64_t));
    cudaError_t error =
        cudaMallocFromPoolAsync((void **)&reducer->scratch, (size_t)bytes + sizeof(struct alarm),
                                reducer->pool, reducer->stream);
    reducer->scratch_bytes = error ? 0 : bytes;
    return error;
}

void scratch_give_back(struct cuda_reducer *reducer)
{
    if (!reducer->pool)
        return;
    if (reducer->scratch_bytes > 0 && !reducer->scratch_is_kept)
        cudaFreeAsync(reducer->scratch, reducer->stream);
    reducer->scratch = NULL;
    reducer->scratch_bytes = 0;
}

int part_state_bytes(const struct part *part)
{
    return part->pass->state_words * (int)sizeof(int64_t);
}

static bool tasks_are_alike(const struct task *task, const struct task *other)
{
    const struct plan *plan = task->plan;
    const struct plan *twin = other->plan;
    if (task->state_bytes != other->state_bytes || task->crowded != other->crowded ||
        task->careful != other->careful || task->direct != other->direct ||
        task->indexed != other->indexed || plan->dtype != twin->dtype || plan->rank != twin->rank ||
        plan->offset % UNIT_BYTES != twin->offset % UNIT_BYTES)
        return false;
    for (int i = 0; i < plan->rank; i++) {
        const struct plan_axis *axis = &plan->axes[i];
        if (axis->extent != twin->axes[i].extent || axis->stride != twin->axes[i].stride ||
            axis->step != twin->axes[i].step || axis->reduced != twin->axes[i].reduced)
            return false;
    }
    return true;
}

static const struct shape *part_shape(const struct part *part)
{
    struct cuda_reducer *reducer = part->reducer;
    const struct plan *plan = &part->plan;
    struct task task = {
        .card = &reducer->card,
        .plan = plan,
        .state_bytes = part_state_bytes(part),
        .crowded = words_crowd(part->pass->accumulator, part->pass->state_words,
                               dtype_kind(plan->dtype) == KIND_FLOAT),
        .careful = part->pass->options.omit_nan && dtype_kind(plan->dtype) == KIND_FLOAT,
        .direct = target_is_direct(part->target, part->pass) &&
                  part->pass->accumulator != ACCUMULATOR_summary,
    };
    for (int i = 0; i < plan->rank; i++) {
        task.careful |= plan->axes[i].reduced && plan->axes[i].step < 0;
        task.indexed |= plan->axes[i].reduced && plan->axes[i].step != 0;
    }

    for (int i = 0; i < REMEMBERED_SHAPES; i++)
        if (tasks_are_alike(&task, &reducer->remembered[i].task))
            return &reducer->remembered[i].shape;
    struct remembered_shape *fresh = &reducer->remembered[reducer->next_remembered];
    reducer->next_remembered = (reducer->next_remembered + 1) % REMEMBERED_SHAPES;
    fresh->plan = *plan;
    fresh->task = task;
    fresh->task.plan = &fresh->plan;
    if (!shape_by_rows(&fresh->shape, &task))
        shape_by_tiles(&fresh->shape, &task);
    return &fresh->shape;
}

const struct cuda_kernels *part_kernels(const struct part *part)
{
    return &kernel_tables[part->plan.dtype][part->pass->accumulator];
}

cudaError_t reducer_launch(const struct cuda_reducer *reducer, const void *kernel, int64_t blocks,
                           unsigned threads, int64_t shared_bytes, void *params)
{
    // A kernel may start before the one before it has ended, and waits for it by itself.
    cudaLaunchAttribute overlap = {
        .id = cudaLaunchAttributeProgrammaticStreamSerialization,
        .val.programmaticStreamSerializationAllowed = 1,
    };
    cudaLaunchConfig_t configuration = {
        .gridDim = {(unsigned)blocks, 1, 1},
        .blockDim = {threads, 1, 1},
        .dynamicSmemBytes = shared_bytes,
        .stream = reducer->stream,
        .attrs = &overlap,
        .numAttrs = reducer->overlaps_launches,
    };
    return cudaLaunchKernelExC(&configuration, kernel, &params);
}

cudaError_t reducer_launch_large(const struct cuda_reducer *reducer, const void *kernel,
                                 int64_t blocks, unsigned threads, int64_t shared_bytes,
                                 int most_bytes, void *params)
{
    // Always the same limit, since another queue may be about to launch this kernel.
    const cudaError_t error =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes);
    return error ? error : reducer_launch(reducer, kernel, blocks, threads, shared_bytes, params);
}

cudaError_t reducer_launch_each(const struct cuda_reducer *reducer, const void *kernel,
                                int64_t count, void *params)
{
    return count == 0 ? cudaSuccess
                      : reducer_launch(reducer, kernel, divide_up(count, BLOCK_THREADS),
                                       BLOCK_THREADS, 0, params);
}

void sink_init(struct sink *sink, const struct part *part, const struct plan *plan, bool partial)
{
    *sink = (struct sink){
        .partials = partial ? part->reducer->scratch : NULL,
        .outputs = (uint32_t)plan_outputs(plan),
        .first_output = plan->first_output,
        .first_index = plan->first_index,
        .options = part->pass->options,
        .alarm = part->repairs ? (struct alarm *)((char *)part->reducer->scratch +
                                                  part->reducer->scratch_bytes)
                 : dtype_kind(plan->dtype) == KIND_FLOAT ? NULL
                                                         : part->reducer->flags.overflow,
        .ticket = part->ticket,
    };
    for (uint64_t ops = part->pass->options.ops; ops; ops &= ops - 1) {
        enum op op = __builtin_ctzll(ops);
        int i = sink->result_count++;
        sink->results[i].data = ref_address(part->target->results[op]);
        sink->results[i].op = op;
        sink->results[i].size =
            dtype_size(op_result_dtype(op, finishing_dtype(&sink->options, plan->dtype)));
    }
}

static const struct memory *part_input(const struct part *part)
{
    return &part->launch->operands[ROLE_INPUT].memory;
}

static cudaError_t part_read_tiles(const struct part *part, const struct shape *shape,
                                   const struct plan *plan, bool partial)
{
    const enum tiles_kind kind = shape->tiles.is_short    ? TILES_SHORT
                                 : shape->tiles.width > 1 ? TILES_WIDE
                                                          : TILES_NARROW;
    const void *kernel = part_kernels(part)->tiles[kind];
    bool *prepared = &part->reducer->tiles_prepared[plan->dtype][part->pass->accumulator][kind];
    if (!*prepared) {
        cudaError_t error =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 part->reducer->card.shared_bytes - TILES_STATIC_BYTES);
        if (error)
            return error;
        *prepared = true;
    }
    struct tiles_params params;
    tiles_params_init(&params, shape, plan);
    sink_init(&params.sink, part, plan, partial);
    params.data = (const char *)part_input(part)->data + plan->offset;
    params.settled = part_input(part)->settled;
    params.data_end = (const char *)part_input(part)->data + plan_end(plan);
    return reducer_launch(part->reducer, kernel, shape->blocks, BLOCK_THREADS + WARP_THREADS,
                          shape->shared_bytes, &params);
}

static cudaError_t part_read(struct part *part, const struct shape *shape, bool partial)
{
    struct plan numbered;
    const struct plan *plan = &part->plan;
    if (partial) {
        plan_number_outputs(&numbered, plan);
        plan = &numbered;
    }
    if (!shape->by_rows)
        return part_read_tiles(part, shape, plan, partial);
    struct rows_params params;
    rows_params_init(&params, shape, plan);
    params.flag = NULL;
    if (shape->blocks == 1 && !partial) {
        params.flag = part->flag;
        part->flag = NULL;
    }
    sink_init(&params.sink, part, plan, partial);
    params.data = (const char *)part_input(part)->data + plan->offset;
    params.settled = part_input(part)->settled;
    return reducer_launch(part->reducer, part_kernels(part)->rows, shape->blocks, BLOCK_THREADS,
                          shape->shared_bytes, &params);
}

// `params` says where the partial states are. An output has about `splits` of them.
static cudaError_t merge_launch(const struct part *part, struct merge_params *params,
                                int64_t splits)
{
    // Until the card is full, lanes shorten the chain of loads that is most of this kernel's time.
    int64_t outputs = plan_outputs(&part->plan);
    int64_t threads = (int64_t)part->reducer->card.multiprocessors * BLOCK_THREADS * 2;
    int64_t lanes = clamp(lesser(divide_up(splits, 2), threads / outputs), 1, BLOCK_THREADS);
    int64_t block_outputs = lesser(BLOCK_THREADS / lanes, outputs);

    params->partials = part->reducer->scratch;
    params->splits = (uint32_t)splits;
    params->lanes = (uint32_t)lanes;
    params->block_outputs = divider_make((uint32_t)block_outputs);
    sink_init(&params->sink, part, &part->plan, false);
    params->states = ref_address(part->target->states);
    if (part->map)
        params->map = *part->map;
    params->first_slot = part->slots.first_output;
    params->slot_words = part->layout.words;
    params->first = part->target->first;
    params->last = part->target->last;

    struct walk_builder builder = {.pool = params->pool};
    walk_begin(&builder, &params->outputs);
    for (int i = 0; i < part->plan.rank; i++) {
        const struct plan_axis *axis = &part->plan.axes[i];
        if (!axis->reduced)
            walk_add(&builder, axis->extent, part->slots.axes[i].step, axis->step);
    }
    const struct pair_kernels *pairs = pair_kernels_of(part->pass->accumulator);
    const enum dtype dtype = finishing_dtype(&part->pass->options, part->plan.dtype);
    return reducer_launch(
        part->reducer, pairs ? pairs->merge : kernel_tables[dtype][part->pass->accumulator].merge,
        divide_up(outputs, block_outputs), BLOCK_THREADS,
        (int64_t)BLOCK_THREADS * part_state_bytes(part), params);
}

cudaError_t part_merge(const struct part *part, int64_t splits)
{
    struct merge_params params;
    params.word_pitch = (uint32_t)plan_outputs(&part->plan);
    params.split_pitch = params.word_pitch * (uint32_t)part->pass->state_words;
    params.starts = NULL;
    params.runs = (struct run_cut){0};
    if (part->runs) {
        params.runs = *part->runs;
        params.split_pitch = params.runs.shared.divisor;
        params.word_pitch = params.runs.pieces * params.split_pitch;
        splits = divide_up(params.runs.pieces, params.runs.keys);
    }
    return merge_launch(part, &params, splits);
}

cudaError_t part_merge_ragged(const struct part *part, const uint32_t *starts, int64_t total)
{
    struct merge_params params;
    params.word_pitch = (uint32_t)total;
    params.split_pitch = 1;
    params.starts = starts;
    params.runs = (struct run_cut){0};
    return merge_launch(part, &params, divide_up(total, plan_outputs(&part->plan)));
}

static cudaError_t part_run(struct part *part)
{
    if (plan_length(&part->plan) == 0)
        return part_merge(part, 0);
    const struct shape *shape = part_shape(part);
    if (shape->splits == 1 && target_is_direct(part->target, part->pass))
        return part_read(part, shape, false);
    cudaError_t error = scratch_take(part->reducer, shape->splits * plan_outputs(&part->plan) *
                                                        part_state_bytes(part));
    if (!error)
        error = part_read(part, shape, true);
    return error ? error : part_merge(part, shape->splits);
}

void part_lay_out(struct part *part, const struct reduction *reduction, enum dtype dtype)
{
    if (!part->target->first || !part->target->last)
        slot_layout_init(&part->layout, reduction, dtype);
}

cudaError_t part_turn_to(struct part *part, const struct reduction *reduction, int pass)
{
    part->pass = &reduction->passes[pass];
    part->map = part->layout.words > 0 ? &part->layout.maps[pass] : NULL;
    return alarm_arm(part);
}

static cudaError_t pass_run(struct part *part, cudaError_t (*run)(struct part *))
{
    uint32_t *flag = part->flag;
    const cudaError_t error = run(part);
    return error || !part->repairs ? error : part_repair(part, flag);
}

cudaError_t passes_run(struct part *part, const struct reduction *reduction,
                       cudaError_t (*run)(struct part *), uint32_t **flag)
{
    cudaError_t error = cudaSuccess;
    for (int i = 0; i < reduction->pass_count && !error; i++) {
        const bool last = i == reduction->pass_count - 1;
        part->flag = last ? *flag : NULL;
        error = part_turn_to(part, reduction, i);
        error = error ? error : pass_run(part, run);
        *flag = last ? part->flag : *flag;
    }
    return error;
}

cudaError_t parts_run(struct part *part, const struct reduction *reduction,
                      const struct plan *chunk, int64_t outputs, cudaError_t (*run)(struct part *),
                      uint32_t **flag)
{
    struct plan plan;
    struct tiling parts;
    plan_trim(&plan, chunk);
    tiling_fill(&parts, &plan, outputs, INT64_MAX);

    part_lay_out(part, reduction, plan.dtype);
    part->reads = part->launch->kind == LAUNCH_REDUCE && plan_length(&plan) > 0;
    cudaError_t error = cudaSuccess;
    for (int64_t group = 0; group < parts.groups && !error; group++) {
        struct plan block;
        tiling_tile(&block, &parts, &plan, group, 0);
        plan_trim(&part->plan, &block);
        part->slots = part->plan;
        if (!part->target->states_span_result) {
            // A part's outputs are consecutive in the chunk's own order.
            struct plan numbered;
            plan_number_outputs(&numbered, &plan);
            tiling_tile(&block, &parts, &numbered, group, 0);
            plan_number_outputs(&part->slots, &part->plan);
            part->slots.first_output = block.first_output;
        }
        error = passes_run(part, reduction, run,
                           group == parts.groups - 1 ? flag : &(uint32_t *){NULL});
    }
    return error;
}

cudaError_t tuned_run(struct cuda_reducer *reducer, const struct launch *launch, uint32_t *flag)
{
    const struct target *target = launch->reduce.target;
    struct part part = {.reducer = reducer, .target = target, .launch = launch};
    int64_t outputs =
        target_is_direct(target, launch->reduce.reduction->passes) ? INT32_MAX : PART_OUTPUTS;
    cudaError_t error =
        parts_run(&part, launch->reduce.reduction, launch->plan, outputs, part_run, &flag);
    return error || !flag ? error : reducer_launch(reducer, cuda_signal_kernel, 1, 1, 0, &flag);
}
