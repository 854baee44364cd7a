// A running state is a reduction that takes its input in batches. Its words are storage on a
// device, and this structure says what they stand for. Each of the calls below plans a pipeline on
// them.
#pragma once

#include "kernels/engine/pipeline.h"

// The storage holds these one after another, each in the order of the outputs. Their numbers are
// the wire protocol's.
enum state_part {
    PART_ACCUMULATORS,
    PART_HISTOGRAM,
    PART_QUANTILES,
    PART_TOP,
    PART_COUNT
};

struct state {
    struct spec spec; // of the whole, in which an unknown extent counts as 1
    bool open_ended;  // the extent of axis 0 is unknown
    struct storage *words;

    // From state_measure.
    int64_t outputs;                // each group counts as one
    int64_t part_words[PART_COUNT]; // for each output
    uint8_t field_words[OP_END];    // of the accumulators' part: see slot.h
};

// A tensor of any shape, which a state of one axis takes as its elements from `start` on.
struct frame {
    struct view view; // in C order, with a first extent of at most 1
    int64_t rows;     // the true first extent
    int64_t start;
};

// For a state that has its spec, which has been checked.
bool state_measure(struct state *state, struct error *error);
int64_t state_bytes(const struct state *state);

// Empties the accumulators, in words that have been zeroed.
void state_plan_open(struct pipeline *pipeline, const struct state *state);
// The pipeline's operands are a batch that begins at `origin` in the whole, or in the `frame` if
// that is not NULL.
bool state_plan_add(struct pipeline *pipeline, const struct state *state, const int64_t *origin,
                    const struct frame *frame);
// The pipeline has its results. The state stays as it is.
void state_plan_finish(struct pipeline *pipeline, const struct state *state);

// Makes so many of a part's words the pipeline's input, for pipeline_plan_copy.
bool state_plan_save(struct pipeline *pipeline, const struct state *state, int part, int64_t first,
                     int64_t count);
// The pipeline's input is saved words, in one packed axis of i64.
bool state_plan_merge(struct pipeline *pipeline, const struct state *state, int part, int64_t first,
                      int64_t index_shift);

// What opening it needs.
void state_list_code(struct code_list *list, const struct state *state);
