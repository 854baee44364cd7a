// One set of cuts serves all the inputs. A stream whose bytes would not come in the pieces' order
// is read whole beforehand, and memory that lies across the cuts is gathered.
#include "client/lib/feed.h"

#include "client/lib/stream.h"

enum role feed_lead(const struct inputs *inputs)
{
    bool endless = view_is_endless(inputs_view(inputs));
    enum role lead = ROLE_INPUT;
    int64_t widest = -1;
    FOR_EACH (i, inputs) {
        const axf_tensor *tensor = &inputs->tensors[i];
        if (!tensor_is_private(tensor) || endless != view_is_endless(&tensor->view))
            continue;
        int64_t span = inputs_span(inputs, i);
        if (span > widest || (span == widest && tensor->buffer->kind == BUFFER_STREAM)) {
            lead = i;
            widest = span;
        }
    }
    return lead;
}

// Plans the cuts, and deals with the inputs that cannot follow them or are too small to need to.
static bool feed_plan(struct pieces *pieces, struct inputs *inputs)
{
    enum role lead;
    for (bool settled = false; !settled;) {
        lead = feed_lead(inputs);
        const axf_tensor *leader = &inputs->tensors[lead];
        if (tensor_is_private(leader))
            pieces_plan(pieces, &leader->view);
        else
            pieces_plan_whole(pieces, &leader->view);
        settled = true;
        FOR_EACH (i, inputs) {
            const axf_tensor *tensor = &inputs->tensors[i];
            bool follows = pieces->cut_count > 0 ? pieces_suit_stream(pieces, &tensor->view)
                                                 : !view_is_endless(&tensor->view);
            if (!settled || tensor->buffer->kind != BUFFER_STREAM || follows)
                continue;
            if (!inputs_take_stream(inputs, i))
                return false;
            settled = false;
        }
    }
    FOR_EACH (i, inputs) {
        axf_tensor *tensor = &inputs->tensors[i];
        if (tensor->buffer->kind == BUFFER_STREAM && !view_is_endless(&tensor->view))
            stream_of(tensor->buffer)->expected = view_known_span(&tensor->view).end;
        if (i != lead && tensor->buffer->kind == BUFFER_LOCAL &&
            inputs_span(inputs, i) <= PIECE_BYTES && !tensor_stage(tensor, PACKET_MAX_INLINE_BYTES))
            return false;
    }
    pieces_announce(pieces, inputs_view(inputs), inputs->client);
    return true;
}

// Checks the others' rows against those of an input of unknown length, so far or in all.
static bool rows_check(struct inputs *inputs, int64_t rows, bool ended)
{
    FOR_EACH (i, inputs) {
        const axf_view *view = &inputs->tensors[i].view;
        if (view->shape[0] == 1 || view_is_endless(view))
            continue;
        if (view->shape[0] < rows || (ended && view->shape[0] > rows))
            return inputs_fail_rows(inputs, i, view->shape[0] < rows ? "fewer" : "more");
    }
    return true;
}

// Reads the present piece of a stream of unknown length, or as much of it as there is.
static bool endless_take(axf_tensor *piece, const struct pieces *pieces, axf_tensor *given,
                         const axf_tensor *tensor)
{
    *piece = pieces_cut(pieces, tensor);
    struct byte_range span = view_known_span(&piece->view);
    piece->buffer = stream_take(tensor->buffer, span.begin, span.end);
    piece->view.offset -= span.begin;
    return piece->buffer && (!stream_of(tensor->buffer)->ended || stream_settle_extent(given));
}

// Reads the streams of unknown length. Where the input ends, it shortens the piece, and says so.
static bool piece_take_endless(struct inputs *piece, bool *ended, struct pieces *pieces,
                               struct inputs *inputs)
{
    const axf_view *whole = &inputs->given[ROLE_INPUT]->view;
    int64_t rows = pieces->origin[0] + pieces->shape[0];
    FOR_EACH (i, inputs) {
        const axf_view *own = &inputs->given[i]->view;
        if (!view_is_endless(&inputs->tensors[i].view))
            continue;
        if (!endless_take(&piece->tensors[i], pieces, inputs->given[i], &inputs->tensors[i]))
            return false;
        if (i == ROLE_INPUT && !view_is_endless(whole)) {
            *ended = true;
            rows = whole->shape[0];
        }
        if (!view_is_endless(own) && own->shape[0] < rows)
            return inputs_fail_rows(inputs, i, "fewer");
        if (*ended && own->shape[0] != rows)
            return inputs_fail_rows(inputs, i, "more");
    }
    pieces->shape[0] = rows - pieces->origin[0];
    FOR_EACH (i, piece)
        piece->tensors[i].view.shape[0] = pieces->shape[0];
    return rows_check(inputs, rows, *ended);
}

static void piece_cut(struct inputs *piece, const struct pieces *pieces,
                      const struct inputs *inputs)
{
    FOR_EACH (i, inputs) {
        if (piece->tensors[i].buffer)
            continue;
        piece->tensors[i] = pieces_cut(pieces, &inputs->tensors[i]);
        buffer_reference(piece->tensors[i].buffer);
    }
}

static bool piece_submit(const struct feed *feed, struct inputs *piece, const struct pieces *pieces,
                         struct completion *completion, axf_request **request)
{
    struct sources sources;
    if (!inputs_encode(&sources, completion, piece, PACKET_MAX_INLINE_BYTES))
        return false;
    size_t rank = (size_t)pieces->whole.rank;
    int64_t origin[AXF_MAX_RANK];
    int64_t shape[AXF_MAX_RANK];
    for (size_t axis = 0; axis < rank; axis++) {
        origin[axis] = pieces->origin[axis] + (feed->flat ? 0 : feed->origin[axis]);
        // No index depends on the first extent, which may be unknown.
        shape[axis] = axis == 0 ? origin[0] + pieces->shape[0] : pieces->whole.shape[axis];
    }
    Axfold__Frame frame = AXFOLD__FRAME__INIT;
    frame.start = feed->origin[0];
    frame.n_shape = rank;
    frame.shape = shape;
    Axfold__Feed batch = AXFOLD__FEED__INIT;
    batch.state = feed->state->handle;
    batch.batch = sources.pointers[ROLE_INPUT];
    batch.mask = sources.pointers[ROLE_MASK];
    batch.other = sources.pointers[ROLE_OTHER];
    batch.labels = sources.pointers[ROLE_LABELS];
    batch.n_origin = rank;
    batch.origin = origin;
    batch.frame = feed->flat ? &frame : NULL;
    Axfold__Request message = REQUEST_OF(FEED, feed, &batch);
    return request_submit(piece->client, &message, -1, completion, request);
}

bool feed_send(const struct feed *feed, struct inputs *inputs, axf_request **request)
{
    struct pieces pieces;
    if (!feed_plan(&pieces, inputs))
        return false;
    bool endless = view_is_endless(inputs_view(inputs));
    for (;; pieces_advance(&pieces)) {
        // To the daemon a piece is a batch, and one that never began leaves the state sound.
        struct completion completion = {.state = feed->state, .spoils = pieces.cut_count > 0};
        struct inputs piece = {.client = inputs->client};
        bool ended = false;
        bool sent = (!endless || piece_take_endless(&piece, &ended, &pieces, inputs)) &&
                    pieces_prepare(&completion, &pieces, inputs->client);
        piece_cut(&piece, &pieces, inputs);
        bool last = endless ? ended : !completion.pieces_follow;
        completion.pieces_follow = !last || feed->finish_follows;
        sent = sent && piece_submit(feed, &piece, &pieces, &completion, request);
        inputs_clear(&piece);
        if (!sent)
            return false;
        if (last)
            break;
    }
    if (endless) {
        FOR_EACH (i, inputs)
            inputs->tensors[i].view.shape[0] = inputs->given[ROLE_INPUT]->view.shape[0];
    }
    return true;
}
