#include "proto/spec.h"

#include "proto/wording.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum {
    // Edges are rounded, and must stay well within half a bin of where they belong.
    MIN_ULPS_PER_BIN = 8
};

bool spec_add_op(struct spec *spec, long long op, double parameter, struct error *error)
{
    if (!op_is_valid(op))
        return error_set(error, STATUS_INVALID, "%lld is not an operation", op);
    if (spec->op_count == SPEC_MAX_OPS)
        return error_set(error, STATUS_INVALID, "a reduction takes 1 to %d operations",
                         SPEC_MAX_OPS);
    spec->ops[spec->op_count] = (enum op)op;
    spec->parameters[spec->op_count++] = parameter;
    return true;
}

static bool parameter_check(enum op op, double parameter, struct error *error)
{
    if (op_traits(op) & OP_RANKED)
        return (parameter >= 0 && parameter <= 1) ||
               error_set(error, STATUS_INVALID, "a quantile must be from 0 to 1, not %g",
                         parameter);
    if (op_traits(op) & OP_LIMIT)
        return parameter >= 0 ||
               error_set(error, STATUS_INVALID, "the limit of %s must be 0 or more, not %g",
                         op_name(op), parameter);
    if (op_traits(op) & OP_TOP)
        return (parameter >= 1 && parameter <= SPEC_MAX_K && parameter == (int32_t)parameter) ||
               error_set(error, STATUS_INVALID, "%s needs a whole k from 1 to %d, not %g",
                         op_name(op), SPEC_MAX_K, parameter);
    return parameter == 0 || error_set(error, STATUS_INVALID, "%s takes no parameter", op_name(op));
}

// Against the operations before it.
static bool company_check(const struct spec *spec, size_t index, struct error *error)
{
    enum op op = spec->ops[index], first = spec->ops[0];
    bool paired = op_traits(op) & OP_PAIR;
    if ((op_traits(op) ^ op_traits(first)) & OP_PAIR)
        return error_set(
            error, STATUS_INVALID,
            "%s takes two inputs and %s one, so they cannot be mixed: ask for them apart",
            op_name(paired ? op : first), op_name(paired ? first : op));
    size_t repeats = 0;
    for (size_t i = 0; i < index; i++) {
        repeats += spec->ops[i] == op;
        const unsigned shared = op_traits(spec->ops[i]) & op_traits(op) & (OP_LIMIT | OP_TOP);
        if (spec->ops[i] != op && shared && spec->parameters[i] != spec->parameters[index])
            return error_set(error, STATUS_INVALID, "%s and %s must have one %s in a request",
                             op_name(spec->ops[i]), op_name(op), shared == OP_TOP ? "k" : "limit");
    }
    if (!(op_traits(op) & OP_RANKED))
        return repeats == 0 || error_set(error, STATUS_INVALID, "%s is repeated", op_name(op));
    return repeats < SPEC_MAX_QUANTILES ||
           error_set(error, STATUS_INVALID, "a request takes at most %d quantiles",
                     SPEC_MAX_QUANTILES);
}

static bool magnitudes_check(enum op op, struct error *error)
{
    return op_traits(op) & (OP_EVEN | OP_RANKED | OP_BINNED | OP_TOP) ||
           error_set(
               error, STATUS_INVALID,
               "%s cannot take magnitudes, which are for quantiles, histograms and top-k: absmax "
               "is the largest magnitude, and norm1 their sum",
               op_name(op));
}

static bool weights_check(enum op op, struct error *error)
{
    return op_traits(op) & OP_WEIGHTS ||
           error_set(error, STATUS_INVALID,
                     "%s takes no weights, which are for sum, mean, var, std and histogram",
                     op_name(op));
}

// The least that the bins' width can be, at these edges.
static double least_width(const struct spec *spec, struct outer_edges edges)
{
    const double size = fabs(edges.low) > fabs(edges.high) ? fabs(edges.low) : fabs(edges.high);
    const double step = MIN_ULPS_PER_BIN * DBL_EPSILON * size;
    return (step > DBL_MIN ? step : DBL_MIN) * (double)spec->bin_count;
}

struct outer_edges spec_edges(const struct spec *spec)
{
    const double low = spec->range_low, high = spec->range_high;
    double margin = !spec->edges && low == high ? 0.5 : 0;
    const struct outer_edges plain = {0, low - margin, high + margin};
    if (spec->edges || plain.high - plain.low >= least_width(spec, plain))
        return plain;
    if (dtype_size(spec->input.dtype) == 8)
        return (struct outer_edges){low, -margin, high - low + margin};
    margin = margin > 0 ? least_width(spec, plain) : 0; // which still holds no other element
    return (struct outer_edges){0, low - margin, high + margin};
}

bool op_can_widen(enum op op)
{
    return (op_result(op) == RESULT_TOTAL || op_result(op) == RESULT_REAL) &&
           !(op_traits(op) & OP_RANKED);
}

static bool f64_check(enum op op, struct error *error)
{
    return op_can_widen(op) ||
           error_set(error, STATUS_INVALID,
                     "only sums, products, moments and norms can be asked for in %s, and not %s",
                     dtype_word(DTYPE_F64), op_name(op));
}

// It sets the range from them.
static bool edges_check(struct spec *spec, struct error *error)
{
    if (spec->bin_count < 1 || spec->bin_count > SPEC_MAX_LISTED_BINS)
        return error_set(error, STATUS_INVALID, "a histogram with listed edges has 1 to %d bins",
                         SPEC_MAX_LISTED_BINS);
    for (int64_t i = 0; i < spec->bin_count; i++)
        if (!(spec->edges[i] <= spec->edges[i + 1]))
            return error_set(error, STATUS_INVALID,
                             "a histogram's edges must rise, but %g follows %g", spec->edges[i + 1],
                             spec->edges[i]);
    spec->range_low = spec->edges[0];
    spec->range_high = spec->edges[spec->bin_count];
    return true;
}

static bool range_check(const struct spec *spec, struct error *error)
{
    const struct outer_edges edges = spec_edges(spec);
    const double low = edges.low, high = edges.high;
    if (spec->bin_count < 1 || spec->bin_count > SPEC_MAX_BINS)
        return error_set(error, STATUS_INVALID, "a histogram has 1 to %d bins", SPEC_MAX_BINS);
    if (!isfinite(high - low))
        return error_set(error, STATUS_INVALID,
                         "a histogram's range, and its width, must be finite");
    if (low > high)
        return error_set(error, STATUS_INVALID, "a histogram's range must not end below its start");
    return high - low >= least_width(spec, edges) ||
           error_set(error, STATUS_INVALID,
                     "the histogram has too many bins for so narrow a range");
}

static bool bins_check(struct spec *spec, struct error *error)
{
    return spec->edges ? edges_check(spec, error) : range_check(spec, error);
}

// Of the axes that a result gains.
static bool last_axes_check(const struct spec *spec, unsigned traits, struct error *error)
{
    if (spec->group_count < 0 || spec->group_count > SPEC_MAX_GROUPS)
        return error_set(error, STATUS_INVALID, "a reduction has 1 to %d groups, not %" PRId64,
                         SPEC_MAX_GROUPS, spec->group_count);
    if (spec->group_count > 0 && traits & OP_PAIR)
        return error_set(error, STATUS_INVALID, "%s has two inputs, and so takes no labels",
                         op_name(spec->ops[0]));
    const int kept =
        spec->input.rank - (spec->flags & SPEC_KEEPDIMS ? 0 : __builtin_popcount(spec->axes));
    return kept + (spec->group_count > 0) + !!(traits & (OP_BINNED | OP_TOP)) <= VIEW_MAX_RANK ||
           error_set(error, STATUS_INVALID, "%s, but its result has %d axes already",
                     traits & OP_BINNED ? "a histogram adds an axis of bins"
                     : traits & OP_TOP  ? "top-k adds an axis"
                                        : "a reduction by label adds an axis of groups",
                     VIEW_MAX_RANK);
}

static bool tolerances_check(const struct spec *spec, struct error *error)
{
    return (isfinite(spec->atol) && spec->atol >= 0 && isfinite(spec->rtol) && spec->rtol >= 0) ||
           error_set(error, STATUS_INVALID,
                     "atol and rtol must be finite and 0 or more, not %g and %g", spec->atol,
                     spec->rtol);
}

bool spec_check(struct spec *spec, struct error *error)
{
    if (spec->op_count == 0)
        return error_set(error, STATUS_INVALID,
                         "a reduction takes 1 to %d operations, and this names no operation",
                         SPEC_MAX_OPS);
    if (!isfinite(spec->ddof))
        return error_set(error, STATUS_INVALID, "ddof is not a finite number");
    for (size_t i = 0; i < spec->op_count; i++)
        if (!parameter_check(spec->ops[i], spec->parameters[i], error) ||
            !company_check(spec, i, error) ||
            (spec->flags & SPEC_MAGNITUDES && !magnitudes_check(spec->ops[i], error)) ||
            (spec->flags & SPEC_WEIGHTED && !weights_check(spec->ops[i], error)) ||
            (spec->flags & SPEC_F64 && !f64_check(spec->ops[i], error)))
            return false;

    unsigned traits = spec_traits(spec);
    if (!(traits & OP_TOLERANT))
        spec->atol = spec->rtol = 0;
    if (!(traits & OP_BINNED)) {
        spec->bin_count = 0;
        spec->range_low = spec->range_high = 0;
        spec->edges = NULL;
    }
    if (!(traits & OP_BINNED) || dtype_kind(spec->input.dtype) != KIND_FLOAT ||
        spec->input.dtype == DTYPE_F64)
        spec->flags &= ~(uint32_t)SPEC_F64_EDGES;
    return tolerances_check(spec, error) && (!(traits & OP_BINNED) || bins_check(spec, error)) &&
           last_axes_check(spec, traits, error);
}

bool spec_check_operand(const struct spec *spec, enum role role, enum dtype dtype,
                        struct error *error)
{
    if (role == ROLE_MASK && dtype && dtype != DTYPE_BOOL && dtype != DTYPE_I8 && dtype != DTYPE_U8)
        return error_set(error, STATUS_INVALID, "a mask is bool, %s or %s, not %s",
                         dtype_word(DTYPE_I8), dtype_word(DTYPE_U8), dtype_word(dtype));
    if (role == ROLE_LABELS && dtype && dtype_kind(dtype) == KIND_FLOAT)
        return error_set(error, STATUS_INVALID, "labels are integers, not %s", dtype_word(dtype));
    if (role == ROLE_LABELS && !spec->group_count != !dtype)
        return error_set(error, STATUS_INVALID,
                         dtype ? "there are labels, but no number of groups"
                               : "there is a number of groups, but no labels");
    if (role == ROLE_OTHER && spec->flags & SPEC_WEIGHTED)
        return dtype || error_set(error, STATUS_INVALID, "a weighted reduction needs its weights");
    if (role == ROLE_OTHER && !(spec_traits(spec) & OP_PAIR) != !dtype)
        return error_set(error, STATUS_INVALID, "%s %s second input", op_name(spec->ops[0]),
                         dtype ? "takes no" : "needs a");
    return true;
}

void spec_align_operand(struct view *view, const struct spec *spec, enum role role,
                        const struct view *input, uint32_t axes)
{
    const bool may = role == ROLE_LABELS || (role == ROLE_OTHER && spec->flags & SPEC_WEIGHTED);
    if (!may || view->rank != __builtin_popcount(axes))
        return;
    struct view aligned = *view;
    aligned.rank = input->rank;
    for (int axis = 0, own = 0; axis < input->rank; axis++) {
        const bool reduced = axes >> axis & 1;
        const int64_t extent = reduced ? view->shape[own] : 1;
        if (reduced && extent != input->shape[axis] && input->shape[axis] >= 0 &&
            (extent >= 0 || axis > 0))
            return;
        aligned.shape[axis] = extent;
        aligned.strides[axis] = reduced ? view->strides[own++] : 0;
    }
    *view = aligned;
}

bool spec_fit_operand(struct view *view, const struct spec *spec, enum role role,
                      const struct view *input, uint32_t axes, struct error *error)
{
    spec_align_operand(view, spec, role, input, axes);
    return view_broadcast(view, input, role_name(role, spec->flags & SPEC_WEIGHTED), error);
}

bool spec_check_output(const struct spec *spec, enum op op, const struct view *output,
                       struct error *error)
{
    struct view result;
    if (!spec_result_view(&result, spec, op, error))
        return false;
    if (op_needs_elements(op) && !spec->group_count && view_elements(&result) > 0 &&
        view_elements(&spec->input) == 0)
        return error_set(error, STATUS_INVALID,
                         "%s of no elements has no value: a reduced axis is empty", op_name(op));
    if (!output)
        return true;
    if (output->dtype != result.dtype)
        return error_set(error, STATUS_INVALID,
                         "%s of %s gives %s, but its destination's dtype is %s", op_name(op),
                         dtype_word(spec->input.dtype), dtype_word(result.dtype),
                         dtype_word(output->dtype));
    if (view_elements(output) != view_elements(&result))
        return error_set(error, STATUS_INVALID,
                         "%s gives %" PRId64 " elements, but its destination's shape has %" PRId64,
                         op_name(op), view_elements(&result), view_elements(output));
    return (view_is_contiguous(output) && !output->swapped &&
            output->offset % dtype_size(output->dtype) == 0) ||
           error_set(
               error, STATUS_INVALID,
               "the destination of %s must be contiguous in C order, aligned and little-endian",
               op_name(op));
}

bool spec_is_mergeable(const struct spec *spec)
{
    return !spec->edges && (!(spec_traits(spec) & OP_RANKED) ||
                            dtype_size(spec->input.dtype) <= 2 || spec->flags & SPEC_APPROXIMATE);
}

bool spec_check_state(const struct spec *spec, bool open_ended, struct error *error)
{
    if (open_ended && !(spec->axes & 1))
        return error_set(error, STATUS_INVALID,
                         "the extent of axis 0 may be unknown only if that axis is reduced");
    if (spec->edges)
        return error_set(
            error, STATUS_INVALID,
            "a state's histogram has bins of equal width: give their number and a range");
    return spec_is_mergeable(spec) ||
           error_set(
               error, STATUS_INVALID,
               SPELLED("a state keeps exact quantiles only of 8- and 16-bit dtypes: for %s, ask "
                       "for approximate ones ({approx}), or reduce the whole in one request"),
               dtype_word(spec->input.dtype));
}

unsigned spec_traits(const struct spec *spec)
{
    unsigned traits = 0;
    for (size_t i = 0; i < spec->op_count; i++)
        traits |= op_traits(spec->ops[i]);
    return traits;
}

const double *spec_find(const struct spec *spec, enum op op)
{
    for (size_t i = 0; i < spec->op_count; i++)
        if (spec->ops[i] == op)
            return &spec->parameters[i];
    return NULL;
}

enum dtype spec_result_dtype(const struct spec *spec, enum op op)
{
    if (spec->flags & SPEC_WEIGHTED)
        return DTYPE_F64;
    enum dtype dtype = op_result_dtype(op, spec->input.dtype);
    return (dtype == DTYPE_F32 || op == OP_SUM) && spec->flags & SPEC_F64 ? DTYPE_F64 : dtype;
}

int64_t spec_k(const struct spec *spec)
{
    for (size_t i = 0; i < spec->op_count; i++)
        if (op_traits(spec->ops[i]) & OP_TOP)
            return (int64_t)spec->parameters[i];
    return 0;
}

// Of its result's axis of bins or of k, or 0.
static int64_t own_extent(const struct spec *spec, enum op op)
{
    return op_traits(op) & OP_BINNED ? spec->bin_count : op_traits(op) & OP_TOP ? spec_k(spec) : 0;
}

int64_t spec_result_width(const struct spec *spec, enum op op)
{
    const int64_t own = own_extent(spec, op);
    return (spec->group_count ? spec->group_count : 1) * (own ? own : 1);
}

bool spec_result_view(struct view *view, const struct spec *spec, enum op op, struct error *error)
{
    if (!view_init_result(view, spec_result_dtype(spec, op), &spec->input, spec->axes,
                          spec->flags & SPEC_KEEPDIMS, error))
        return false;
    const int64_t own = own_extent(spec, op);
    if (!own && !spec->group_count)
        return true;
    struct view outputs = *view;
    if (spec->group_count)
        outputs.shape[outputs.rank++] = spec->group_count;
    if (own)
        outputs.shape[outputs.rank++] = own;
    return view_init(view, outputs.dtype, outputs.rank, outputs.shape, error);
}

const char *role_name(enum role role, bool weighted)
{
    static const char *const names[ROLE_COUNT] = {"the input", "the mask", "the second input",
                                                  "the array of labels"};
    return role == ROLE_OTHER && weighted ? "the array of weights" : names[role];
}
