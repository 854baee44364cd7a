// Opens inputs, and hands their tensors to the library.
#pragma once

#include "client/formats/format.h"

// Tensors that the caller has, under names that differ.
struct collection {
    size_t count;
    const char **names;
    axf_tensor **tensors;
};

bool path_is_folder(const char *path);

// "-" is standard input, and `options` may be NULL. The path must outlast the input. The input
// must not move, and must be closed even if this fails; a zeroed one may be closed too.
bool input_open(struct input *input, const char *path, const struct input_options *options,
                struct failure *failure);
// The same for an input that has its path, its options and one spool, of a tensor's packed
// elements.
bool input_open_spool(struct input *input, const char *name, const axf_view *view,
                      struct failure *failure);
// The same for a collection, which must outlast the input too. Of the options it takes the
// selection.
bool input_open_collection(struct input *input, const char *label,
                           const struct collection *collection, const struct input_options *options,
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

// Whether a streamed tensor can be attached again, and read from any byte at no cost.
bool tensor_can_seek(const struct input_tensor *tensor);

// Makes a tensor, the caller's to release, of `view`: the input tensor's own or a part of it. All
// calls on an input name one client. Going through the tensors in order attaches each file once.
// A streamed tensor must be used before the next is attached and before the input is closed;
// whatever part of it is used, its stream is read and checked to the end.
bool input_attach(axf_tensor **tensor, struct input *input, size_t index, const axf_view *view,
                  axf_client *client, struct failure *failure);

// ---- For this folder alone

// Gives the tensors their keys, once all are there.
bool keys_assign(struct input *input, struct failure *failure);
// Marks those that have the very bytes of an earlier one.
bool ties_mark(struct input *input, struct failure *failure);
// Multiplies narrow weights by their scales if the options say so, and else may remark on them.
bool scales_apply(struct input *input, struct failure *failure);
// Has a tensor read as the input's `missing` says.
bool input_mark_missing(struct input_tensor *tensor, const struct input *input,
                        struct failure *failure);
// The tensor's next bytes, as a decoder's `read` gives them. A failure becomes its cause.
ssize_t input_read(void *bytes, struct input_tensor *tensor, size_t size, struct failure *failure);
// Passes a tensor that has no checksum, or has passed before.
bool checksum_verify(struct input_tensor *tensor, const struct input_options *options,
                     struct failure *failure);
