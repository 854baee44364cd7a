// Between the public calls' arguments and a spec.
#pragma once

#include "client/lib/connection/view.h"
#include "proto/spec.h"
#include "proto/wording.h"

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
