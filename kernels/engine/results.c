// How results that are bound for the host get there from a discrete device. Small ones are written
// to mapped host memory by the last step. Others are gathered in scratch memory, and a last stage
// downloads them.
#include "kernels/devices/transfer.h"
#include "kernels/engine/stage.h"
#include "kernels/plan/arithmetic.h"

#include <string.h>

static bool output_is_remote(const struct pipeline *pipeline, const struct output *output)
{
    return pipeline->device->discrete && !storage_holder(output->storage);
}

static bool result_is_remote(const struct pipeline *pipeline, int index)
{
    return output_is_remote(pipeline, &pipeline->outputs[pipeline->results[index].output]);
}

// Where a result begins in the mapped memory. With `result_count`, the room that all of them take.
static int64_t mapped_offset(const struct pipeline *pipeline, int index)
{
    int64_t offset = 0;
    for (int i = 0; i < index && offset <= DEVICE_MAPPED_RESULT_BYTES; i++)
        if (result_is_remote(pipeline, i))
            offset += round_up(pipeline->results[i].bytes, RESULT_ALIGNMENT);
    return offset;
}

static bool results_may_map(const struct pipeline *pipeline)
{
    for (int i = 0; i < pipeline->result_count; i++)
        if (pipeline->results[i].incremental && result_is_remote(pipeline, i))
            return false;
    return pipeline->tiling.groups == 1 &&
           mapped_offset(pipeline, pipeline->result_count) <= DEVICE_MAPPED_RESULT_BYTES;
}

// Its place is the bytes that have been downloaded, of all the remote outputs end to end.
static enum stage_outcome results_download(struct pipeline *pipeline)
{
    struct device *device = pipeline->device;
    const struct output *output = NULL;
    int64_t done = 0, total = 0;
    for (const struct output *next = pipeline->outputs;
         next < pipeline->outputs + pipeline->output_count; next++) {
        if (!output_is_remote(pipeline, next))
            continue;
        if (total <= pipeline->at.moved) {
            output = next;
            done = pipeline->at.moved - total;
        }
        total += next->bytes;
    }
    if (!output || pipeline->at.moved == total)
        return STAGE_DONE;

    struct plan chunk;
    struct launch copy = {.kind = LAUNCH_COPY,
                          .plan = &chunk,
                          .operands = {{{.data = pipeline->scratch, .resident = true}, DTYPE_U8}},
                          .destination = storage_memory(output->storage, device)};
    transfer_build_bytes(&chunk, output->scratch_offset + done, output->offset + done,
                         output->bytes - done);
    int64_t limit =
        device->class->limits(device, &chunk, &copy.operands[ROLE_INPUT].memory, &copy.destination)
            .bytes;
    chunk.axes[0].extent = lesser(output->bytes - done, limit);
    pipeline->at.moved += chunk.axes[0].extent;
    if (!device->class->launch(device, &copy, pipeline->error))
        return STAGE_FAILED;
    return pipeline->at.moved < total ? STAGE_CONTINUES : STAGE_DONE;
}

void results_route(struct pipeline *pipeline)
{
    static const struct stage download = {.streams = true, .finish = results_download};
    if (!pipeline->device->discrete || (pipeline->maps_results = results_may_map(pipeline)))
        return;
    bool any = false;
    for (struct output *output = pipeline->outputs;
         output < pipeline->outputs + pipeline->output_count; output++) {
        if (output_is_remote(pipeline, output)) {
            output->scratch_offset = scratch_reserve(pipeline, output->bytes);
            any = true;
        }
    }
    if (any)
        pipeline_add_stage(pipeline, &download);
}

struct ref result_ref(struct pipeline *pipeline, int index)
{
    const struct result *result = &pipeline->results[index];
    const struct output *output = &pipeline->outputs[result->output];
    if (!output_is_remote(pipeline, output))
        return (struct ref){output->storage->data, output->offset + result->offset};
    if (!pipeline->maps_results)
        return scratch_ref(pipeline, output->scratch_offset + result->offset);
    struct ref mapped;
    pipeline->mapped_results = pipeline->device->class->step_map_results(&mapped, pipeline->device);
    return ref_add(mapped, mapped_offset(pipeline, index));
}

void results_collect(const struct pipeline *pipeline)
{
    for (int i = 0; i < pipeline->result_count && pipeline->mapped_results; i++) {
        const struct result *result = &pipeline->results[i];
        const struct output *output = &pipeline->outputs[result->output];
        if (output_is_remote(pipeline, output))
            memcpy((char *)output->storage->data + output->offset + result->offset,
                   pipeline->mapped_results + mapped_offset(pipeline, i), (size_t)result->bytes);
    }
}
