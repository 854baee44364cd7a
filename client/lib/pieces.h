// Cuts a view into blocks that each span at most PIECE_BYTES, and walks them in the order of their
// bytes, so that a stream can be read straight through. The cuts depend on the view alone.
#pragma once

#include "client/lib/connection/request.h"
#include "client/lib/tensor.h"

enum {
    // Long enough to hide a request's cost, and short enough that the first is soon on its way.
    PIECE_BYTES = 8 * 1024 * 1024
};

struct pieces {
    struct view whole;
    // The axes that are cut, longest stride first: all into single rows but the last. There are
    // none if the view is small, or if its rows overlap, and then the one piece is the whole.
    int cut_count;
    int cuts[VIEW_MAX_RANK];
    int64_t step;                  // the rows of the last cut in a piece
    int64_t passed[VIEW_MAX_RANK]; // by axis: the rows before the present piece, in memory's order

    // The present piece.
    int64_t origin[VIEW_MAX_RANK];
    int64_t shape[VIEW_MAX_RANK];
};

// Lists all axes, the longest stride first, and returns how many of them move through memory.
int axes_sort(int *axes, const struct view *view);

// An unknown extent is taken to be as large as can be.
void pieces_plan(struct pieces *pieces, const axf_view *view);
// Makes the whole the one piece, however large.
void pieces_plan_whole(struct pieces *pieces, const axf_view *view);
// Whether the pieces of another view of the whole's shape are small, and lie in the walk's order.
bool pieces_suit_stream(const struct pieces *pieces, const axf_view *view);
// Tells the call how much is to come, in bytes of `view`, which has the whole's shape.
void pieces_announce(struct pieces *pieces, const axf_view *view, axf_client *client);

// The present piece of any tensor of the whole's shape. It borrows the buffer.
axf_tensor pieces_cut(const struct pieces *pieces, const axf_tensor *tensor);
// Fills in the present piece's part of its completion. It fails if the call is to give up.
bool pieces_prepare(struct completion *completion, const struct pieces *pieces, axf_client *client);
// Fails if the call is to give up.
bool pieces_check_time(axf_client *client);
// Not from the last piece.
void pieces_advance(struct pieces *pieces);
