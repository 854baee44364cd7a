// Between the public header's views and those of proto/, which messages carry.
#pragma once

#include "client/include/axfold.h"
#include "proto/view.h"

#include <string.h>

static inline struct view view_import(const axf_view *from)
{
    struct view view = {.dtype = (enum dtype)from->dtype,
                        .swapped = from->byte_order == AXF_BIG_ENDIAN,
                        .rank = (int)from->rank,
                        .offset = from->offset};
    memcpy(view.shape, from->shape, sizeof view.shape);
    memcpy(view.strides, from->strides, sizeof view.strides);
    return view;
}

static inline bool shapes_agree(const axf_view *a, const axf_view *b)
{
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof a->shape[0]) == 0;
}

static inline void view_export(axf_view *view, const struct view *from)
{
    *view = (axf_view){.dtype = (axf_dtype)from->dtype,
                       .byte_order = from->swapped ? AXF_BIG_ENDIAN : AXF_NATIVE_ENDIAN,
                       .rank = from->rank,
                       .offset = from->offset};
    memcpy(view->shape, from->shape, from->rank * sizeof view->shape[0]);
    memcpy(view->strides, from->strides, from->rank * sizeof view->strides[0]);
}

static inline bool view_is_endless(const axf_view *view)
{
    return view->rank > 0 && view->shape[0] == AXF_UNKNOWN_EXTENT;
}
