// Reads a checkpoint that is split over safetensors files, by its index or its folder. The shards'
// own headers say what they hold; the index says what must be there. Whatever is missing becomes a
// tensor that cannot be read, so that a part never passes for the whole.
#include "client/formats/array.h"
#include "client/formats/json_walk.h"
#include "client/formats/reader.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHARD_SUFFIX ".safetensors"
#define INDEX_SUFFIX ".safetensors.index.json"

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
static bool shard_read(struct input_file **shard, struct input *input, const char *folder,
                       const char *name, struct failure *failure)
{
    *shard = NULL;
    char *path;
    if (asprintf(&path, "%s%s", folder, name) < 0)
        return failure_set(failure, "out of memory");
    struct input_file *before = input->files;
    bool opened = file_open(&input->files, path, false, failure);
    free(path);
    struct input_file *file = input->files;
    if (file == before || !file->stem)
        return false;
    const struct reader *reader =
        opened ? reader_choose(file, &(struct input_options){0}, failure) : NULL;
    bool added = reader && (reader == &safetensors_reader
                                ? reader->read(input, file, failure)
                                : failure_set(failure, "the shard is not a safetensors file"));
    file_put_aside(file);
    *shard = input->seen_count <= TENSOR_LIMIT ? file : NULL;
    return added;
}

// ---- By an index --------------------------------------------------------------------------------

static bool name_stays_inside(const char *name)
{
    return name[0] && name[0] != '/' && strcmp(name, "..") != 0 && strncmp(name, "../", 3) != 0 &&
           !strstr(name, "/../") && !text_ends_with(name, "/..");
}

static bool promise_append(struct promises *promises, const char *tensor, const char *shard,
                           struct failure *failure)
{
    if (promises->count == TENSOR_LIMIT)
        return tensor_count_refuse(failure);
    if (!shard)
        return failure_set(failure, "the index gives no file for '%.200s'", tensor);
    if (!name_stays_inside(shard))
        return failure_set(failure, "the index names '%.200s', which is not inside its folder",
                           shard);
    struct promise *items =
        array_reserve(promises->items, &promises->capacity, promises->count, sizeof *items);
    if (!items)
        return failure_set(failure, "out of memory");
    promises->items = items;
    struct promise *promise = &promises->items[promises->count++];
    *promise = (struct promise){strdup(tensor), strdup(shard)};
    return (promise->tensor && promise->shard) || failure_set(failure, "out of memory");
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
            return failure_set(failure, "out of memory");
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

static int text_compare(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

// The promises are all of one shard.
static bool promises_keep(struct input *input, const char *folder, const struct promise *promises,
                          size_t count, struct failure *failure)
{
    size_t first = input->tensor_count;
    struct input_file *shard;
    if (shard_read(&shard, input, folder, promises->shard, failure))
        failure_set(failure, "the index places it in this shard, which lacks it");
    if (!shard)
        return false;

    size_t found_count = input->tensor_count - first;
    const char **found = calloc(found_count + 1, sizeof *found);
    if (!found)
        return failure_set(failure, "out of memory");
    for (size_t i = 0; i < found_count; i++)
        found[i] = input->tensors[first + i].name;
    qsort(found, found_count, sizeof *found, text_compare);
    bool added = true;
    for (size_t i = 0; added && i < count; i++)
        if (!bsearch(&promises[i].tensor, found, found_count, sizeof *found, text_compare) &&
            input_matches(input, promises[i].tensor))
            added = input_add_unreadable(input, shard, promises[i].tensor, failure);
    free(found);
    return added;
}

static bool index_recognise(const unsigned char *head, size_t size)
{
    return size > 0 && head[0] == '{';
}

static bool index_read(struct input *input, struct input_file *file, struct failure *failure)
{
    input->many = true;
    struct promises promises = {0};
    char *folder = strndup(file->path, (size_t)(basename(file->path) - file->path));
    bool added =
        folder ? promises_read(&promises, file, failure) : failure_set(failure, "out of memory");
    struct promise *items = promises.items;
    size_t count = items ? promises.count : 0;
    if (count > 0)
        qsort(items, count, sizeof *items, promise_compare);
    for (size_t begin = 0, end = 0; added && begin < count; begin = end) {
        while (end < count && strcmp(items[end].shard, items[begin].shard) == 0)
            end++;
        added = promises_keep(input, folder, items + begin, end - begin, failure);
    }
    for (size_t i = 0; i < count; i++) {
        free(items[i].tensor);
        free(items[i].shard);
    }
    free(items);
    free(folder);
    return added;
}

const struct reader index_reader = {"a sharded checkpoint", index_recognise, index_read};

// ---- By a folder --------------------------------------------------------------------------------

static int entry_is_wanted(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && (text_ends_with(entry->d_name, SHARD_SUFFIX) ||
                                       text_ends_with(entry->d_name, INDEX_SUFFIX));
}

static bool shard_add(struct input *input, const char *folder, const char *name,
                      struct failure *failure)
{
    struct input_file *shard;
    return shard_read(&shard, input, folder, name, failure) ||
           (shard && input_add_unreadable(input, shard, NULL, failure));
}

// For a name such as model-00002-of-00006.safetensors, returns where its number begins.
static char *series_parse(int *number, int *total, char *name)
{
    static const char pattern[] = "-00000-of-00000" SHARD_SUFFIX;
    if (strlen(name) < strlen(pattern))
        return NULL;
    char *tail = name + strlen(name) - strlen(pattern);
    for (size_t i = 0; pattern[i]; i++)
        if (pattern[i] == '0' ? tail[i] < '0' || tail[i] > '9' : tail[i] != pattern[i])
            return NULL;
    *number = (int)strtol(tail + strlen("-"), NULL, 10);
    *total = (int)strtol(tail + strlen("-00000-of-"), NULL, 10);
    return tail + 1;
}

static void series_renumber(char *digits, int number)
{
    for (int i = 4; i >= 0; i--, number /= 10)
        digits[i] = (char)('0' + number % 10);
}

// Adds the shard that entries[*next] names, or its whole series, missing members too.
static bool series_add(int *next, struct input *input, const char *folder, struct dirent **entries,
                       int count, struct failure *failure)
{
    char name[sizeof entries[0]->d_name];
    snprintf(name, sizeof name, "%s", entries[*next]->d_name);
    int first;
    int total;
    char *digits = series_parse(&first, &total, name);
    if (!digits || first > total)
        return shard_add(input, folder, entries[(*next)++]->d_name, failure);
    for (int number = first > 0; number <= total; number++) {
        series_renumber(digits, number);
        bool listed = false;
        for (int i = *next; i < count && !listed; i++) {
            if ((listed = strcmp(entries[i]->d_name, name) == 0)) {
                struct dirent *taken = entries[i];
                memmove(&entries[*next + 1], &entries[*next],
                        (size_t)(i - *next) * sizeof(struct dirent *));
                entries[(*next)++] = taken;
            }
        }
        // A series that counts from 0 may end before its total.
        if ((listed || first > 0 || number < total) && !shard_add(input, folder, name, failure))
            return false;
    }
    return true;
}

static bool entries_add(struct input *input, const char *folder, struct dirent **entries, int count,
                        struct failure *failure)
{
    const char *index = NULL;
    for (int i = 0; i < count; i++) {
        if (!text_ends_with(entries[i]->d_name, INDEX_SUFFIX))
            continue;
        if (index)
            return failure_set(failure, "it has both %.200s and %.200s; name one", index,
                               entries[i]->d_name);
        index = entries[i]->d_name;
    }
    if (!index) {
        bool added =
            count > 0 ||
            failure_set(failure,
                        "it is a directory without .safetensors files; name the files in it");
        for (int next = 0; added && next < count;)
            added = series_add(&next, input, folder, entries, count, failure);
        return added;
    }
    char *path;
    if (asprintf(&path, "%s%s", folder, index) < 0)
        return failure_set(failure, "out of memory");
    struct failure cause;
    bool added =
        file_open(&input->files, path, false, &cause) && index_read(input, input->files, &cause);
    free(path);
    return added || failure_set(failure, "%s: %s", index, cause.text);
}

bool folder_read(struct input *input, const char *path, struct failure *failure)
{
    input->many = true;
    if (!reader_check_options(&index_reader, &input->options, failure))
        return false;
    char *folder;
    if (asprintf(&folder, "%s%s", path, text_ends_with(path, "/") ? "" : "/") < 0)
        return failure_set(failure, "out of memory");
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, entry_is_wanted, versionsort);
    bool added = count >= 0 ? entries_add(input, folder, entries, count, failure)
                            : failure_set(failure, "%s", strerror(errno));
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    free(folder);
    return added;
}
