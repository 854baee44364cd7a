// An input that is open: a file, a folder of shards, a pipe, a resident tensor or the caller's own.
// It holds some tensors, of which one at a time is selected.
#pragma once

#include "client/jobs/inputs/inputs.h"
#include "client/jobs/job.h"

// Where an input is, and how it is read. What it points to must outlast the source.
struct locator {
    const char *name;   // a path, "-", @NAME or @USER/NAME; or what messages call `tensor`
    bool resident;      // the name begins with an @ that is no part of a path
    axf_tensor *tensor; // the caller's own, or NULL
    const struct input_options *options; // may be NULL
    const struct collection *collection; // several of the caller's own, or NULL
};

// What a job asks of its inputs, beside their options.
struct reading {
    bool every, may_be_empty, pairing; // as in struct input_options
    enum table_use use;                // as in struct table_options
    bool rounded;
};

struct source {
    size_t count;
    // Of the selected tensor. The texts last until the source is closed.
    const char *path;     // the locator's name, or a shard
    const char *key;      // as in struct input_tensor
    bool tabular;         // likewise
    bool counter;         // likewise
    const char *tied;     // likewise
    const char *encoding; // its name, if the file does not hold the view's dtype; or NULL
    const void *model;    // the same for neighbours in a model's checkpoint; NULL for other data
    axf_view view;        // after the options' slice and reshape
    const char **labels;  // a table's column names along that view's last axis, or NULL
    const char *axes[AXF_MAX_RANK + 1]; // the names of that view's axes, if it has any, and a NULL
    axf_tensor *tensor;                 // of that view, once it is attached
    const char *name;
    size_t index;

    struct job *job;
    const char *operand; // the locator's name
    struct input_options options;
    bool many;            // it could hold several tensors, so messages say which is meant
    struct input input;   // for a path
    axf_tensor *resident; // for any other, or for tensors that were joined in a file
    const char *home;     // the device of that, or of the first that was joined; or NULL
};

// The dtype as people see it.
static inline const char *type_name(const axf_view *view, const char *encoding)
{
    return encoding ? encoding : axf_dtype_name(view->dtype);
}

// What a reduction with these options may leave out of a table.
enum table_use table_use_of(const axf_reduce_options *options);

// The source must not move, and must be closed even if this fails.
bool source_open(struct source *source, struct job *job, const struct locator *locator,
                 struct reading reading);
// Comes once it has been read, and tells what was left out. Any remark of the `refused` kinds is a
// failure.
bool source_report(const struct source *source, unsigned refused);
void source_close(struct source *source);
// Of all its tensors' views, for progress through them; 0 if that is not wanted or not known.
uint64_t source_bytes(const struct source *source);

// The view's first extent is AXF_UNKNOWN_EXTENT for a stream that does not tell its length.
bool source_select(struct source *source, size_t index);
// The name of the table's column that the view runs down, or NULL.
const char *source_column(const struct source *source);
// Makes messages name the selected tensor.
void source_blame(const struct source *source);
// Lets the selected tensor be read in any order, which a stream does not, and settles its extent.
// It comes before attaching.
bool source_make_seekable(struct source *source);
// The same only if the extent is unknown.
bool source_measure(struct source *source);
// Whether the selected tensor can be attached more than once.
bool source_is_rereadable(const struct source *source);
// Connects, and makes `tensor` if there is none.
bool source_attach(struct source *source);
// Makes it anew, of any view within the selected tensor.
bool source_attach_view(struct source *source, const axf_view *view);
// As job_check, for a call that read the selected tensor: a decoder knows best why it failed.
bool source_check(const struct source *source, axf_status status);
