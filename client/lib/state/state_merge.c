// Describing, merging and loading saved states. All is checked before the first word is sent, so a
// refusal changes nothing. To load is to merge into a new state.
#include "client/lib/embedded.h"
#include "client/lib/state.h"
#include "client/lib/state/state_file.h"
#include "client/lib/state/version_1.h"
#include "client/lib/state/window.h"
#include "kernels/ops/edges.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MISFIT(error, ...) \
    error_set(error, STATUS_INVALID, "the saved state does not fit: " __VA_ARGS__)

static bool reduces_all(const struct spec *spec)
{
    return spec->axes == view_all_axes(&spec->input);
}

static bool shapes_check(const struct spec *own, const struct spec *saved, struct error *error)
{
    const char *remedy =
        reduces_all(own) && reduces_all(saved) ? "; merge both into a state of one axis" : "";
    if (saved->input.rank != own->input.rank)
        return MISFIT(error, "its rank is %d, not %d%s", saved->input.rank, own->input.rank,
                      remedy);
    for (int axis = 0; axis < own->input.rank; axis++) {
        bool reduced = saved->axes >> axis & 1;
        if (reduced != (own->axes >> axis & 1))
            return MISFIT(error, "it %s axis %d, and the other %s it",
                          reduced ? "reduces" : "keeps", axis, reduced ? "keeps" : "reduces");
    }
    for (int axis = 1; axis < own->input.rank; axis++)
        if (saved->input.shape[axis] != own->input.shape[axis])
            return MISFIT(error, "its extent on axis %d is %" PRId64 ", not %" PRId64 "%s", axis,
                          saved->input.shape[axis], own->input.shape[axis], remedy);
    return true;
}

static bool ops_check(const struct spec *own, const struct spec *saved, struct error *error)
{
    for (axf_op op = AXF_SUM; op_is_valid(op); op++) {
        const double *mine = spec_find(own, (enum op)op);
        const double *theirs = spec_find(saved, (enum op)op);
        if (!mine != !theirs)
            return MISFIT(error, "it %s the operation %s, and the other %s",
                          theirs ? "has" : "lacks", axf_op_name(op),
                          theirs ? "lacks it" : "has it");
        if (mine && op != AXF_QUANTILE && *mine != *theirs)
            return MISFIT(error, "its %s for %s is %.17g, not %.17g",
                          op_traits((enum op)op) & OP_TOP ? "k" : "limit", axf_op_name(op), *theirs,
                          *mine);
    }
    return true;
}

static bool options_check(const struct spec *own, const struct spec *saved, struct error *error)
{
    uint64_t differing = own->flags ^ saved->flags;
    if (differing & AXF_REDUCE_OMIT_NAN)
        return MISFIT(error, "only one of the two omits NaNs");
    if (differing & AXF_REDUCE_MAGNITUDES)
        return MISFIT(error, "only one of the two is of magnitudes");
    if (differing & AXF_REDUCE_F64)
        return MISFIT(error, "only one of the two gives its results in %s", dtype_word(DTYPE_F64));
    if (differing & AXF_REDUCE_WEIGHTED)
        return MISFIT(error, "only one of the two is weighted");
    if (!saved->group_count != !own->group_count)
        return MISFIT(error, "only one of the two is by label");
    if (saved->group_count != own->group_count)
        return MISFIT(error, "it has %" PRId64 " groups, not %" PRId64, saved->group_count,
                      own->group_count);
    if (saved->bin_count != own->bin_count)
        return MISFIT(error, "its histogram has %" PRId64 " bins, not %" PRId64, saved->bin_count,
                      own->bin_count);
    if (saved->range_low != own->range_low || saved->range_high != own->range_high)
        return MISFIT(error, "its histogram's range is %.17g to %.17g, not %.17g to %.17g",
                      saved->range_low, saved->range_high, own->range_low, own->range_high);
    if (saved->atol != own->atol || saved->rtol != own->rtol)
        return MISFIT(error, "its atol and rtol are %.17g and %.17g, not %.17g and %.17g",
                      saved->atol, saved->rtol, own->atol, own->rtol);
    return true;
}

// Whether AXF_REDUCE_F64_EDGES could change the bin of any element.
static bool rounding_moves_edges(const struct spec *spec)
{
    struct spec rounding = *spec;
    rounding.flags &= ~(uint32_t)SPEC_F64_EDGES;
    const struct edges rounded = edges_of(&rounding);
    struct edges kept = rounded;
    kept.dtype = DTYPE_F64;
    const struct form form = form_of(spec->input.dtype);
    bool moves = real_round(form, kept.outer.low) != kept.outer.low ||
                 real_round(form, kept.outer.high) != kept.outer.high;
    for (int64_t i = 1; i < kept.bins && !moves; i++)
        moves = edges_at(&rounded, i) != edges_at(&kept, i);
    return moves;
}

// Equal elements must not lie in two bins. It comes after every other check, since it may open an
// unused state again with the saved one's edges.
static bool edges_match(axf_state *state, const struct spec *saved)
{
    axf_client *client = state_client(state);
    if (!((state->spec.flags ^ saved->flags) & SPEC_F64_EDGES) || !rounding_moves_edges(saved))
        return true;
    if (state->used || state->spec.flags & SPEC_F64_EDGES)
        return MISFIT(&client->error,
                      "only one of the two histograms keeps its edges in %s, as those with listed "
                      "edges or from axfold 0.1 do; make the other with such edges too",
                      dtype_word(DTYPE_F64));
    axf_state old = *state;
    old.spec.flags |= SPEC_F64_EDGES;
    axf_state *made = state_create(client, &old.spec, old.device[0] ? old.device : NULL, NULL);
    if (!made)
        return false;
    *state = *made;
    *made = old;
    state_free(made);
    return true;
}

static int64_t elements_covered(const struct state_header *header)
{
    struct view covered = header->spec.input;
    covered.shape[0] = header->row_count;
    return view_elements(&covered);
}

static bool words_check(const struct buffer *state, const struct state_reader *reader)
{
    struct error *error = &state->client->error;
    const struct state_header *header = &reader->header;
    int64_t expected[STATE_PARTS];
    memcpy(expected, state->part_words, sizeof expected);
    if (reader->version == 1)
        expected[0] = version_1_words(&header->spec);
    return (memcmp(header->part_words, expected, sizeof expected) == 0 &&
            (reader->version == 1 ? version_1_fills(&header->spec, state->field_words)
                                  : memcmp(header->field_words, state->field_words,
                                           sizeof header->field_words) == 0)) ||
           error_set(error, STATUS_INVALID,
                     "the saved state is damaged: its words are not those of its operations");
}

// Also gives the rows that the saved state takes in this one.
static bool fit_check(int64_t *rows, const axf_state *state, const struct state_reader *reader)
{
    const struct state_header *header = &reader->header;
    struct error *error = &state_client(state)->error;
    const struct spec *own = &state->spec;
    const struct spec *saved = &header->spec;
    if (saved->input.dtype != own->input.dtype)
        return MISFIT(error, "its dtype is %s, not %s", dtype_word(saved->input.dtype),
                      dtype_word(own->input.dtype));
    bool flat = state_is_flat(state) && reduces_all(saved);
    if ((!flat && !shapes_check(own, saved, error)) || !ops_check(own, saved, error) ||
        !options_check(own, saved, error) || !state_check_fields(state) ||
        !words_check(state->buffer, reader))
        return false;
    *rows = flat ? elements_covered(header) : header->row_count;
    return true;
}

// What one row counts among the indices, if axis 0 is reduced, or else among the outputs.
static int64_t row_size(const struct spec *spec)
{
    int64_t size = spec->group_count && !(spec->axes & 1) ? spec->group_count : 1;
    for (int axis = 1; axis < spec->input.rank; axis++)
        if ((spec->axes >> axis & 1) == (spec->axes & 1))
            size *= spec->input.shape[axis];
    return size;
}

static bool piece_merge(const axf_state *state, struct state_reader *reader,
                        const struct window *window, int64_t origin, axf_request **request)
{
    axf_client *client = state_client(state);
    struct completion completion = {.state = state->buffer};
    if (!window_prepare(&completion, window, client))
        return false;
    completion.spoils = completion.piece_bytes < client->call.progress.total;
    bool counters = window->part != AXFOLD__STATE_PART__STATE_PART_ACCUMULATORS;
    if (counters && completion.pieces_follow && state_reader_skip_zeros(reader, window->count)) {
        client->call.progress.done += completion.piece_bytes;
        return true;
    }

    bool here = state->buffer->is_embedded;
    axf_tensor words = {.buffer = here || completion.piece_bytes <= PACKET_MAX_INLINE_BYTES
                                      ? buffer_create_local(client, completion.piece_bytes)
                                      : staging_borrow(client, (int64_t)completion.piece_bytes)};
    if (!words.buffer)
        return false;
    axf_view_init(&words.view, AXF_I64, 1, &window->count);
    if (reader->version == 1 && !counters)
        version_1_take(words.buffer->data, reader, window->count, state->buffer->field_words);
    else
        state_reader_take(words.buffer->data, reader, window->count);

    int64_t passed = origin * row_size(&state->spec);
    bool reduced = state->spec.axes & 1;
    Axfold__Tensor source;
    Axfold__Merge merge = AXFOLD__MERGE__INIT;
    merge.state = state->buffer->handle;
    merge.part = (Axfold__StatePart)window->part;
    merge.first_word = window->first + (reduced ? 0 : passed * window->part_words[window->part]);
    merge.words = &source;
    merge.version = STATE_VERSION;
    merge.index_shift = reduced ? passed : 0;
    Axfold__Request message = REQUEST_OF(MERGE, merge, &merge);
    bool submitted;
    if (here) {
        submitted = embedded->state_merge(state->buffer, window->part, merge.first_word, &words,
                                          merge.index_shift) &&
                    (completion.pieces_follow || request_hand_over_ended(client, request));
        client->call.has_pieces |= completion.pieces_follow;
    } else {
        submitted = tensor_encode_source(&source, &completion.staged_inputs[0], client, &words) &&
                    request_submit(client, &message, -1, &completion, request);
    }
    buffer_unreference(words.buffer);
    return submitted;
}

static bool words_merge(const axf_state *state, struct state_reader *reader, int64_t origin,
                        axf_request **request)
{
    // Without words the daemon still knows that the state has had no elements.
    const struct state_header *header = &reader->header;
    int64_t outputs = elements_covered(header) > 0 ? state_header_outputs(header) : 0;
    struct window window;
    window_begin(&window, state, outputs);
    for (; piece_merge(state, reader, &window, origin, request); window_advance(&window))
        if (window.later == 0)
            return true;
    return false;
}

axf_status axf_state_merge(axf_state *state, const void *data, size_t size,
                           const axf_merge_options *options, axf_request **request)
{
    axf_client *client = state_client(state);
    axf_merge_options chosen;
    struct state_reader reader;
    int64_t rows;
    if (!call_begin(client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) || !state_await(state) ||
        !state_reader_open(&reader, client, data, size) || !fit_check(&rows, state, &reader))
        return call_end(client, false);
    int64_t origin = chosen.origin ? *chosen.origin : state->row_count;
    if (!state_check_rows(state, origin, rows, "the saved state") ||
        !edges_match(state, &reader.header.spec))
        return call_end(client, false);
    return state_call_end(state, words_merge(state, &reader, origin, request), origin + rows);
}

axf_status axf_state_load(axf_state **state, axf_client *client, const void *data, size_t size,
                          const char *device, axf_request **request)
{
    struct state_reader reader;
    if (!call_begin_making((void *)state, client, request) ||
        !state_reader_open(&reader, client, data, size))
        return call_end(client, false);
    axf_state *made = state_create(client, &reader.header.spec, device, NULL);
    if (made && fit_check(&made->row_count, made, &reader) &&
        words_merge(made, &reader, 0, request)) {
        made->used = true;
        *state = made;
    } else if (made) {
        state_free(made);
    }
    return call_end(client, *state != NULL);
}

struct description {
    axf_state_info info; // first, since the caller holds its address
    axf_reduce_options options;
    int axes[AXF_MAX_RANK];
    struct spec spec;
};

axf_status axf_state_info_get(axf_state_info **info, axf_client *client, const void *data,
                              size_t size)
{
    struct state_reader reader;
    if (!call_begin_making((void *)info, client, NULL) ||
        !state_reader_open(&reader, client, data, size))
        return call_end(client, false);
    struct description *made = malloc(sizeof *made);
    if (!made)
        return CALL_REFUSE(client, STATUS_NO_MEMORY, "out of memory");
    made->spec = reader.header.spec;
    const struct spec *spec = &made->spec;
    made->options = spec_export(made->axes, spec);
    made->info = (axf_state_info){.dtype = (axf_dtype)spec->input.dtype,
                                  .rank = spec->input.rank,
                                  .shape = spec->input.shape,
                                  .ops = spec_ops(spec),
                                  .op_count = spec->op_count,
                                  .options = &made->options,
                                  .row_count = reader.header.row_count};
    *info = &made->info;
    return call_end(client, true);
}

void axf_state_info_release(axf_state_info *info)
{
    free(info);
}
