// Walks the words of some outputs of a state, part by part, in runs that each make one request.
// There is always one, which is empty if there are no words.
#pragma once

#include "client/lib/state.h"

struct window {
    const int64_t *part_words;
    int64_t bin_words; // of a histogram's counter
    int64_t outputs;

    int part;
    int64_t first; // in the part
    int64_t count;
    int64_t later; // the words after these, in all parts
};

// It also tells the call how much is to come.
void window_begin(struct window *window, const axf_state *state, int64_t outputs);
// Fills in the window's part of its completion. It fails if the call is to give up.
bool window_prepare(struct completion *completion, const struct window *window, axf_client *client);
// Not from the last.
void window_advance(struct window *window);
