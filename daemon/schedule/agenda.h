// An agenda is what a job does beyond a plain reduction, as launches (kernels/devices/launch.h):
// masks, second inputs, histograms, quantiles and merges. Plain jobs have none.
//
// One tiling cuts all of it. Each group of outputs is read once for each digit of its quantiles,
// and all else is done in the last of those passes, so that one step writes a group's results.
// agenda.c plans on the loop thread, and agenda_step.c runs on the executor.
#pragma once

#include "daemon/schedule/staging.h"
#include "kernels/ops/quantile.h"

struct job;

enum {
    STATE_MAX_BYTES = 256 << 20 // a client with more outputs than fit can tile them, or seek
};

// A running state's buffer holds these one after another, each in the order of the outputs. Their
// numbers are the wire protocol's.
enum state_part {
    PART_ACCUMULATORS,
    PART_HISTOGRAM,
    PART_QUANTILES,
    PART_COUNT
};

// What a question asks to have counted.
struct counting {
    struct binning histogram; // with no bins if there is none
    struct quantiles quantiles;
    bool approximate;
};

enum selection {
    SELECTION_NONE,
    SELECTION_SLICES, // each chunk holds whole slices
    SELECTION_DIGITS, // digit by digit, through a table in scratch memory
    SELECTION_TABLE,  // in one pass, through such a table as a state has
};

struct agenda {
    struct operand operands[ROLE_COUNT]; // it holds the buffers of all but the input
    struct counting counting;

    // Of a job on a running state.
    enum dtype state_dtype;
    int64_t first_words[PART_COUNT]; // where the job begins in each part
    enum state_part merged_part;
    int64_t index_shift;

    // From agenda_plan.
    enum selection selection;
    int digits; // at least 1
    int64_t table_bytes;
    int64_t cursor_bytes;
    int64_t scratch_bytes; // for those and the stages

    // The executor's.
    char *scratch;
    int64_t *table;
    struct cursor *cursors;
    int64_t prepared_words; // of the histogram's result
    unsigned unstaged;      // a bit for each role that the next chunk still waits for
    int digit;
    int64_t read_bytes; // of the input, over all passes
};

static inline bool counting_is_empty(const struct counting *counting)
{
    return counting->histogram.bins == 0 && counting->quantiles.count == 0;
}

// Gives the job an empty agenda, unless it has one. A failure is left in the job.
bool agenda_open(struct job *job);
// Takes NULL too.
void agenda_destroy(struct agenda *agenda);

// Cuts the plan of a job that has its device, and sizes its scratch memory.
void agenda_plan(struct job *job);
// How the quantiles of such a job are counted in one of its passes.
void agenda_binning(struct binning *binning, const struct job *job, int digit);
// Whether the job's operands and tables each take at most `bytes`.
bool agenda_is_within(const struct job *job, int64_t bytes);

// Takes the scratch memory, which agenda_end returns. A failure is left in the job.
bool agenda_begin(struct job *job);
// Queues one step of a job that has a chunk due, and moves the job on if that completes the chunk.
bool agenda_step(struct job *job);
void agenda_end(struct job *job);
