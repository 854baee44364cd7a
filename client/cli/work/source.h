// An INPUT operand: a file, a folder of shards, a pipe, "-", @NAME or @USER/NAME. It holds some
// tensors, of which one at a time is selected.
#pragma once

#include "client/cli/work/work.h"
#include "client/formats/input.h"

// What a command asks of its inputs, beside the options.
struct reading {
    bool every, may_be_empty, pairing; // as in struct input_options
    enum table_use use;                // as in struct table_options
    bool rounded;
};

struct source {
    const char *operand;
    size_t count;
    bool many;            // it could hold several tensors, so messages say which is meant
    struct input input;   // for all but a name
    axf_tensor *resident; // for a name, or for tensors that were joined in a file
    const char *home;     // the device of a name, or of the first that was joined; or NULL

    size_t index;
    const char *path; // the operand, or a shard. Valid until the source is closed, like `name`
    const char *name;
    const char *key;     // as in struct input_tensor
    bool tabular;        // likewise
    bool counter;        // likewise
    axf_view view;       // after --slice and --reshape
    const char **labels; // a table's column names along that view's last axis, or NULL
    axf_tensor *tensor;  // of that view, once it is attached
};

// The source must not move, and must be closed even if this fails.
bool source_open(struct source *source, struct work *work, const char *operand,
                 struct reading reading);
// Comes once it has been read, and tells what was left out. Any remark of the `refused` kinds is a
// failure.
bool source_report(const struct source *source, const struct work *work, unsigned refused);
void source_close(struct source *source);
// Of all its tensors' views; 0 if that is not known.
uint64_t source_bytes(const struct source *source, const struct options *options);

// The view's first extent is AXF_UNKNOWN_EXTENT for a stream that does not tell its length.
bool source_select(struct source *source, struct work *work, size_t index);
// The name of the table's column that the view runs down, or NULL.
const char *source_column(const struct source *source);
// Makes messages name the selected tensor.
void source_blame(const struct source *source, struct work *work);
// Lets the selected tensor be read in any order, which a stream does not, and settles its extent.
// It comes before attaching.
bool source_make_seekable(struct source *source, struct work *work);
// The same only if the extent is unknown.
bool source_measure(struct source *source, struct work *work);
// Connects, and makes `tensor` if there is none.
bool source_attach(struct source *source, struct work *work);
// As work_check, for a call that read the selected tensor: a decoder knows best why it failed.
bool source_check(const struct source *source, struct work *work, axf_status status);
