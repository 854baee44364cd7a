// What the words of a running state stand for. It is kept with the state's handle, and each job
// copies what it needs.
#pragma once

#include "daemon/rpc/request_parts.h"

struct state {
    struct question question; // about the whole, in which an unknown extent counts as 1
    bool open_ended;          // the extent of axis 0 is unknown
    int64_t outputs;
    int64_t part_words[PART_COUNT]; // for each output

    size_t op_count;
    enum op ops[JOB_MAX_RESULTS]; // in the order asked for
    double parameters[JOB_MAX_RESULTS];
};

// Finds a state by its handle. The job, which has its kind, adopts the question unless it copies.
bool state_find(struct grant *grant, struct job *job, uint64_t handle);

// Where a part begins in the state's buffer. With PART_COUNT, the words of all of them.
int64_t state_first_word(const struct state *state, enum state_part part);
