// The one loop: cut the plan, and run each group's chunks level by level through the stages.
#include "kernels/engine/placement.h"
#include "kernels/engine/readers.h"
#include "kernels/engine/staging.h"
#include "kernels/plan/arithmetic.h"

#include <string.h>

enum {
    SCRATCH_ALIGNMENT = 256, // of each part, as of a GPU's allocations
    IN_PLACE_MAX_ELEMENTS = 1 << 30,
    // Of work on whole slices against reading, by which chunks shrink so that others get their
    // turn.
    SLICE_SLOWNESS = 8,
    FEW_BYTES = 64 << 10, // no view of so little makes a slow chunk
};

// ---- Making one ---------------------------------------------------------------------------------

void pipeline_init(struct pipeline *pipeline, struct error *error)
{
    memset(pipeline, 0, offsetof(struct pipeline, operands));
    pipeline->error = error;
    pipeline->passes = 1;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        pipeline->operands[role].storage = NULL;
        pipeline->operands[role].staging = STAGING_NONE;
    }
}

void pipeline_set_operand(struct pipeline *pipeline, enum role role, struct storage *storage,
                          const struct view *view)
{
    pipeline->operands[role].storage = storage;
    pipeline->operands[role].view = *view;
}

int pipeline_add_output(struct pipeline *pipeline, struct storage *storage, int64_t offset,
                        int64_t bytes)
{
    pipeline->outputs[pipeline->output_count] = (struct output){storage, offset, bytes, 0};
    return pipeline->output_count++;
}

// Each tensor over a program's own memory has storage of its own, so addresses are compared.
static bool output_overlaps(const struct output *output, const struct storage *storage,
                            struct byte_range span)
{
    const int64_t shift = (int64_t)((uintptr_t)storage->data - (uintptr_t)output->storage->data);
    bool comparable =
        storage == output->storage || (storage->borrowed && output->storage->borrowed);
    return comparable && span.begin < span.end && output->bytes > 0 &&
           shift + span.end > output->offset && output->offset + output->bytes > shift + span.begin;
}

bool pipeline_add_destination(struct pipeline *pipeline, struct storage *storage,
                              const struct view *view)
{
    const struct byte_range span = view_span(view);
    const struct output *output =
        &pipeline
             ->outputs[pipeline_add_output(pipeline, storage, span.begin, span.end - span.begin)];
    if (view_bytes(view) > output->bytes)
        return error_set(pipeline->error, STATUS_INVALID,
                         "the destination's elements overlap each other");
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct operand *operand = &pipeline->operands[role];
        if (operand->storage &&
            output_overlaps(output, operand->storage, view_span(&operand->view)))
            return error_set(pipeline->error, STATUS_INVALID, "the destination overlaps %s",
                             role_name(role, false));
    }
    for (const struct output *other = pipeline->outputs; other < output; other++)
        if (output_overlaps(output, other->storage,
                            (struct byte_range){other->offset, other->offset + other->bytes}))
            return error_set(pipeline->error, STATUS_INVALID, "two destinations overlap");
    return true;
}

void pipeline_add_result(struct pipeline *pipeline, enum op op, int output, int64_t offset,
                         int64_t bytes)
{
    pipeline->results[pipeline->result_count++] = (struct result){op, output, offset, bytes, false};
}

void pipeline_add_stage(struct pipeline *pipeline, const struct stage *stage)
{
    pipeline->stages[pipeline->stage_count++] = stage;
}

void pipeline_plan_block(struct pipeline *pipeline, uint32_t reduced_axes, const int64_t *origin,
                         const int64_t *whole)
{
    const struct view *views[ROLE_COUNT];
    for (enum role role = 0; role < ROLE_COUNT; role++)
        views[role] = pipeline->operands[role].storage ? &pipeline->operands[role].view : NULL;
    plan_build_block(&pipeline->plan, views, reduced_axes, pipeline->accumulators.reduction.indexed,
                     origin, whole);
}

void pipeline_take_spec(struct pipeline *pipeline, const struct spec *spec)
{
    pipeline->labelled = spec->group_count > 0;
    pipeline->tabulates = spec_traits(spec) & (OP_RANKED | OP_BINNED | OP_TOP);
    if (!pipeline->operands[ROLE_LABELS].storage)
        return;
    if (plan_bytes(&pipeline->plan) > 0)
        pipeline->group_count = spec->group_count;
    else
        plan_spread(&pipeline->plan, &pipeline->plan, spec->group_count);
}

void pipeline_limit_table(struct pipeline *pipeline, int64_t bytes, int64_t row_bytes)
{
    const int64_t outputs = greater(bytes / row_bytes / pipeline_rows(pipeline, 1), 1);
    if (pipeline->max_outputs == 0 || outputs < pipeline->max_outputs)
        pipeline->max_outputs = outputs;
}

void pipeline_plan_reduce(struct pipeline *pipeline, const struct spec *spec)
{
    static const int64_t origin[VIEW_MAX_RANK];
    accumulators_choose(&pipeline->accumulators.reduction, spec);
    pipeline_plan_block(pipeline, spec->axes, origin, spec->input.shape);
    pipeline_take_spec(pipeline, spec);
    accumulators_add(pipeline);
    histogram_add(pipeline, spec, 0);
    quantiles_add(pipeline, spec, 0);
    top_add(pipeline, spec, 0);
}

int64_t pipeline_input_bytes(const struct pipeline *pipeline)
{
    return view_bytes(&pipeline->operands[ROLE_INPUT].view);
}

// ---- Cutting it ---------------------------------------------------------------------------------

bool pipeline_streams(const struct pipeline *pipeline)
{
    bool streams = true;
    for (int i = 0; i < pipeline->stage_count; i++)
        streams &= pipeline->stages[i]->streams;
    return streams;
}

static struct tiling_limits limits_narrow(struct tiling_limits limits,
                                          const struct pipeline *pipeline)
{
    const struct storage *input = pipeline->operands[ROLE_INPUT].storage;
    if (pipeline_input_bytes(pipeline) <= FEW_BYTES || storage_holder(input))
        return limits;
    struct packing packing;
    packing_plan(&packing, &pipeline->plan, limits.gap);
    limits.bytes = storage_limit_chunk(input, &packing, limits.bytes);
    return limits;
}

static struct tiling_limits streaming_limits(const struct pipeline *pipeline)
{
    const struct device *device = pipeline->device;
    struct memory source = storage_memory(pipeline->operands[ROLE_INPUT].storage, device);
    struct memory destination;
    if (pipeline->copies)
        destination = storage_memory(pipeline->outputs[0].storage, device);
    struct tiling_limits limits = device->class->limits(device, &pipeline->plan, &source,
                                                        pipeline->copies ? &destination : NULL);
    if (pipeline->operands[ROLE_INPUT].storage->remote) {
        limits.bytes = lesser(limits.bytes, FETCH_BYTES);
        limits.gap = DEVICE_HOST_GAP;
    }
    return limits_narrow(limits, pipeline);
}

// It chooses each operand's staging too.
static struct tiling_limits in_place_limits(struct pipeline *pipeline)
{
    struct tiling_limits limits =
        pipeline->device->class->limits(pipeline->device, &pipeline->plan, NULL, NULL);
    if (pipeline->whole_slices && !pipeline->group_count)
        limits.bytes /= SLICE_SLOWNESS;
    const bool sorts_elements =
        pipeline->group_count && !pipeline->device->discrete && !pipeline->lists_rows;
    int64_t elements = sorts_elements ? labels_chunk_positions(pipeline) : IN_PLACE_MAX_ELEMENTS;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct operand *operand = &pipeline->operands[role];
        if (operand->storage)
            elements = lesser(lesser(elements, staging_choose(pipeline, role)),
                              limits.bytes / dtype_size(operand->view.dtype));
    }
    const int size = dtype_size(pipeline->plan.dtype);
    limits.bytes = elements * size;
    limits.whole_outputs = pipeline->max_outputs;
    if (pipeline->group_count)
        labels_limit(&limits, pipeline);

    bool staged = pipeline->operands[ROLE_INPUT].staging != STAGING_NONE;
    if (!staged)
        limits = limits_narrow(limits, pipeline);
    if (staged || pipeline->whole_slices)
        limits.gap = 0;
    if (pipeline->whole_slices) {
        limits.bytes = greater(limits.bytes, plan_length(&pipeline->plan) * size);
        limits.outputs = 1;
    }
    return limits;
}

static void pipeline_cut(struct pipeline *pipeline)
{
    bool streams = pipeline_streams(pipeline);
    if (streams && pipeline_is_tiny(pipeline)) { // far within the CPU's limits
        tiling_fill(&pipeline->tiling, &pipeline->plan, INT64_MAX, INT64_MAX);
        return;
    }
    struct tiling_limits limits = streams ? streaming_limits(pipeline) : in_place_limits(pipeline);
    do
        tiling_cut(&pipeline->tiling, &pipeline->plan, &limits);
    while (pipeline->group_count && labels_narrow(&limits, pipeline));
}

int64_t scratch_reserve(struct pipeline *pipeline, int64_t bytes)
{
    int64_t offset = pipeline->scratch_bytes;
    pipeline->scratch_bytes += round_up(bytes, SCRATCH_ALIGNMENT);
    return offset;
}

void pipeline_count_table(struct pipeline *pipeline, int64_t chunk_bytes)
{
    int64_t bytes;
    if (__builtin_mul_overflow(chunk_bytes, pipeline->tiling.groups, &bytes) ||
        __builtin_add_overflow(pipeline->table_bytes, bytes, &pipeline->table_bytes))
        pipeline->table_bytes = INT64_MAX;
}

// A copy is cut only when it begins, since its limits depend on what is pinned by then.
void pipeline_compile(struct pipeline *pipeline, struct device *device)
{
    pipeline->device = device;
    if (pipeline->copies)
        return;
    if (pipeline->group_count)
        labels_fit(pipeline);
    pipeline_cut(pipeline);
    staging_reserve(pipeline);
    results_route(pipeline);
    if (pipeline->group_count)
        labels_reserve(pipeline);
    for (int i = 0; i < pipeline->stage_count; i++)
        if (pipeline->stages[i]->reserve)
            pipeline->stages[i]->reserve(pipeline);
}

// ---- Running it ---------------------------------------------------------------------------------

bool pipeline_launch(struct pipeline *pipeline, struct launch *launch)
{
    for (enum role role = 0; role < ROLE_COUNT && launch->plan; role++)
        if (pipeline->operands[role].storage)
            launch->operands[role] = (struct launch_operand){staging_memory(pipeline, role),
                                                             pipeline->operands[role].view.dtype};
    if (pipeline->group_count && launch->plan && plan_length(launch->plan) > 0) {
        launch->group_count = pipeline->group_count;
        if (!pipeline->sums_groups || pipeline->sum_bytes > 0)
            launch->sort_scratch = scratch_ref(pipeline, pipeline->sort_offset);
        launch->lists_rows = pipeline->lists_rows;
        launch->sorted = pipeline->at.sorted;
        pipeline->at.sorted = true;
    }
    return pipeline->device->class->launch(pipeline->device, launch, pipeline->error);
}

bool pipeline_clear(struct pipeline *pipeline, struct ref words, int64_t count)
{
    return pipeline_launch(
        pipeline, &(struct launch){.kind = LAUNCH_CLEAR, .words = {.to = words, .count = count}});
}

static bool pipeline_changes_state(const struct pipeline *pipeline)
{
    return pipeline->action == STATE_ADD || pipeline->action == STATE_MERGE;
}

// Judged only now, since a batch that was planned earlier may never have run.
static bool state_admit(struct pipeline *pipeline)
{
    struct storage *state = pipeline->state;
    if (state->spoiled)
        return error_set(pipeline->error, STATUS_INVALID,
                         "the running state holds part of a batch that failed or was cancelled: "
                         "open a new one");
    bool has_outputs = plan_outputs(&pipeline->plan) > 0;
    state->fed |=
        pipeline_changes_state(pipeline) && has_outputs && plan_length(&pipeline->plan) > 0;
    // A group may be empty, whether or not the others are.
    state->fed |= pipeline->action == STATE_OPEN && pipeline->labelled;
    for (int i = 0; i < pipeline->result_count && has_outputs && !state->fed; i++)
        if (op_needs_elements(pipeline->results[i].op))
            return error_set(pipeline->error, STATUS_INVALID,
                             "%s of no elements has no value: the state has had none",
                             op_name(pipeline->results[i].op));
    return true;
}

static void outputs_count_writer(const struct pipeline *pipeline, int change)
{
    for (int i = 0; i < pipeline->output_count; i++)
        if (storage_holder(pipeline->outputs[i].storage))
            pipeline->outputs[i].storage->writers += change;
}

// Returns whether there is anything to run.
static bool pipeline_begin(struct pipeline *pipeline)
{
    if (pipeline->state && !state_admit(pipeline))
        return false;
    pipeline->at.phase = PHASE_INIT;
    outputs_count_writer(pipeline, 1);
    if (pipeline->copies)
        pipeline_cut(pipeline);
    pipeline->at.unstaged =
        staging_roles(pipeline, STAGING_ONCE) | staging_roles(pipeline, STAGING_BY_CHUNK);
    struct device *device = pipeline->device;
    return pipeline->tiling.groups > 0 &&
           (pipeline->scratch_bytes == 0 ||
            device->class->allocate(&pipeline->scratch, device, pipeline->scratch_bytes,
                                    ALLOCATION_SCRATCH, pipeline->error));
}

// Moves on to the next stage that has an init, or in the last phase a finish; or returns false.
static bool stage_seek(struct pipeline *pipeline)
{
    struct progress *at = &pipeline->at;
    for (; at->stage < pipeline->stage_count; at->stage++) {
        const struct stage *stage = pipeline->stages[at->stage];
        if (at->phase == PHASE_INIT ? stage->init : stage->finish)
            return true;
    }
    return false;
}

static enum stage_outcome stage_step(struct pipeline *pipeline)
{
    struct progress *at = &pipeline->at;
    const struct stage *stage = pipeline->stages[at->stage];
    enum stage_outcome outcome = (at->phase == PHASE_INIT ? stage->init : stage->finish)(pipeline);
    if (outcome == STAGE_DONE) {
        at->stage++;
        at->moved = 0;
    }
    return outcome;
}

static void chunk_advance(struct pipeline *pipeline, const struct plan *chunk)
{
    struct progress *at = &pipeline->at;
    at->read_bytes += plan_bytes(chunk);
    if (++at->level == pipeline->tiling.depth) {
        at->level = 0;
        at->pass = (at->pass + 1) % pipeline->passes;
        at->group += at->pass == 0;
    }
    // A group of one chunk stays staged, and sorted, for all its passes.
    if (pipeline->tiling.depth > 1 || at->pass == 0) {
        at->unstaged = staging_roles(pipeline, STAGING_BY_CHUNK);
        at->sorted = false;
    }
    if (at->group == pipeline->tiling.groups) {
        at->phase = PHASE_FINISH;
        at->stage = 0;
    }
}

// A step stages at most one piece of an operand. The one that stages a chunk's last also runs that
// chunk.
static bool chunk_step(struct pipeline *pipeline)
{
    struct progress *at = &pipeline->at;
    if (at->unstaged) {
        enum role role = (enum role)__builtin_ctz(at->unstaged);
        const enum stage_outcome copied = staging_copy(pipeline, role);
        if (copied != STAGE_DONE)
            return copied == STAGE_CONTINUES;
        at->unstaged &= at->unstaged - 1;
    }
    if (at->unstaged)
        return true;

    struct plan tile;
    const struct plan *chunk;
    const enum stage_outcome ready = staging_chunk(&chunk, &tile, pipeline);
    if (ready != STAGE_DONE)
        return ready == STAGE_CONTINUES;
    for (int i = 0; i < pipeline->stage_count; i++) {
        const struct stage *stage = pipeline->stages[i];
        bool due = stage->chunk && (stage->every_pass || at->pass == pipeline->passes - 1);
        if (due && !stage->chunk(pipeline, chunk))
            return false;
    }
    chunk_advance(pipeline, chunk);
    return true;
}

static bool pipeline_advance(struct pipeline *pipeline)
{
    struct progress *at = &pipeline->at;
    if (at->phase == PHASE_NEW && !pipeline_begin(pipeline))
        return false;
    while (at->phase == PHASE_INIT && stage_seek(pipeline)) {
        enum stage_outcome outcome = stage_step(pipeline);
        if (outcome != STAGE_DONE)
            return outcome == STAGE_CONTINUES;
    }
    if (at->phase == PHASE_INIT)
        at->phase = PHASE_CHUNKS;
    bool stepped =
        at->phase == PHASE_CHUNKS ? chunk_step(pipeline) : stage_step(pipeline) != STAGE_FAILED;
    return stepped && (at->phase == PHASE_CHUNKS || stage_seek(pipeline));
}

bool pipeline_step(struct pipeline *pipeline)
{
    bool continues = pipeline->error->status == STATUS_OK && pipeline_advance(pipeline);
    if (pipeline->error->status != STATUS_OK && pipeline_changes_state(pipeline) &&
        pipeline->at.phase != PHASE_NEW)
        pipeline->state->spoiled = true;
    return continues;
}

bool pipeline_waits(const struct pipeline *pipeline)
{
    return pipeline->fetching && pipeline->error->status == STATUS_OK &&
           fetch_is_pending(pipeline->fetch);
}

void pipeline_end(struct pipeline *pipeline)
{
    fetch_release(pipeline->fetch);
    if (pipeline->at.phase != PHASE_NEW)
        outputs_count_writer(pipeline, -1);
    if (pipeline->error->status == STATUS_OK)
        results_collect(pipeline);
    if (pipeline->scratch)
        pipeline->device->class->release(pipeline->device, pipeline->scratch,
                                         pipeline->scratch_bytes, ALLOCATION_SCRATCH);
}

int64_t pipeline_queued_bytes(const struct pipeline *pipeline)
{
    return pipeline->at.read_bytes / pipeline->passes;
}

int64_t pipeline_working_bytes(const struct pipeline *pipeline)
{
    int64_t fetched = 0;
    for (const struct operand *operand = pipeline->operands;
         operand < pipeline->operands + ROLE_COUNT; operand++)
        if (operand->storage && operand->storage->remote)
            fetched = greater(fetched, operand->staging == STAGING_NONE
                                           ? lesser(view_bytes(&operand->view), FETCH_BYTES)
                                           : operand->staged_bytes);
    return pipeline->scratch_bytes + fetched;
}

void pipeline_list_code(struct code_list *list, const struct pipeline *pipeline)
{
    *list = (struct code_list){0};
    if (pipeline->copies)
        return;
    const enum dtype dtype =
        pipeline->action == STATE_MERGE ? pipeline->merge.dtype : pipeline->plan.dtype;
    accumulators_list_code(list, &pipeline->accumulators.reduction, dtype);
    if (pipeline->tabulates)
        list->accumulators[dtype] |= 1U << ACCUMULATOR_none;
    if (pipeline->tabulates && pipeline->operands[ROLE_OTHER].storage)
        list->accumulators[DTYPE_F64] |= 1U
                                         << ACCUMULATOR_sum; // which rounds a histogram's weights
}

int pipeline_sweeps(const struct pipeline *pipeline)
{
    return pipeline->copies ? 1 : (int)greater(pipeline->accumulators.reduction.pass_count, 1);
}
