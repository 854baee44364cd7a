#include "client/jobs/diff/alignment.h"

#include "client/lib/connection/view.h"

#include <string.h>

static void axes_swap(axf_view *view, int64_t first)
{
    const int64_t extent = view->shape[first], stride = view->strides[first];
    view->shape[first] = view->shape[first + 1];
    view->strides[first] = view->strides[first + 1];
    view->shape[first + 1] = extent;
    view->strides[first + 1] = stride;
}

// Makes three axes of the rows: the heads, and within each the two `extents`.
static void rows_split(axf_view *view, int64_t heads, int64_t outer, int64_t inner)
{
    const int64_t stride = view->strides[0];
    const axf_view split = {
        .shape = {heads, outer, inner, view->shape[1]},
        .strides = {outer * inner * stride, inner * stride, stride, view->strides[1]}};
    memcpy(view->shape, split.shape, sizeof split.shape);
    memcpy(view->strides, split.strides, sizeof split.strides);
    view->rank += 2;
}

// Of a GGUF's q or k, if the other is Hugging Face's. Meta's own files have the GGUF's order.
static int64_t heads_to_undo(const struct source *own, const struct source *other)
{
    if (own->resident || other->resident || !strstr(other->name, "_proj.") ||
        other->input.tensors[other->index].conversion.source)
        return 0;
    return own->input.tensors[own->index].conversion.interleaved_heads;
}

// A head's rows are [pairs, 2] in the GGUF, and [2, pairs] in its source.
static void rows_regroup(struct alignment *alignment, struct source *const sources[2])
{
    const int converted = heads_to_undo(sources[1], sources[0]) > 0;
    const struct source *own = sources[converted];
    const int64_t heads = heads_to_undo(own, sources[!converted]);
    alignment->regrouped = heads > 0;
    if (heads == 0 || own->options.slice || own->options.reshape)
        return;
    const int64_t pairs = own->view.shape[0] / heads / 2;
    rows_split(&alignment->views[converted], heads, pairs, 2);
    rows_split(&alignment->views[!converted], heads, 2, pairs);
    axes_swap(&alignment->views[1], 1);
}

int alignments_list(struct alignment alignments[2], struct source *const sources[2],
                    bool transposes)
{
    const struct alignment plain = {.views = {sources[0]->view, sources[1]->view}};
    int count = 0;
    if (shapes_agree(&plain.views[0], &plain.views[1])) {
        alignments[count++] = plain;
        rows_regroup(&alignments[0], sources);
    }
    if (!transposes || plain.views[1].rank < 2 || (count > 0 && alignments[0].regrouped))
        return count;
    struct alignment *swapped = &alignments[count];
    *swapped = plain;
    swapped->transposed = true;
    axes_swap(&swapped->views[1], plain.views[1].rank - 2);
    return count + shapes_agree(&swapped->views[0], &swapped->views[1]);
}
