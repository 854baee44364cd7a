// The registry of formats, and what their readers share. A format is a file or a folder that
// defines a `struct format`, and its name in FORMAT_LIST.
#pragma once

#include "client/formats/codecs/encoding.h"
#include "client/formats/input.h"

#include <limits.h>

enum {
    // No header is shorter, so no byte is taken of what follows a tensor in a pipe.
    HEAD_BYTES = 10,
    TENSOR_LIMIT = 1000000, // in one input
    NAME_LIMIT = 65535      // in bytes, as in a zip archive
};

struct grid;
struct values;

struct format {
    const char *name;          // as in "it is NAME"
    const char *extensions[6]; // for a file whose first bytes do not tell. The last is NULL
    // Whether the first HEAD_BYTES are of this format; or NULL. The files of a folder are those of
    // the formats that have this, or are checkpoints.
    bool (*has_magic)(const unsigned char *head, size_t size);
    // The same for a mark that lies further on; or NULL. `head` has up to 4 KiB.
    bool (*has_mark)(struct input_file *file, const unsigned char *head, size_t size);
    // Whether a member of this name shows that a zip archive is of this format; or NULL.
    bool (*has_member)(const char *name);
    bool in_container; // so other formats have the same magic
    bool checkpoint;   // it holds a model's weights, and not data of all kinds
    bool scientific;   // it is the last choice for a folder's checkpoint
    // Adds each tensor.
    bool (*read)(struct input *input, struct input_file *file, struct failure *failure);
    const struct writer *writer; // as in output.h; or NULL
};

#define FORMAT_LIST(X) \
    X(npy)             \
    X(npz)             \
    X(safetensors)     \
    X(pytorch)         \
    X(gguf) X(onnx) X(hdf5) X(netcdf) X(zarr) X(tiff) X(fits) X(mrc) X(png) X(index) X(table) X(raw)

#define X(name)                               \
    extern const struct format name##_format; \
    extern const struct writer name##_writer;
FORMAT_LIST(X)
#undef X

extern const struct format *const formats[]; // ends with NULL

// These two give NULL if there is none.
const struct format *format_of_magic(const unsigned char *head, size_t size);
const struct format *format_of_name(const char *path);
// Whether a file's first bytes, however few, could begin a text.
bool table_recognise(const unsigned char *head, size_t size);
// Picks by the options, the content and the name, in that order. NULL with the reason if none fits.
const struct format *format_choose(struct input_file *file, const struct input_options *options,
                                   struct failure *failure);
bool format_check_options(const struct format *format, const struct input_options *options,
                          struct failure *failure);
// Opens one of the input's several files, whose name within it begins at `name_start` in the path.
// One that cannot be read has no format, and `failure` says why. NULL if there is no memory.
struct input_file *shard_open(struct input *input, const char *path, size_t name_start,
                              struct failure *failure);

// Whether a folder is a Zarr store, which is then read as its document at `path`.
bool zarr_document_find(char path[PATH_MAX], const char *folder);

// Case does not count. `suffixes` ends with NULL.
bool text_ends_with(const char *text, const char *suffix);
bool text_ends_with_any(const char *text, const char *const *suffixes);

static inline uint64_t little_endian_get(const unsigned char *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number |= (uint64_t)bytes[i] << (8 * i);
    return number;
}

static inline uint64_t big_endian_get(const unsigned char *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

// Yields a tensor's elements in order, from the view's offset 0. It is the first member of a
// format's own structure.
struct decoder {
    // Returns how many bytes it stored, of any `size` above 0: none only at the end, -1 on failure.
    ssize_t (*read)(void *bytes, struct decoder *decoder, size_t size, struct failure *failure);
    void (*close)(struct decoder *decoder);
    // NULL unless it can go on from any byte, at no cost.
    void (*seek)(struct decoder *decoder, int64_t position);
};

// What is wrong with one of `many` tensors becomes its cause, so the functions that add one fail
// only if the whole input must.
// The elements are the `bytes` from the view's offset in the file; -1 for all that a pipe holds.
bool input_add(struct input *input, struct input_file *file, const char *name, const axf_view *view,
               int64_t bytes, struct failure *failure);
// The same for a view of any strides that are not negative. With an `encoding`, which may be NULL,
// they are those of the decoded elements, and the offset and the byte order those of the blocks.
bool input_add_stored(struct input *input, struct input_file *file, const char *name,
                      const axf_view *view, const struct encoding *encoding,
                      struct failure *failure);
// The input closes the decoder, even if this fails. `labels` is NULL or lasts as long as the
// decoder. The view's shape[0] may be AXF_UNKNOWN_EXTENT.
bool input_add_decoded(struct input *input, struct input_file *file, const char *name,
                       const axf_view *view, struct decoder *decoder, const char *const *labels,
                       struct failure *failure);
// The same for a grid that has its values. It may have failed to be made, or be NULL for that:
// `failure` then holds the cause. `sound` says which.
bool input_add_grid(struct input *input, struct input_file *file, const char *name,
                    struct grid *grid, bool sound, struct failure *failure);
// As input_add_stored, for elements that are read in place if they are their true values.
bool input_add_declared(struct input *input, struct input_file *file, const char *name,
                        const axf_view *view, const struct values *values, struct failure *failure);
// Ends the reading of a format whose files usually hold one image, and are then of the kind that
// holds no more. Until now `many` has been true; `among_others` is what it was before.
bool input_settle_kind(struct input *input, bool among_others, struct failure *failure);
// Makes the tensor that was added last another name for an earlier one, which only `match` takes.
bool input_mark_alias(struct input *input, const char *original, struct failure *failure);
// Names the axes of the tensor that was added last, unless that cannot be read.
bool input_name_axes(struct input *input, const char *const *names, struct failure *failure);
// `failure` holds the cause. A NULL name stands for whatever the file holds.
bool input_add_unreadable(struct input *input, struct input_file *file, const char *name,
                          struct failure *failure);
// The same for an array of text or the like, which is passed over if there are others.
bool input_add_numberless(struct input *input, struct input_file *file, const char *name,
                          struct failure *failure);
// Makes the failure the cause of a tensor that is listed already.
bool input_tensor_refuse(struct input_tensor *tensor, struct failure *failure);
// Remarks on any bytes that follow the file's last tensor.
bool input_remark_tail(struct input *input, struct input_file *file, struct failure *failure);

// Takes out the tensors from `first` on, or with `keep` those of them that it does not want.
void input_drop(struct input *input, size_t first,
                bool (*keep)(const struct input_tensor *tensor, const void *context),
                const void *context);
// A packed little-endian view, of a rank and extents that may be anything.
bool view_from_header(axf_view *view, axf_dtype dtype, uint64_t rank, const int64_t *shape,
                      struct failure *failure);
// These return false. They are for data that ends early, too many tensors and too long a name.
bool truncation_refuse(const char *kind, int64_t needed, int64_t present, struct failure *failure);
bool tensor_count_refuse(struct failure *failure);
bool name_length_refuse(struct failure *failure);
