#include "kernels/engine/placement.h"

#include "kernels/engine/stage.h"

enum {
    // A core takes some microseconds over this much, as a hand-off to a thread and back does.
    TINY_BYTES = 64 << 10,
    TINY_OUTPUTS = 1024,
    // What a GPU must save to be worth opening. It counts while the GPU is open too, so that a
    // request's device does not depend on those before it.
    OPENING_NS = 10 * 1000 * 1000,
};

// Whether DMA can take the input from where it lies. Anything else, a file too, passes through the
// CPU's threads on its way to a GPU, and they may as well reduce it.
static bool input_suits_dma(const struct pipeline *pipeline)
{
    if (!pipeline->operands[ROLE_INPUT].storage->suits_dma)
        return false;
    struct packing packing;
    packing_plan(&packing, &pipeline->plan, 0);
    return packing.run_bytes == packing.bytes && packing.bytes == pipeline_input_bytes(pipeline);
}

// The devices' costs are of plain reductions alone. Other stages may read their input several
// times.
static bool pipeline_may_move(const struct pipeline *pipeline)
{
    return !pipeline->copies && !pipeline->state && pipeline_streams(pipeline) &&
           input_suits_dma(pipeline);
}

static double device_cost(const struct device *device, const struct pipeline *pipeline)
{
    struct workload workload = {.reduction = &pipeline->accumulators.reduction,
                                .dtype = pipeline->plan.dtype,
                                .input_bytes = pipeline_input_bytes(pipeline),
                                .pinnable = pipeline->operands[ROLE_INPUT].storage->bytes >=
                                            DEVICE_PIN_MIN_BYTES};
    for (int i = 0; i < pipeline->output_count; i++)
        workload.output_bytes += pipeline->outputs[i].bytes;
    return device->class->cost(device, &workload) +
           (device->discrete && !device->required ? OPENING_NS : 0);
}

static struct device *device_quickest(const struct devices *devices,
                                      const struct pipeline *pipeline)
{
    struct device *best = devices_cpu(devices);
    if (devices->count == 1 || !pipeline_may_move(pipeline))
        return best;
    double least = device_cost(best, pipeline);
    for (int i = 1; i < devices->count; i++) {
        struct device *gpu = devices->all[i];
        if (gpu->refusal.status != STATUS_OK || gpu->unsuited)
            continue;
        const double cost = device_cost(gpu, pipeline);
        if (cost < least) {
            best = gpu;
            least = cost;
        }
    }
    return best;
}

bool placement_needs_gpus(const struct devices *devices, const struct pipeline *pipeline,
                          struct device_name wanted)
{
    if (wanted.backend != BACKEND_AUTO)
        return wanted.backend != BACKEND_cpu;
    return pipeline_may_move(pipeline) && device_cost(devices_cpu(devices), pipeline) > OPENING_NS;
}

// The one discrete device that holds any of its storage, or NULL.
static bool holder_find(struct device **holder, const struct pipeline *pipeline)
{
    *holder = NULL;
    for (int i = 0; i < ROLE_COUNT + pipeline->output_count; i++) {
        const struct storage *storage = i < ROLE_COUNT ? pipeline->operands[i].storage
                                                       : pipeline->outputs[i - ROLE_COUNT].storage;
        struct device *other = storage ? storage_holder(storage) : NULL;
        // The destination's device runs a copy between two.
        if (other && *holder && other != *holder && (!pipeline->copies || pipeline->state))
            return error_set(pipeline->error, STATUS_INVALID,
                             "the request's data is on both %s and %s: copy it to one first",
                             (*holder)->name, other->name);
        if (other)
            *holder = other;
    }
    return true;
}

bool placement_choose(struct device **device, const struct devices *devices,
                      const struct pipeline *pipeline, struct device_name wanted)
{
    struct device *holder;
    if (!holder_find(&holder, pipeline))
        return false;
    struct device *chosen;
    if (pipeline->state)
        chosen = pipeline->state->device;
    else if (wanted.backend == BACKEND_AUTO)
        chosen = holder ? holder : device_quickest(devices, pipeline);
    else if (!devices_find(&chosen, devices, wanted, pipeline->error))
        return false;
    if (holder && holder != chosen)
        return error_set(pipeline->error, STATUS_INVALID,
                         "a tensor is on %s, but %s %s: copy it there first", holder->name,
                         pipeline->state ? "the running state is on" : "the request names",
                         chosen->name);
    *device = chosen;
    return true;
}

// Spans are bounded as well as sizes, because each page that is touched may be a fault or a read.
static bool pipeline_is_within(const struct pipeline *pipeline, int64_t bytes)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct operand *operand = &pipeline->operands[role];
        if (!operand->storage)
            continue;
        struct byte_range span = view_span(&operand->view);
        if (view_bytes(&operand->view) > bytes || span.end - span.begin > bytes)
            return false;
    }
    int64_t room = bytes;
    for (int i = 0; i < pipeline->output_count && room >= 0; i++)
        room -= pipeline->outputs[i].bytes;
    return room >= 0 && pipeline->table_bytes <= bytes;
}

bool pipeline_is_small(const struct pipeline *pipeline)
{
    if (!pipeline_is_within(pipeline, DEVICE_EXPRESS_BYTES))
        return false;
    if (pipeline_input_bytes(pipeline) <= DEVICE_EXPRESS_BYTES / (DEVICE_HOST_GAP + 1))
        return true; // even with a gap after each element
    struct packing packing;
    packing_plan(&packing, &pipeline->plan, DEVICE_HOST_GAP);
    return packing.bytes <= DEVICE_EXPRESS_BYTES;
}

bool pipeline_is_tiny(const struct pipeline *pipeline)
{
    // Quantiles, which limit a chunk's outputs, cost much more than their bytes.
    if (pipeline->device->discrete || pipeline->state || pipeline->max_outputs > 0 ||
        pipeline->group_count > 0)
        return false;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (pipeline->operands[role].storage && pipeline->operands[role].storage->is_file)
            return false;
    return pipeline_is_within(pipeline, TINY_BYTES) &&
           (pipeline->copies || plan_outputs(&pipeline->plan) <= TINY_OUTPUTS);
}
