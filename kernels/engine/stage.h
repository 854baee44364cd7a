// A stage is one part of a pipeline's work. The loop in pipeline.c runs each stage's init, then
// takes every chunk through all the stages, and then runs each one's finish.
//
// Each group of outputs is read `passes` times. A stage works in the last of those, unless it asks
// for all, so that one step writes a group's results. Steps take effect in order, so one piece of
// scratch memory serves every chunk, and the host never waits between two passes.
#pragma once

#include "kernels/engine/pipeline.h"

enum stage_outcome {
    STAGE_FAILED,
    STAGE_CONTINUES, // in another step
    STAGE_DONE,
};

// Any of the calls may be NULL.
struct stage {
    bool streams; // it needs no operand to be in place: see launch.h
    bool every_pass;
    void (*reserve)(struct pipeline *pipeline); // scratch memory, once the plan has been cut
    enum stage_outcome (*init)(struct pipeline *pipeline);
    bool (*chunk)(struct pipeline *pipeline, const struct plan *chunk);
    enum stage_outcome (*finish)(struct pipeline *pipeline);
};

// Each of these adds its stage, if the spec needs one. `state_word` is where its part of a running
// state begins.
void accumulators_add(struct pipeline *pipeline);
void histogram_add(struct pipeline *pipeline, const struct spec *spec, int64_t state_word);
void quantiles_add(struct pipeline *pipeline, const struct spec *spec, int64_t state_word);
// Comes first, since a plan depends on whether its reduction gives indices.
void accumulators_choose(struct reduction *reduction, const struct spec *spec);

// ---- What the stages use

void pipeline_add_stage(struct pipeline *pipeline, const struct stage *stage);
// Whether all its stages stream.
bool pipeline_streams(const struct pipeline *pipeline);
// Plans the operands as a block that begins at `origin` in a tensor of shape `whole`.
void pipeline_plan_block(struct pipeline *pipeline, uint32_t reduced_axes, const int64_t *origin,
                         const int64_t *whole);

// Returns where so many bytes begin in the scratch memory.
int64_t scratch_reserve(struct pipeline *pipeline, int64_t bytes);

static inline struct ref scratch_ref(const struct pipeline *pipeline, int64_t offset)
{
    return (struct ref){pipeline->scratch, offset};
}

static inline struct ref state_ref(const struct pipeline *pipeline, int64_t word)
{
    return (struct ref){pipeline->state->data, word * WORD_BYTES};
}

// Whether the chunk that is being run is the last for its outputs, in this pass.
static inline bool chunk_is_last(const struct pipeline *pipeline)
{
    return pipeline->at.level == pipeline->tiling.depth - 1;
}

// Gives the launch the pipeline's operands, if it has a plan, and queues it.
bool pipeline_launch(struct pipeline *pipeline, struct launch *launch);

// ---- results.c

// Chooses the way home of the results that are bound for the host, once the plan has been cut.
void results_route(struct pipeline *pipeline);
// Where the device writes a result in this step.
struct ref result_ref(struct pipeline *pipeline, int index);
void results_collect(const struct pipeline *pipeline);
