// An input is a file, a pipe or a folder that yields named tensors. Opening it reads only headers,
// with the user's own rights. Where the elements lie in a file as they are, the daemon gets a
// descriptor and a view; all others stream through this process, in bounded memory.
//
// Nothing in an input is passed over in silence: what is no tensor that can be read is a tensor
// with a `cause`, or a remark.
#pragma once

#include "client/formats/remark.h"
#include "proto/view.h"

enum {
    TABLE_MAX_FOOTER = 10000
};

enum table_header {
    TABLE_HEADER_AUTO,
    TABLE_HEADER_YES,
    TABLE_HEADER_NO
};

// What the table is read for, which says what may be left out unless `columns` is given.
enum table_use {
    TABLE_WHOLE,     // nothing
    TABLE_BY_COLUMN, // columns of text
    TABLE_POOLED     // an index; and columns of text, if that leaves just one
};

// What the user says of a table. Zero is every field's default.
struct table_options {
    const char *columns; // names, numbers from 0 and ranges such as 2:5, with commas; NULL for all
    const char *picker;  // the option that gave them, for messages; NULL for {columns}
    // Columns that hold labels or weights, and so are no data unless `columns` picks them; or NULL.
    const char *operands[2];
    // If not NULL, each cell is read as its number among these, in i64, or as -1 if it is missing.
    struct categories *categories;
    int64_t skip_rows;   // lines at the start
    int64_t skip_footer; // lines at the end, apart from blank ones
    enum table_header header;
    enum table_use use;
    char decimal;      // '.' or ','; 0 to tell from the text
    bool summary_kept; // rows that are headed as a total or a mean is are data
    bool rounded;      // even without a dtype, a whole number may be rounded to f64
};

// Which tensors are wanted. All zeros takes everything.
struct selection {
    const char *const *match; // globs, which end with a NULL; or NULL
    const char *const *exclude;
    bool floats;
    bool has_rank;
    int rank;
    const char *axes; // names, with commas between them, that a tensor must all have; or NULL
};

// Zero is every field's default. What it points to must last as long as the input.
struct input_options {
    struct selection selection;
    // Every weight file under a folder and every array of a .npy file is wanted, and not just the
    // folder's one checkpoint or the first array.
    bool every;
    bool may_be_empty; // the selection may take nothing
    // It is one of a pair, so the selection only marks tensors: the other side may want the rest.
    bool pairing;
    bool dequantize; // narrow weights are multiplied by their scales, which are then left out
    bool raw;        // the stored numbers are wanted, whatever the file declares of them
    struct table_options table;
    // Words and numbers, with commas between them, that are missing values; or NULL. Where a format
    // declares none of its own they are read as NaN, and integers that are no table's become f64.
    const char *missing;
    // Of raw bytes or a table, or of a header's void type. A header that says otherwise is an
    // error.
    axf_dtype dtype;

    // These describe raw bytes. Given an offset, even 0, any file is taken as raw bytes.
    const int64_t *shape; // one extent may be -1. NULL: one axis
    int rank;
    bool has_offset;
    int64_t offset;
    axf_byte_order endian;

    // What is taken of each tensor: a part in NumPy's notation, and then a new shape. Either may be
    // NULL.
    const char *slice;
    const int64_t *reshape;
    int reshape_rank;
    bool stacked; // and then a first axis of one element

    // If not NULL, it is asked now and then during a long wait, and can make the read fail.
    axf_progress_function *progress;
    void *progress_context;
};

// Bytes of a file, with the CRC-32 that they should have.
struct checksum {
    int64_t offset, size;
    uint32_t crc;
};

// What a converter did to a tensor of another checkpoint, to make this one. All zeros is unknown.
struct conversion {
    char *source; // its name there
    // If not 0, the rows make up so many heads, and in each the two halves take turns.
    int64_t interleaved_heads;
    bool computed; // from the model's settings, so it has no source
};

struct input_tensor {
    char *name; // inside its file
    // No other tensor of the input has it. It is `name` itself, unless that repeats: then it is
    // "FILE:NAME" among several files, and "NAME#2" for the second in one file.
    char *key;
    const char *path;                    // of the file that holds it: the input's own, or a shard's
    const struct checkpoint *checkpoint; // that it belongs to in a folder; otherwise NULL
    // Why this tensor cannot be read, or NULL. If it is set from the start, the view is all zeros.
    // It is also set when a stream fails in a later call, and then says more than axf_message.
    char *cause;
    bool misfit;   // the cause is only that the options' dtype is not its own
    bool nameless; // it stands for whatever a file holds that cannot be read
    bool chosen;   // by the selection. Only the input of a pair holds others
    bool of_model; // its format holds a model's weights
    // It has integers that only keep a model's books, such as a count of steps, beside weights.
    bool counter;
    // shape[0] is AXF_UNKNOWN_EXTENT for a table, or raw bytes in a pipe, until it is spooled.
    axf_view view;
    const struct encoding *encoding; // how its file packs it, if that is not as the dtype does
    const char *tied;                // the key of an earlier tensor of the very same bytes; or NULL
    struct conversion conversion;
    bool tabular; // it is a text table
    // NULL, or a name for each column of a table: shape[1] of them, or one if the rank is 1.
    const char *const *labels;
    // It comes from a pipe or a decoder, so it can be read once, in the order of its bytes, and
    // not after a later tensor of the input has been read. A decoder that seeks can start again.
    bool streamed;
    char *title;         // another name that its file gives it, such as a FITS EXTNAME; or NULL
    struct array *array; // if its elements are made on demand, and its view is over that
    char **axis_names;   // NULL, or one for each axis, which may be empty, and then a NULL

    // Private.
    bool numberless;                // it holds text or the like, so it becomes a remark
    bool declarative;               // its format declares missing values, and takes the user's so
    char *alias_of;                 // the name that it usually goes by; or NULL if this is that
    bool absorbed;                  // it holds scales, which a weight has been multiplied by
    size_t product_length;          // of the start of its name, by which it goes once it is scaled
    const struct checkpoint *rival; // an earlier one that has a tensor of this name; or NULL
    axf_tensor *held;               // the caller's own, which has no file
    struct input_file *file;
    struct input_file *scale_file; // that the decoder reads too; or NULL
    struct decoder *decoder;
    struct checksum checksum; // of elements that are read in place; of size 0 once it has passed
    int64_t place;            // of its first byte in its file
    int64_t inner_place;      // of its scales, or of its first byte in a compressed member
    int64_t bytes;            // there; -1 if it goes on to a pipe's end
    int64_t position;         // of the next byte in its stream
    struct byte_range wanted; // of its stream, by the attached view
    bool last;                // no later tensor will be read from its pipe
};

struct input {
    const char *path;             // as it was given
    struct input_tensor *tensors; // in the order of their files and bytes
    size_t tensor_count;
    bool many;                      // it is of a kind that could hold several tensors
    struct remarks remarks;         // reading a table adds to them
    char *metadata;                 // the JSON of the first safetensors __metadata__, or NULL
    struct checkpoint *checkpoints; // of a folder, the last first

    // Private.
    struct input_options options;
    size_t tensor_capacity;
    struct input_file *files;
    struct input_file *origin;        // the one that was named, unless that is a folder
    struct input_file *borrowed[2];   // open again after they were put aside, the latest first
    struct input_file *spool;         // of the tensor that was spooled last
    struct input_file *attached_file; // the one that the daemon has
    axf_tensor *attached;             // of that file, for views to be cut from
};
