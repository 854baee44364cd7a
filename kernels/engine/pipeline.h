// A pipeline is a copy or a reduction as a device runs it: a plan that is cut into chunks, and the
// stages (stage.h) through which each chunk goes. It is made and run in this order:
//
//   pipeline_init, and then its operands, outputs and results
//   pipeline_plan_copy, pipeline_plan_reduce or one of state.h's    chooses the stages
//   placement_choose                                                chooses the device
//   pipeline_compile                                                cuts it, and sizes its scratch
//   pipeline_step, until that returns false; then pipeline_end
//
// It points to no spec but for its edges, and allocates nothing but its device's scratch memory and
// a fetch.
#pragma once

#include "kernels/engine/storage.h"

enum {
    PIPELINE_MAX_STAGES = 6,
    RESULT_ALIGNMENT = 16,
    WORD_BYTES = sizeof(int64_t),
    // Of the thread that steps a pipeline. The CPU takes over 2 MiB, which `ulimit -s` need not
    // allow.
    PIPELINE_STACK_BYTES = 8 << 20,
};

enum staging {
    STAGING_NONE,
    STAGING_ONCE,
    STAGING_BY_CHUNK,
};

// A tensor that is read. See staging.h for its way to the device.
struct operand {
    struct storage *storage; // NULL if there is no such operand
    struct view view;
    enum staging staging;
    int64_t staged_bytes;
    int64_t scratch_offset;
};

// Bytes that are written: a copy's destination, a state's words, or one or more results.
struct output {
    struct storage *storage;
    int64_t offset;
    int64_t bytes;
    int64_t scratch_offset; // where a discrete device gathers what is bound for the host
};

// One for each of the spec's operations, in their order. It is contiguous in C order.
struct result {
    enum op op;
    int output;
    int64_t offset; // within that output
    int64_t bytes;
    bool incremental; // every chunk adds to it, and not just the last
};

enum state_action {
    STATE_NONE,
    STATE_OPEN,
    STATE_ADD,
    STATE_MERGE,
    STATE_FINISH,
    STATE_SAVE,
};

// How far it has come.
struct progress {
    enum {
        PHASE_NEW,
        PHASE_INIT,
        PHASE_CHUNKS,
        PHASE_FINISH,
    } phase;
    int stage;     // whose init or finish is next
    int64_t moved; // by that init or finish, or by an operand's copy, which keeps its place here
    int64_t group; // of the next chunk
    int64_t level;
    int pass;
    unsigned unstaged;  // a bit for each role that the next chunk still waits for
    bool sorted;        // the next chunk, by label
    int64_t read_bytes; // of the input, over all passes
};

struct pipeline {
    struct error *error;   // takes any failure
    struct device *device; // the queue that runs it
    struct storage *state; // the words of a running state, on which it does this:
    enum state_action action;
    bool copies;
    bool may_overflow;   // a result
    bool labelled;       // its spec has groups
    int64_t group_count; // of each of the plan's outputs; 0 if no labels are read
    bool sums_groups;    // which then takes no sort
    int sum_bytes;       // of scratch memory that such a sum takes for each element
    bool lists_rows;     // as its launches do
    bool tabulates;      // for a histogram, quantiles or top-k
    int stage_count;
    const struct stage *stages[PIPELINE_MAX_STAGES];
    int output_count;
    int result_count;

    // What the stages ask of the chunks.
    int passes;          // over each group of outputs
    bool whole_slices;   // a chunk holds all the elements of its outputs
    int64_t max_outputs; // of a chunk; 0 for no limit
    int64_t table_bytes; // that all its steps clear or rank

    int64_t scratch_bytes;
    void *scratch;
    // For remote files. A reader calls `wake` when the pipeline no longer waits.
    void (*wake)(void *context);
    void *wake_context;
    struct fetch *fetch;
    bool fetching;     // for the next step
    bool maps_results; // see results.c
    char *mapped_results;
    struct progress at;

    // The rest is most of it, and a small request touches little of that. So it is left uncleared,
    // and each part is set by whoever uses it.
    struct operand operands[ROLE_COUNT];
    struct plan plan; // of a copy, a transfer into the first output
    struct tiling tiling;
    int64_t sort_offset; // in scratch memory, for labels
    struct {
        struct reduction reduction;
        int64_t scratch_offset; // of a group's states between its chunks
    } accumulators;
    struct {
        struct binning binning;
        const double *edges;  // listed ones, on the host
        int64_t edges_offset; // of their copy in scratch memory
        int result;
        int64_t state_word;    // where a state's table begins
        int64_t totals_offset; // of a weighted one's table in scratch memory
    } histogram;
    struct {
        struct quantiles wanted;
        bool one_pass; // through such a table as a state has
        int digit_width;
        int64_t state_word;
        int64_t row_bytes;
        int64_t table_offset; // in scratch memory
        int64_t cursor_offset;
    } quantiles;
    struct {
        struct top wanted;
        int64_t state_word;
        int64_t table_offset; // in scratch memory
    } top;
    struct word_arguments merge; // whose `to` counts from the state's start
    struct output outputs[SPEC_MAX_OPS];
    struct result results[SPEC_MAX_OPS];
};

void pipeline_init(struct pipeline *pipeline, struct error *error);
// The view has been checked against the storage.
void pipeline_set_operand(struct pipeline *pipeline, enum role role, struct storage *storage,
                          const struct view *view);
// Returns the output's index.
int pipeline_add_output(struct pipeline *pipeline, struct storage *storage, int64_t offset,
                        int64_t bytes);
// Adds a view's span as the last output, even if it fails for overlapping itself, an operand or
// another output.
bool pipeline_add_destination(struct pipeline *pipeline, struct storage *storage,
                              const struct view *view);
void pipeline_add_result(struct pipeline *pipeline, enum op op, int output, int64_t offset,
                         int64_t bytes);

// Of the input to a view of the first output, which has its dtype and shape.
void pipeline_plan_copy(struct pipeline *pipeline, const struct view *destination);
// The spec has been checked, and the operands have its input's shape.
void pipeline_plan_reduce(struct pipeline *pipeline, const struct spec *spec);

// Its `device` may afterwards be changed to the same device's other queue, with the same results.
void pipeline_compile(struct pipeline *pipeline, struct device *device);

// Queues the next step, and returns whether another follows. None does once `error` is set, which
// is also how to cancel it.
bool pipeline_step(struct pipeline *pipeline);
// Whether its next step would do nothing, since a remote file has yet to answer.
bool pipeline_waits(const struct pipeline *pipeline);
// Whether only the end of its steps shows that a result has overflowed, or a label is too large.
static inline bool pipeline_may_fail_late(const struct pipeline *pipeline)
{
    return pipeline->may_overflow || pipeline->group_count > 0;
}
// Comes once the last step has ended.
void pipeline_end(struct pipeline *pipeline);

// Of the input's elements; and how many of those the steps so far have queued.
int64_t pipeline_input_bytes(const struct pipeline *pipeline);
int64_t pipeline_queued_bytes(const struct pipeline *pipeline);
// Its scratch memory, and about as much as it holds of remote files.
int64_t pipeline_working_bytes(const struct pipeline *pipeline);
void pipeline_list_code(struct code_list *list, const struct pipeline *pipeline);
// How many times its kernels go through the input, at a guess.
int pipeline_sweeps(const struct pipeline *pipeline);
