#include "client/lib/pieces.h"

#include "client/lib/connection/progress.h"

#include <inttypes.h>
#include <string.h>

// The bytes between an axis's rows; 0 where there is only one.
static int64_t axis_pitch(const struct view *view, int axis)
{
    return view->shape[axis] > 1 ? imaxabs(view->strides[axis]) : 0;
}

int axes_sort(int *axes, const struct view *view)
{
    int count = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        count += axis_pitch(view, axis) > 0;
        int place = axis;
        for (; place > 0 && axis_pitch(view, axes[place - 1]) < axis_pitch(view, axis); place--)
            axes[place] = axes[place - 1];
        axes[place] = axis;
    }
    return count;
}

// As many rows as keep both the span and the size within ENDLESS.
static int64_t endless_extent(struct view row)
{
    row.shape[0] = 1;
    int64_t widest = row.strides[0] > view_bytes(&row) ? row.strides[0] : view_bytes(&row);
    return widest < ENDLESS ? ENDLESS / widest : 1;
}

static void piece_locate(struct pieces *pieces)
{
    const struct view *whole = &pieces->whole;
    for (int cut = 0; cut < pieces->cut_count; cut++) {
        int axis = pieces->cuts[cut];
        int64_t left = whole->shape[axis] - pieces->passed[axis];
        int64_t rows = cut < pieces->cut_count - 1 ? 1 : pieces->step < left ? pieces->step : left;
        pieces->shape[axis] = rows;
        pieces->origin[axis] = whole->strides[axis] < 0 ? left - rows : pieces->passed[axis];
    }
}

void pieces_plan_whole(struct pieces *pieces, const axf_view *view)
{
    *pieces = (struct pieces){.whole = view_import(view)};
    struct view *whole = &pieces->whole;
    if (view_is_endless(view))
        whole->shape[0] = endless_extent(*whole);
    memcpy(pieces->shape, whole->shape, sizeof pieces->shape);
}

void pieces_plan(struct pieces *pieces, const axf_view *view)
{
    pieces_plan_whole(pieces, view);
    const struct view *whole = &pieces->whole;
    struct byte_range bytes = view_span(whole);
    axes_sort(pieces->cuts, whole);
    for (int64_t span = bytes.end - bytes.begin; span > PIECE_BYTES;) {
        int axis = pieces->cuts[pieces->cut_count++];
        int64_t pitch = axis_pitch(whole, axis);
        span -= (whole->shape[axis] - 1) * pitch;
        if (pitch == 0 || pitch < span) {
            pieces->cut_count = 0;
            return;
        }
        pieces->step = (PIECE_BYTES - span) / pitch + 1;
    }
    piece_locate(pieces);
}

bool pieces_suit_stream(const struct pieces *pieces, const axf_view *view)
{
    struct view row = view_import(view);
    for (int cut = 0; cut < pieces->cut_count; cut++)
        row.shape[pieces->cuts[cut]] = 1;
    struct byte_range bytes = view_span(&row);
    int64_t span = bytes.end - bytes.begin;
    for (int cut = pieces->cut_count - 1; cut >= 0; cut--) {
        int axis = pieces->cuts[cut];
        int64_t pitch =
            pieces->whole.strides[axis] < 0 ? -view->strides[axis] : view->strides[axis];
        if (span == 0 || pitch < span)
            return false;
        if (cut == pieces->cut_count - 1 &&
            (span > PIECE_BYTES || (PIECE_BYTES - span) / pitch + 1 < pieces->step))
            return false;
        if (cut > 0)
            span += (view->shape[axis] - 1) * pitch;
    }
    return true;
}

void pieces_announce(struct pieces *pieces, const axf_view *view, axf_client *client)
{
    pieces->whole.dtype = (enum dtype)view->dtype;
    client->call.counts_progress = pieces->cut_count > 0;
    uint64_t total = view_is_endless(view) ? 0 : (uint64_t)view_bytes(&pieces->whole);
    client->call.progress = (axf_progress){.total = total};
}

axf_tensor pieces_cut(const struct pieces *pieces, const axf_tensor *tensor)
{
    axf_tensor piece = *tensor;
    for (int axis = 0; axis < pieces->whole.rank; axis++) {
        piece.view.shape[axis] = pieces->shape[axis];
        piece.view.offset += pieces->origin[axis] * tensor->view.strides[axis];
    }
    return piece;
}

bool pieces_prepare(struct completion *completion, const struct pieces *pieces, axf_client *client)
{
    completion->piece_bytes = (uint64_t)dtype_size(pieces->whole.dtype);
    completion->pieces_follow = false;
    for (int axis = 0; axis < pieces->whole.rank; axis++) {
        completion->piece_bytes *= (uint64_t)pieces->shape[axis];
        if (pieces->passed[axis] + pieces->shape[axis] < pieces->whole.shape[axis])
            completion->pieces_follow = true;
    }
    return pieces->cut_count == 0 || pieces_check_time(client);
}

bool pieces_check_time(axf_client *client)
{
    // While the daemon keeps up, nothing else looks at the clock.
    if (deadline_remaining_ms(client->call.deadline) == 0)
        return error_set(&client->error, STATUS_TIMEOUT, "timed out passing data to the daemon");
    return progress_report(client);
}

void pieces_advance(struct pieces *pieces)
{
    for (int cut = pieces->cut_count - 1; cut >= 0; cut--) {
        int axis = pieces->cuts[cut];
        pieces->passed[axis] += pieces->shape[axis];
        if (pieces->passed[axis] < pieces->whole.shape[axis])
            break;
        pieces->passed[axis] = 0;
    }
    piece_locate(pieces);
}
