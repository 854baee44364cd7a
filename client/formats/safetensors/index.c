// Reads a checkpoint that is split over several files, by its index. The shards' own headers
// say what they hold; the index says what must be there. Whatever is missing becomes a tensor that
// cannot be read, so that a part never passes for the whole.
#include "client/common/array.h"
#include "client/formats/format.h"
#include "client/formats/safetensors/json_walk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct promise {
    char *tensor;
    char *shard;
};

struct promises {
    struct promise *items;
    size_t count;
    size_t capacity;
};

// Adds a shard's tensors, and sets `*shard`. If that is then not NULL, the input can go on.
static bool shard_read(struct input_file **shard, struct input *input,
                       const struct input_file *index, const char *name, struct failure *failure)
{
    *shard = NULL;
    char *path;
    if (asprintf(&path, "%.*s%s", (int)(basename(index->path) - index->path), index->path, name) <
        0)
        return failure_no_memory(failure);
    struct input_file *file = shard_open(input, path, (size_t)(index->name - index->path), failure);
    free(path);
    if (!file)
        return false;
    bool added = file->format &&
                 (file->format == &safetensors_format || file->format == &pytorch_format
                      ? file->format->read(input, file, failure)
                      : failure_set(failure, "the shard is not a safetensors or PyTorch file"));
    file_put_aside(file);
    *shard = added || input->tensor_count < TENSOR_LIMIT ? file : NULL;
    return added;
}

static bool promise_append(struct promises *promises, const char *tensor, const char *shard,
                           struct failure *failure)
{
    if (promises->count == TENSOR_LIMIT)
        return tensor_count_refuse(failure);
    if (!shard)
        return failure_set(failure, "the index gives no file for '%.200s'", tensor);
    if (!path_stays_inside(shard))
        return failure_set(failure, "the index names '%.200s', which is not inside its folder",
                           shard);
    struct promise *items =
        array_reserve(promises->items, &promises->capacity, promises->count, sizeof *items);
    if (!items)
        return failure_no_memory(failure);
    promises->items = items;
    struct promise *promise = &promises->items[promises->count++];
    *promise = (struct promise){strdup(tensor), strdup(path_less_dots(shard))};
    return (promise->tensor && promise->shard) || failure_no_memory(failure);
}

static bool weight_visit(struct json_walk *walk, const char *key, void *promises)
{
    json_object *shard;
    bool kept = json_walk_value(&shard, walk) &&
                promise_append(promises, key, json_name_get(shard), walk->failure);
    json_object_put(shard);
    return kept;
}

static bool member_visit(struct json_walk *walk, const char *key, void *promises)
{
    return strcmp(key, "weight_map") == 0 ? json_walk_object(walk, weight_visit, promises)
                                          : json_walk_skip(walk);
}

static bool promises_read(struct promises *promises, struct input_file *file,
                          struct failure *failure)
{
    char *text = NULL;
    size_t size = 0;
    size_t capacity = 0;
    ssize_t count = 1;
    while (count > 0 && size <= JSON_TEXT_LIMIT && file->size <= JSON_TEXT_LIMIT) {
        char *larger = array_reserve(text, &capacity, size, 1);
        if (!larger) {
            free(text);
            return failure_no_memory(failure);
        }
        text = larger;
        count = file_read_some(text + size, file, (int64_t)size, capacity - size, failure);
        size += count > 0 ? (size_t)count : 0;
    }
    if (count > 0)
        failure_set(failure, "the index is past the limit of %d bytes", JSON_TEXT_LIMIT);
    bool parsed = count == 0 && json_walk_text(text, size, "the JSON of a checkpoint's index",
                                               member_visit, promises, failure);
    free(text);
    file->used = (int64_t)size;
    return parsed &&
           (promises->count > 0 ||
            failure_set(
                failure,
                "it is JSON, but not a checkpoint's index: it has no weight_map of tensors"));
}

static int promise_compare(const void *first, const void *second)
{
    const struct promise *a = first;
    const struct promise *b = second;
    int order = strverscmp(a->shard, b->shard);
    return order ? order : strcmp(a->tensor, b->tensor);
}

// The promises are all of one shard.
static bool promises_keep(struct input *input, const struct input_file *index,
                          const struct promise *promises, size_t count, struct failure *failure)
{
    size_t first = input->tensor_count;
    struct input_file *shard;
    if (shard_read(&shard, input, index, promises->shard, failure))
        failure_set(failure, "the index places it in this shard, which lacks it");
    if (!shard)
        return false;

    size_t found_count = input->tensor_count - first;
    const char **found = calloc(found_count + 1, sizeof *found);
    if (!found)
        return failure_no_memory(failure);
    for (size_t i = 0; i < found_count; i++)
        found[i] = input->tensors[first + i].name;
    qsort(found, found_count, sizeof *found, strings_compare);
    bool added = true;
    for (size_t i = 0; added && i < count; i++)
        if (!bsearch(&promises[i].tensor, found, found_count, sizeof *found, strings_compare))
            added = input_add_unreadable(input, shard, promises[i].tensor, failure);
    free(found);
    return added;
}

static bool index_read(struct input *input, struct input_file *file, struct failure *failure)
{
    input->many = true;
    struct promises promises = {0};
    bool added = promises_read(&promises, file, failure);
    struct promise *items = promises.items;
    size_t count = items ? promises.count : 0;
    if (count > 0)
        qsort(items, count, sizeof *items, promise_compare);
    for (size_t begin = 0, end = 0; added && begin < count; begin = end) {
        while (end < count && strcmp(items[end].shard, items[begin].shard) == 0)
            end++;
        added = promises_keep(input, file, items + begin, end - begin, failure);
    }
    for (size_t i = 0; i < count; i++) {
        free(items[i].tensor);
        free(items[i].shard);
    }
    free(items);
    return added;
}

const struct format index_format = {
    .name = "a sharded checkpoint", .extensions = {".json"}, .read = index_read};
