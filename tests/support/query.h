// A query is a trial with all that a request may add to one: a mask, a second input or weights,
// labels, quantiles, a histogram and top-k.
#pragma once

#include "tests/support/reference.h"
#include "tests/support/trial.h"

enum {
    QUERY_MAX_QUANTILES = 32,
    QUERY_MAX_OPS = OP_END + QUERY_MAX_QUANTILES,
};

struct query {
    struct trial input; // with the axes and the options, whose set of operations is not used
    // In their own shapes, before broadcasting. Absent if they have no data.
    struct trial mask, other, labels;
    bool weighted; // by `other`
    int64_t group_count;
    int op_count;
    enum op ops[QUERY_MAX_OPS];
    double parameters[QUERY_MAX_OPS];
    struct edges edges;
    bool magnitudes, approximate;
};

// What one way of running a query gave.
struct attempt {
    char name[160];
    void *results[QUERY_MAX_OPS]; // in the order of the operations
    char error[320];              // empty unless it failed or is wrong
};

void query_add(struct query *query, enum op op, double parameter);
void query_destroy(struct query *query);
void query_print(FILE *stream, const struct query *query);
enum dtype query_result_dtype(const struct query *query, int number);
// The extent of a result's axis of bins or of k, or 0.
int64_t query_result_depth(const struct query *query, int number);
int64_t query_result_bytes(const struct query *query, int number);
// Another operand in the shape of the input, sharing its data.
struct trial query_broadcast(const struct query *query, const struct trial *operand);
// Gives each attempt that has no error yet its first wrong output as one.
void query_check(struct attempt *attempts, int count, const struct query *query);
// The sums and products of integers that do not fit, for some output.
uint64_t query_overflowing_ops(const struct query *query);
// Takes those out, since they would fail the whole request.
void query_avoid_overflow(struct query *query);
void attempt_destroy(struct attempt *attempt);

// ---- query_draw.c. With `packed`, operands are aligned and in C order, as fast paths want them.

// Gives `shaped` a layout and data. There are no operations yet.
struct query query_draw(struct random *random, const struct trial *shaped, bool packed);
void query_draw_mask(struct query *query, struct random *random, bool packed);
void query_draw_labels(struct query *query, struct random *random, int64_t max_groups, bool packed);
// These add operations.
void query_draw_plain(struct query *query, struct random *random);
void query_draw_pair(struct query *query, struct random *random, enum dtype dtype, bool packed);
void query_draw_top(struct query *query, struct random *random, int64_t max_k);
// And weights, which are not negative.
void query_draw_weighted(struct query *query, struct random *random, bool packed);
void query_draw_quantiles(struct query *query, struct random *random);
// It moves some elements onto the edges, and beside them.
void query_draw_histogram(struct query *query, struct random *random);
