// Between the public calls' arguments and proto/'s views and specs.
#pragma once

#include "client/include/axfold.h"
#include "proto/spec.h"
#include "proto/wording.h"

void view_import(struct view *view, const axf_view *from);
void view_export(axf_view *view, const struct view *from);

static inline bool view_is_endless(const axf_view *view)
{
    return view->rank > 0 && view->shape[0] == AXF_UNKNOWN_EXTENT;
}

// Checks it too. It reads neither the device nor any tensor of the options.
bool spec_import(struct spec *spec, const axf_view *input, const axf_op *ops, size_t op_count,
                 const axf_reduce_options *options, struct error *error);
// Two parts of that. The first leaves the spec without operations, and its axes unset.
void spec_import_options(struct spec *spec, const axf_view *input,
                         const axf_reduce_options *options);
bool axes_import(uint32_t *reduced, int rank, const axf_reduce_options *options,
                 struct error *error);
// The options point into the spec and into `axes`.
axf_reduce_options spec_export(int axes[AXF_MAX_RANK], const struct spec *spec);

static inline const axf_op *spec_ops(const struct spec *spec)
{
    return (const axf_op *)spec->ops;
}

// The extent of axis 0 or, if that is unknown, the largest that a tensor could have.
int64_t spec_most_rows(const struct spec *spec);
