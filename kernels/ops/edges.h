// A histogram's edges, one by one, as binning.h compares the elements with them. It is all inline,
// since clients report them and link neither the kernels nor libm.
#pragma once

#include "kernels/ops/binning.h"

struct edges {
    int64_t bins;
    const double *listed; // or NULL
    struct outer_edges outer;
    double step;
    enum dtype dtype; // to which they are rounded
};

// Between a narrow float's values, about the outer edges.
static inline double edges_spacing(const struct edges *edges, struct form form)
{
    const struct outer_edges outer = edges->outer;
    const double size = -outer.low > outer.high ? -outer.low : outer.high;
    const double spacing = size / (double)(UINT64_C(1) << form.mantissa_bits);
    const double least = key_real(form, 1, true);
    return spacing > least ? spacing : least;
}

static inline bool form_holds(struct form form, double real)
{
    return fabs(real) <= key_real(form, form_largest(form) - !form.finite, true);
}

// Equal ones are rounded as NumPy does for f32 and f16, while that keeps them apart.
static inline struct edges edges_of(const struct spec *spec)
{
    const enum dtype dtype = spec->input.dtype;
    const struct form form = form_of(dtype);
    const struct outer_edges outer = spec_edges(spec);
    struct edges edges = {spec->bin_count, spec->edges, outer,
                          (outer.high - outer.low) / (double)spec->bin_count, DTYPE_F64};
    if ((dtype == DTYPE_F32 || dtype == DTYPE_F16) && !spec->edges &&
        !(spec->flags & SPEC_F64_EDGES) && form_holds(form, outer.low) &&
        form_holds(form, outer.high) && edges.step >= 2 * edges_spacing(&edges, form))
        edges.dtype = dtype;
    return edges;
}

// They are numbered from 0 to the bins. Equal ones are numpy.histogram_bin_edges, to the last bit.
static inline double edges_at(const struct edges *edges, int64_t index)
{
    if (edges->listed)
        return edges->listed[index];
    const struct outer_edges outer = edges->outer;
    const double distance = (double)index * edges->step;
    const double edge = index == edges->bins ? outer.high : distance + outer.low;
    if (edges->dtype != DTYPE_F64)
        return real_round(form_of(edges->dtype), edge);
    return outer.origin == 0 ? edge : outer.origin + edge;
}
