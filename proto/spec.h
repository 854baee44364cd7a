// A spec says what a reduction computes: of which shape, over which axes, which operations and with
// which options. The command, the library, the daemon and saved states all hold this one structure,
// and spec_check is the one judge of it.
#pragma once

#include "proto/op.h"
#include "proto/view.h"

#include <stddef.h>

enum {
    SPEC_MAX_OPS = 64,
    SPEC_MAX_QUANTILES = 32,
    SPEC_MAX_BINS = 1 << 24,
    SPEC_MAX_LISTED_BINS = 4096, // whose edges fill half a packet
    SPEC_MAX_GROUPS = 1 << 26,
    SPEC_MAX_K = 1 << 20,
    STATE_VERSION = 2, // of the words that a state holds: see docs/states.md
};

// Saved states hold these numbers.
enum spec_flag {
    SPEC_KEEPDIMS = 1,
    SPEC_OMIT_NAN = 2,
    SPEC_MAGNITUDES = 4,
    SPEC_APPROXIMATE = 8,
    SPEC_F64 = 16,
    SPEC_F64_EDGES = 32,
    SPEC_WEIGHTED = 64,
    SPEC_ALL_FLAGS = 127
};

// The tensors that a reduction reads. All but the input are broadcast to its shape.
enum role {
    ROLE_INPUT,
    ROLE_MASK,   // a byte for each element, which is left out if that is 0
    ROLE_OTHER,  // the second input, or the weights
    ROLE_LABELS, // each element's group, or a negative number for none
    ROLE_COUNT
};

#define ELEMENT_ROLES ROLE_LABELS // the first ones, which an accumulator reads

struct spec {
    struct view input; // its dtype and shape count, and a state's first extent may be unknown
    uint32_t axes;     // a bit for each that is reduced
    uint32_t flags;
    int64_t group_count; // 0 without labels
    double ddof;
    int64_t bin_count;
    double range_low;
    double range_high;
    const double *edges; // bin_count + 1 of them, which its maker keeps; NULL for equal bins
    double atol;
    double rtol;
    size_t op_count;
    enum op ops[SPEC_MAX_OPS];
    double parameters[SPEC_MAX_OPS];
};

// Takes any number, and refuses one that is no operation.
bool spec_add_op(struct spec *spec, long long op, double parameter, struct error *error);

// Whether it takes SPEC_F64.
bool op_can_widen(enum op op);

// Whether the operations and options make sense, and go together. It zeroes the options that no
// operation takes, so that equal specs have equal fields.
bool spec_check(struct spec *spec, struct error *error);
// The same for a tensor in one of the roles; DTYPE_NONE stands for none.
bool spec_check_operand(const struct spec *spec, enum role role, enum dtype dtype,
                        struct error *error);
// The same for where an operation's result goes, which is NULL if that is made to fit.
bool spec_check_output(const struct spec *spec, enum op op, const struct view *output,
                       struct error *error);
// Gives an operand the shape of `input`, of which `axes` are reduced. Labels and weights that have
// the shape of those axes run along them. All else is broadcast.
bool spec_fit_operand(struct view *view, const struct spec *spec, enum role role,
                      const struct view *input, uint32_t axes, struct error *error);
// The first part of that, which adds axes of extent 1. A negative extent matches any.
void spec_align_operand(struct view *view, const struct spec *spec, enum role role,
                        const struct view *input, uint32_t axes);
// Whether a state can hold the reduction unfinished.
bool spec_is_mergeable(const struct spec *spec);
// The same with the reason, for a spec whose first extent may be unknown.
bool spec_check_state(const struct spec *spec, bool open_ended, struct error *error);

// Those of any of its operations.
unsigned spec_traits(const struct spec *spec);
// The parameter of the operation's first use, or NULL if it has none.
const double *spec_find(const struct spec *spec, enum op op);
enum dtype spec_result_dtype(const struct spec *spec, enum op op);
// Of its top-k operations, or 0.
int64_t spec_k(const struct spec *spec);
// The elements of an operation's result for each place on the kept axes: its groups, times its bins
// or its k.
int64_t spec_result_width(const struct spec *spec, enum op op);
// The C-order view of an operation's result. It fails if that is too large.
bool spec_result_view(struct view *view, const struct spec *spec, enum op op, struct error *error);

// A histogram's outer edges, as distances from an origin. That is 0, unless the bins are too narrow
// for f64 to tell their edges apart, and the input has 64 bits.
struct outer_edges {
    double origin, low, high;
};

// As in NumPy, they are half a unit out if the range has no width.
struct outer_edges spec_edges(const struct spec *spec);

// As a message names it: "the mask".
const char *role_name(enum role role, bool weighted);
