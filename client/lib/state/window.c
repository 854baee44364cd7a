#include "client/lib/state/window.h"

#include "client/lib/pieces.h"
#include "client/lib/state/state_file.h"
#include "proto/total.h"

void window_begin(struct window *window, const axf_state *state, int64_t outputs)
{
    axf_client *client = state_client(state);
    const int64_t *part_words = state->buffer->part_words;
    *window = (struct window){.part_words = part_words,
                              .bin_words = state->spec.flags & SPEC_WEIGHTED ? TOTAL_MAX_WORDS : 1,
                              .outputs = outputs};
    for (int part = STATE_PARTS - 1; part >= 0; part--) {
        window->later += outputs * part_words[part];
        if (part_words[part] > 0)
            window->part = part;
    }
    client->call.counts_progress = true;
    client->call.progress = (axf_progress){.total = (uint64_t)window->later * WORD_BYTES};
    if (window->later > 0)
        window_advance(window);
}

bool window_prepare(struct completion *completion, const struct window *window, axf_client *client)
{
    completion->piece_bytes = (uint64_t)window->count * WORD_BYTES;
    completion->pieces_follow = window->later > 0;
    return pieces_check_time(client);
}

void window_advance(struct window *window)
{
    window->first += window->count;
    while (window->first == window->outputs * window->part_words[window->part]) {
        window->part++;
        window->first = 0;
    }
    int64_t each = window->part_words[window->part];
    // The words that merge as one.
    const int64_t unit = window->part == AXFOLD__STATE_PART__STATE_PART_HISTOGRAM
                             ? window->bin_words
                         : window->part == AXFOLD__STATE_PART__STATE_PART_QUANTILES ? 1
                                                                                    : each;
    const int64_t most =
        unit < PIECE_BYTES / WORD_BYTES ? PIECE_BYTES / WORD_BYTES / unit * unit : unit;
    int64_t left = window->outputs * each - window->first;
    window->count = left < most ? left : most;
    window->later -= window->count;
}
