// An INPUT operand: a file, a pipe, "-", @NAME or @USER/NAME. It holds some tensors, of which one
// at a time is selected.
#pragma once

#include "client/cli/work.h"
#include "client/formats/input.h"

struct source {
    const char *operand;
    size_t count;
    struct input input;   // for all but a name
    axf_tensor *resident; // for a name

    size_t index;
    const char *name;
    axf_view view;      // after --slice and --reshape
    axf_tensor *tensor; // of that view, once it is attached
};

// The source must be closed even if this fails.
bool source_open(struct source *source, struct work *work, const char *operand);
void source_close(struct source *source);

bool source_select(struct source *source, struct work *work, size_t index);
// Lets the selected tensor be read in any order, which a pipe does not. It comes before attaching.
bool source_make_seekable(struct source *source, struct work *work);
// Connects, and makes `tensor`.
bool source_attach(struct source *source, struct work *work);
