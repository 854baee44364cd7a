// An input is a file, a pipe or a folder of shards that yields named tensors. Opening it reads only
// headers, with the user's own rights. Where the elements lie in a file as they are, the daemon
// gets a descriptor and a view; all others stream through this process, in bounded memory.
#pragma once

#include "client/formats/failure.h"
#include "client/include/axfold.h"

// How a saved state of any version begins. It is no input.
#define STATE_MAGIC "\211AXFOLD\n"

// Zero is every field's default. What it points to must last as long as the input.
struct input_options {
    const char *match; // a glob that the names of the tensors must match
    // It is one of a pair: `match` may pick none of its tensors, and spares one that is not `many`.
    bool pairing;
    const char *columns; // which columns of a text table to take
    char decimal;        // a text table's decimal mark, '.' or ','
    // Of raw bytes or a table, or of a header's void type. A header that says otherwise is an
    // error.
    axf_dtype dtype;

    // These describe raw bytes. Given an offset, even 0, any file is taken as raw bytes.
    const int64_t *shape; // one extent may be -1. NULL: one axis
    int rank;
    bool has_offset;
    int64_t offset;
    axf_byte_order endian;

    // If not NULL, it is asked now and then while a pipe is silent, and can make the read fail.
    axf_progress_function *progress;
    void *progress_context;
};

struct input_tensor {
    char *name;
    const char *path; // of the file that holds it: the input's own, or a shard's
    // Why this tensor cannot be read, or NULL. If it is set from the start, the view is all zeros.
    // It is also set when a stream fails in a later call, and then says more than axf_message.
    char *cause;
    bool misfit; // the cause is only that the options' dtype is not its own
    // shape[0] is AXF_UNKNOWN_EXTENT for a table, or raw bytes in a pipe, until it is spooled.
    axf_view view;
    // NULL, or a name for each column of a table: shape[1] of them, or one if the rank is 1.
    const char *const *labels;
    // It comes from a pipe or a decoder, so it can be read once, in the order of its bytes, and
    // not after a later tensor of the input has been read.
    bool streamed;

    // Private.
    struct input_file *file;
    struct decoder *decoder;
    int64_t place;    // of a piped tensor's first byte in the pipe
    int64_t bytes;    // of a piped tensor; -1 if it goes on to the pipe's end
    int64_t position; // of the next byte in its stream
    int64_t wanted;   // where the attached view ends in its stream
    bool last;        // no later tensor will be read from its pipe
};

struct input {
    struct input_tensor *tensors; // those that match, in the order of their files and bytes
    size_t tensor_count;
    // The format names its tensors, so that there could have been several: .npz and safetensors.
    bool many;
    bool continued; // another .npy array follows in the named file, and is not among the tensors
    // Once a table has been read: a line that was left out but may be a row of NaNs, or 0.
    int64_t padding_line;
    size_t seen_count; // of tensors, matching or not
    char *metadata;    // the JSON of the first safetensors __metadata__, or NULL

    // Private.
    struct input_options options;
    size_t tensor_capacity;
    struct input_file *files;
    struct input_file *origin;        // the one that was named, unless that is a folder
    struct input_file *spool;         // of the tensor that was spooled last
    struct input_file *attached_file; // the one that the daemon has
    axf_tensor *attached;             // of that file, for views to be cut from
};

// "-" is standard input, and `options` may be NULL. It fails if `match` picks no tensor. The input
// must not move, and must be closed even if this fails; a zeroed one may be closed too.
bool input_open(struct input *input, const char *path, const struct input_options *options,
                struct failure *failure);
void input_close(struct input *input);
// Leaves a pipe after the input, however little of it was used, and even if opening it failed.
// Returns false if the input does not tell where it ends.
bool input_pass(struct input *input);

// Lets a tensor be read in any order, as often as needed, and settles its extent. A streamed one
// moves to an unlinked file in $TMPDIR, which lasts until the next is spooled or, once attached, as
// long as that axf_tensor. Its view keeps its offset and strides. `progress` may be NULL.
bool input_spool(struct input *input, size_t index, axf_progress_function *progress, void *context,
                 struct failure *failure);

// Makes a tensor, the caller's to release, of `view`: the input tensor's own or a part of it. All
// calls on an input name one client. Going through the tensors in order attaches each file once.
// A streamed tensor must be used before the next is attached and before the input is closed;
// whatever part of it is used, its stream is read and checked to the end.
bool input_attach(axf_tensor **tensor, struct input *input, size_t index, const axf_view *view,
                  axf_client *client, struct failure *failure);
