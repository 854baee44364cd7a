#include "client/lib/state/window.h"

#include "client/lib/pieces.h"
#include "client/lib/state/state_file.h"

void window_begin(struct window *window, const int64_t *part_words, int64_t outputs,
                  axf_client *client)
{
    *window = (struct window){.part_words = part_words, .outputs = outputs};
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
    int64_t most = PIECE_BYTES / WORD_BYTES;
    if (window->part == AXFOLD__STATE_PART__STATE_PART_ACCUMULATORS && each < most)
        most -= most % each;
    int64_t left = window->outputs * each - window->first;
    window->count = left < most ? left : most;
    window->later -= window->count;
}
