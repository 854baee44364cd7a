// What the parts of the reader of PyTorch's files share.
#pragma once

#include "client/formats/codecs/inflater.h"
#include "client/formats/pytorch/pickle.h"

// The bytes that tensors are views of: a member of the archive, or a stretch of a legacy file.
struct storage {
    char *name;
    char *cause; // why it cannot be read, or NULL
    struct member member;
    int inflations; // by the tensors so far
};

struct torch_file {
    struct input *input;
    struct input_file *file;
    struct storage *storages; // sorted by name, before any is looked for
    size_t storage_count, storage_capacity;
    const char *prefix; // that makes the name of a storage from its key
    bool big_endian;
};

// ---- tensor.c

// What torch.save puts in a storage's place: ("storage", its class, its key, its device, its
// length), and in a legacy file then None, or (a key, an offset, a length) for a part of it.
enum {
    STORAGE_CLASS = 1,
    STORAGE_KEY,
    STORAGE_LENGTH = 4,
    STORAGE_PART
};

bool storage_is_meant(struct pickled identifier);
// 0 if its class is unknown.
int64_t storage_element_bytes(struct pickled identifier);
void storages_sort(struct torch_file *torch);
// NULL if there is none.
struct storage *storage_find(const struct torch_file *torch, struct pickled key);

// These fail only if the whole input must.
// Adds what _rebuild_tensor, or one of its later versions, would make of the arguments.
bool torch_tensor_add(struct torch_file *torch, const char *name, struct pickled arguments,
                      bool has_dtype, struct failure *failure);
// Adds a storage that was saved by itself, as a vector.
bool torch_storage_add(struct torch_file *torch, const char *name, struct pickled storage,
                       struct failure *failure);

// ---- tree.c

// Adds every tensor in the value, under the keys that lead to it. `name` comes before them.
bool torch_tree_add(struct torch_file *torch, struct pickled value, const char *name,
                    struct failure *failure);
