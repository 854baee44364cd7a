// A reduction is a request's operations, grouped into passes over the data: one for each
// accumulator that they need. Devices run it on one chunk at a time.
#pragma once

#include "kernels/ops/list.h"
#include "proto/op.h"

#include <stddef.h>
#include <stdint.h>

// A bound on magnitudes, rounded down for each kind of value that is compared with it.
struct limit {
    double real;
    uint64_t whole;
    float narrow;
};

// `real` is not negative, and may be infinite.
struct limit limit_of(double real);

struct reduction_options {
    uint64_t ops; // OP_BIT of each
    bool omit_nan;
    // Results are f64. States of narrower floats are finished as f64's, which have the same words.
    bool widened;
    bool weighted; // by the second input; results are f64 then too
    double ddof;
    struct limit limit; // of count_beyond and first_beyond
    double atol;        // a pair mismatches where |a - b| > atol + rtol × |b|
    double rtol;
    int64_t unread; // elements of each output that the plan leaves out, since they are only counted
};

#define OP_BIT(op) (UINT64_C(1) << (op))

// One result, as a state is finished for it.
struct wanted {
    enum op op;
    enum dtype input;
    double ddof;
    bool widened;
    int64_t unread;
    uint32_t *troubled; // gains a bit for each lane whose result cannot stand
};

struct pass {
    enum accumulator accumulator;
    struct reduction_options options; // with this pass's share of the operations
    int state_words;
    int first_word; // of its state, among those of one output
    int index_word; // of its state, which holds an index or INT64_MAX for none; or NO_INDEX
};

struct reduction {
    int pass_count;
    struct pass passes[ACCUMULATOR_COUNT];
    bool paired;        // it has two inputs, and its states are CLASS_F64's
    bool indexed;       // for plan_build
    size_t state_bytes; // for each output, over all passes
};

// The dtype whose accumulators finish the states of `input`.
static inline enum dtype finishing_dtype(const struct reduction_options *options, enum dtype input)
{
    return options->weighted || (options->widened && dtype_kind(input) == KIND_FLOAT) ? DTYPE_F64
                                                                                      : input;
}

enum accumulator op_accumulator(enum op op, bool weighted);
int accumulator_words(enum accumulator accumulator);

// Operations that have no accumulator get no pass.
void reduction_init(struct reduction *reduction, const struct reduction_options *options);

// Whether an integer sum or product of so many elements could leave its dtype.
bool reduction_may_overflow(const struct reduction *reduction, enum dtype dtype, int64_t length);

// Of one output's states, over all passes.
static inline int reduction_words(const struct reduction *reduction)
{
    return (int)(reduction->state_bytes / sizeof(int64_t));
}
