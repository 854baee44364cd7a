// A folder as an input: the weight files under it, and the checkpoints that they make up.
#pragma once

#include "client/common/file.h"
#include "client/formats/input.h"

// The shards that an index names, a series such as model-00002-of-00006, or one file.
struct checkpoint {
    struct checkpoint *next;
    char *name; // within the folder: of the index or the file, or a glob for the series
    // That name less all that sharding changes: "unet/model.fp16" for unet/model.fp16.safetensors,
    // unet/model-00001-of-00002.fp16.safetensors and unet/model.safetensors.index.fp16.json alike.
    char *label;
    bool indexed;
    bool secondary; // of a model's format that is not safetensors, and so often a copy of that
};

// Adds the tensors under `input->path`.
bool folder_read(struct input *input, struct failure *failure);

// ---- checkpoint.c

struct weight_file;

// Where "00002-of-00006" stands in a name, and what it says.
struct series {
    int start, width; // of the number
    int end;          // of the total
    long number, total;
};

bool series_parse(struct series *series, const char *name);
// For the caller to free; NULL if there is no memory.
char *label_make(const char *name);
// The length of a label's folder, with its slash.
size_t label_folder_length(const char *label);
// The length of a label without its variant, such as ".fp16", if it has one.
size_t label_base_length(const char *label);

// The tensors that are added from now on belong to it.
bool checkpoint_begin(struct input *input, const struct weight_file *file, struct failure *failure);
// Keeps the tensors of one checkpoint, or fails if it is unclear which.
bool checkpoint_choose(struct input *input, struct failure *failure);
// Says that it is unclear between these two. Returns false.
bool rivals_refuse(const char *first, const char *second, struct failure *failure);
void checkpoints_free(struct checkpoint *checkpoints);

// ---- folder_walk.c

enum weight_kind {
    WEIGHT_NONE,
    WEIGHT_SAFETENSORS,
    WEIGHT_ARRAYS,
    WEIGHT_MODEL,   // of any other format that axfold reads
    WEIGHT_FOREIGN, // of a format that axfold does not read
    WEIGHT_FOLDER   // one that cannot be listed, and so may hold any
};

struct weight_file {
    char *path;
    const char *name; // the end of the path, from within the input's folder or its snapshot
    enum weight_kind kind;
    bool is_index; // of shards of that kind
    bool hidden;   // it, or a folder on the way to it
    bool taken;    // it has been read, or is not to be
};

// Sorted by path, in natural order.
struct weight_files {
    struct weight_file *items;
    size_t count;
    size_t capacity;
};

enum weight_kind weight_kind_of_name(const char *name);
// The files must be freed even if this fails.
bool weight_files_find(struct weight_files *files, struct input *input, struct failure *failure);
// NULL if there is none of that path.
struct weight_file *weight_file_find(const struct weight_files *files, const char *path);
void weight_files_free(struct weight_files *files);
