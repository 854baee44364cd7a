// Tells apart the tensors of an input that have the same name.
#include "client/jobs/inputs/inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Sorted by name, and equal names in the input's order.
struct by_name {
    struct input_tensor **tensors;
    size_t count;
};

static int name_compare(const void *first, const void *second)
{
    const struct input_tensor *a = *(struct input_tensor *const *)first;
    const struct input_tensor *b = *(struct input_tensor *const *)second;
    int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static int key_compare(const void *key, const void *item)
{
    return strcmp(key, (*(struct input_tensor *const *)item)->name);
}

// `number` counts the name in the tensor's file. It rises further past a key that is another's
// name.
static bool key_make(struct input_tensor *tensor, size_t *number, bool among_files,
                     const struct by_name *all)
{
    if (++*number == 1 && !among_files)
        return true;
    for (;; ++*number) {
        char suffix[sizeof "#18446744073709551615"] = "", *key;
        if (*number > 1)
            snprintf(suffix, sizeof suffix, "#%zu", *number);
        if (asprintf(&key, "%s%s%s%s", among_files ? tensor->file->name : "",
                     among_files ? ":" : "", tensor->name, suffix) < 0)
            return false;
        if (!bsearch(key, all->tensors, all->count, sizeof(struct input_tensor *), key_compare)) {
            tensor->key = key;
            return true;
        }
        free(key);
    }
}

static bool namesakes_tell_apart(struct input_tensor **tensors, size_t count,
                                 const struct by_name *all)
{
    bool among_files = tensors[0]->path != tensors[count - 1]->path;
    for (size_t i = 0, number = 0; i < count; i++) {
        if (i > 0 && tensors[i]->path != tensors[i - 1]->path)
            number = 0;
        if (tensors[i]->checkpoint != tensors[0]->checkpoint)
            tensors[i]->rival = tensors[0]->checkpoint;
        if (!key_make(tensors[i], &number, among_files, all))
            return false;
    }
    return true;
}

bool keys_assign(struct input *input, struct failure *failure)
{
    struct by_name all = {calloc(input->tensor_count + 1, sizeof(struct input_tensor *)),
                          input->tensor_count};
    if (!all.tensors)
        return failure_no_memory(failure);
    for (size_t i = 0; i < all.count; i++)
        all.tensors[i] = &input->tensors[i];
    qsort(all.tensors, all.count, sizeof(struct input_tensor *), name_compare);
    bool made = true;
    for (size_t begin = 0, end = 0; made && begin < all.count; begin = end) {
        while (end < all.count && strcmp(all.tensors[end]->name, all.tensors[begin]->name) == 0)
            end++;
        made = namesakes_tell_apart(all.tensors + begin, end - begin, &all);
    }
    free(all.tensors);
    return made || failure_no_memory(failure);
}
