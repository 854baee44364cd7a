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
void top_add(struct pipeline *pipeline, const struct spec *spec, int64_t state_word);
// Replaces the search of whole slices by the counting of digits.
void quantiles_count_digits(struct pipeline *pipeline);
// Comes first, since a plan depends on whether its reduction gives indices.
void accumulators_choose(struct reduction *reduction, const struct spec *spec);
// Of so many of the plan's outputs.
int64_t slots_words(const struct pipeline *pipeline, int64_t outputs);
// Adds to the list.
void accumulators_list_code(struct code_list *list, const struct reduction *reduction,
                            enum dtype input);

// What a state's parts hold for the spec.
void top_choose(struct top *top, const struct spec *spec);
int histogram_counter_words(const struct spec *spec);
// The sum of f64 whose slots are a weighted histogram's counters.
void histogram_choose_sum(struct reduction *reduction);

// ---- What the stages use

void pipeline_add_stage(struct pipeline *pipeline, const struct stage *stage);
// Notes what the spec asks beyond its stages. The plan has been made.
void pipeline_take_spec(struct pipeline *pipeline, const struct spec *spec);
// Keeps a chunk's table within `bytes`, given a row's. Every group has a row.
void pipeline_limit_table(struct pipeline *pipeline, int64_t bytes, int64_t row_bytes);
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

// The rows of a table, or the slots, of so many of the plan's outputs.
static inline int64_t pipeline_rows(const struct pipeline *pipeline, int64_t outputs)
{
    return pipeline->group_count > 0 ? outputs * pipeline->group_count : outputs;
}

// For a launch that turns a chunk's rows into results: a plan with an output for each of them.
static inline const struct plan *chunk_rows(struct plan *rows, const struct pipeline *pipeline,
                                            const struct plan *chunk)
{
    if (pipeline->group_count == 0)
        return chunk;
    plan_spread(rows, chunk, pipeline->group_count);
    return rows;
}

// Adds to the bytes that its steps clear or rank.
void pipeline_count_table(struct pipeline *pipeline, int64_t chunk_bytes);
bool pipeline_clear(struct pipeline *pipeline, struct ref words, int64_t count);
// Gives the launch the pipeline's operands, if it has a plan, and queues it.
bool pipeline_launch(struct pipeline *pipeline, struct launch *launch);

// ---- labels.c

// The positions that a chunk should sort: enough to repay the work on every group.
int64_t labels_chunk_positions(const struct pipeline *pipeline);
// Suits the stages to the device, before the plan is cut.
void labels_fit(struct pipeline *pipeline);
// Narrows the limits on a chunk's outputs.
void labels_limit(struct tiling_limits *limits, const struct pipeline *pipeline);
// Narrows the limits further, and returns true, if the plan's cut has too much to sort.
bool labels_narrow(struct tiling_limits *limits, const struct pipeline *pipeline);
// Once the plan has been cut.
void labels_reserve(struct pipeline *pipeline);

// ---- results.c

// Chooses the way home of the results that are bound for the host, once the plan has been cut.
void results_route(struct pipeline *pipeline);
// Where the device writes a result in this step.
struct ref result_ref(struct pipeline *pipeline, int index);
void results_collect(const struct pipeline *pipeline);
