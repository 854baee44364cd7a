// The stage of a copy, whose plan is a transfer.
#include "kernels/devices/transfer.h"
#include "kernels/engine/stage.h"

static bool copy_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    return pipeline_launch(
        pipeline, &(struct launch){.kind = LAUNCH_COPY,
                                   .plan = chunk,
                                   .destination = storage_memory(pipeline->outputs[0].storage,
                                                                 pipeline->device)});
}

void pipeline_plan_copy(struct pipeline *pipeline, const struct view *destination)
{
    static const struct stage stage = {.streams = true, .chunk = copy_chunk};
    pipeline->copies = true;
    transfer_build(&pipeline->plan, &pipeline->operands[ROLE_INPUT].view, destination);
    pipeline_add_stage(pipeline, &stage);
}
