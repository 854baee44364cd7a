// A view says where a tensor's elements lie in a buffer. It owns nothing.
#pragma once

#include "proto/dtype.h"
#include "proto/status.h"

#include <stdint.h>

enum {
    VIEW_MAX_RANK = 16
};

struct view {
    enum dtype dtype;
    bool swapped; // the bytes of each element are in the opposite order to this machine's
    int rank;
    int64_t offset; // in bytes, of the element whose coordinates are all 0
    int64_t shape[VIEW_MAX_RANK];
    int64_t strides[VIEW_MAX_RANK]; // in bytes; any sign, any alignment
};

struct byte_range {
    int64_t begin, end;
};

// Makes a view in C order at offset 0. It checks the dtype, the rank and the shape: the product of
// the extents other than 0, in bytes, fits in 63 bits.
bool view_init(struct view *view, long long dtype, int64_t rank, const int64_t *shape,
               struct error *error);

// The one check of a view, whatever its fields hold: its shape is as view_init requires, and every
// element lies within a buffer of `buffer_bytes`. An empty view fits any buffer.
bool view_check(const struct view *view, int64_t buffer_bytes, struct error *error);

// Turns a list of axes, negative ones from the end, into a mask in which bit n stands for axis n.
bool view_axes_mask(uint32_t *mask, int rank, const int64_t *axes, int64_t count,
                    struct error *error);

// The functions below take views that have passed view_init or view_check.
int64_t view_elements(const struct view *view);
// Of the elements laid end to end.
int64_t view_bytes(const struct view *view);
// The bytes that hold the elements; from 0 to 0 for an empty view.
struct byte_range view_span(const struct view *view);
// Whether the elements lie end to end in C order.
bool view_is_contiguous(const struct view *view);
// Whether every byte of the span belongs to an element, in any order of the axes.
bool view_is_dense(const struct view *view);
uint32_t view_all_axes(const struct view *view);

// Gives a view the shape of `input`, by NumPy's rules: axes are added in front, and those of extent
// 1 repeat with a stride of 0. It fails if the shapes do not agree, or if that is too large.
// `subject` names the view in the message, as in "the mask".
bool view_broadcast(struct view *view, const struct view *input, const char *subject,
                    struct error *error);

// The C-order view of what reducing the axes in `mask` leaves. It fails if that is too large.
bool view_init_result(struct view *result, enum dtype dtype, const struct view *input,
                      uint32_t mask, bool keepdims, struct error *error);
